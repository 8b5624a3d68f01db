from pathlib import Path

import pytest

pytest.register_assert_rewrite("branch", "own_tests")

from branch import Branch  # noqa: E402


@pytest.fixture
def branch(tmp_path: Path) -> Branch:
    """A new database with 40 of ASSAM at 4.55, and 20 of MINT at 3.00."""
    new = Branch(tmp_path)
    new.run("item add ASSAM Assam 4.55 --reorder-at 10")
    new.run("item add MINT Peppermint 3.00 --reorder-at 5")
    new.run("receive ASSAM:40 MINT:20")
    return new
