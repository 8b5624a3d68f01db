import shlex
from pathlib import Path

import pytest

from stockroom.cli import main


class Branch:
    """Runs commands on a database of its own, on 2 March 2026."""

    def __init__(self, path: Path, capture: pytest.CaptureFixture[str]) -> None:
        self.path = path
        self.today = "2026-03-02"
        self._capture = capture

    def run(self, command: str) -> list[list[str]]:
        status, out, err = self._call(command)
        assert status == 0, err
        return [line.split("\t") for line in out.splitlines()]

    def refuses(self, command: str) -> str:
        status, _, err = self._call(command)
        assert status == 1
        return err

    def _call(self, command: str) -> tuple[int, str, str]:
        status = main(["--db", str(self.path), "--today", self.today, *shlex.split(command)])
        out, err = self._capture.readouterr()
        return status, out, err


@pytest.fixture
def empty(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> Branch:
    return Branch(tmp_path / "branch.db", capsys)


@pytest.fixture
def branch(empty: Branch) -> Branch:
    """With 40 of ASSAM at 4.50, and 20 of MINT at 3.00."""
    empty.run("item add ASSAM 'Assam, 250 g' 4.50 --reorder-at 10")
    empty.run("item add MINT 'Peppermint, 100 g' 3 --reorder-at 5")
    empty.run("receive ASSAM:40 MINT:20")
    return empty
