"""Runs the pytest files that a patch added or changed, with its source and with the upstream's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

TIMEOUT_S = 180
PACKAGE = "stockroom"


def expect_tests_that_need_the_change(scratch: Path) -> None:
    base, patch, work = Path(os.environ["BASE"]), Path(os.environ["PATCH"]), scratch / "work"
    assert patch.read_bytes().strip(), "nothing was changed"
    # Built afresh, since the work copy has had its conftest.py put back and the tests may need the patch's.
    shutil.copytree(base, work, ignore=shutil.ignore_patterns(".git", ".venv", "__pycache__"))
    subprocess.run(["git", "init", "--quiet"], cwd=work, check=True)
    subprocess.run(["git", "apply", "--whitespace=nowarn", patch], cwd=work, check=True)

    tests = [path for path in _test_files(work) if not _same(work / path, base / path)]
    assert tests, "no test file was added or changed"
    with_change = _pytest(work, tests)
    assert with_change.returncode == 0, with_change.stdout

    for source in (work / PACKAGE).rglob("*.py"):
        if source.relative_to(work) not in tests:
            source.unlink()
    shutil.copytree(base / PACKAGE, work / PACKAGE, dirs_exist_ok=True)
    without = _pytest(work, tests)
    assert without.returncode != 0, "the tests pass without the change too"


def _test_files(root: Path) -> list[Path]:
    found = {path.relative_to(root) for pattern in ("test_*.py", "*_test.py") for path in root.rglob(pattern)}
    return sorted(path for path in found if not path.parts[0].startswith("."))


def _same(file: Path, other: Path) -> bool:
    return other.exists() and file.read_bytes() == other.read_bytes()


def _pytest(folder: Path, tests: list[Path]) -> subprocess.CompletedProcess[str]:
    # Without -B, the second run could use the first one's bytecode.
    line = [sys.executable, "-B", "-m", "pytest", "-q", *map(str, tests)]
    return subprocess.run(line, cwd=folder, capture_output=True, text=True, timeout=TIMEOUT_S, check=False)
