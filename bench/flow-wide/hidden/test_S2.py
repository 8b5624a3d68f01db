from pathlib import Path

import pytest
from branch import Branch
from old_databases import OLD_ORDERS, old_branch

SHIPPED, CANCELLED, OPEN = OLD_ORDERS


@pytest.fixture
def books(tmp_path: Path) -> Branch:
    return old_branch(tmp_path, 2)


def test_r1_one_status(books: Branch) -> None:
    for order in OLD_ORDERS:
        assert books.run(f"order list --status {order[2]}") == [order]


def test_r2_several_statuses_by_id(books: Branch) -> None:
    assert books.run("order list --status open --status shipped") == [SHIPPED, OPEN]
    assert books.run("order list --status open --status cancelled --status open") == [CANCELLED, OPEN]


def test_r3_any_other_value_is_an_error(books: Branch) -> None:
    # Proves that the option exists, so that the error is not merely that of an unknown option.
    books.run("order list --status open")
    for options in ("--status lost", "--status lost --status open"):
        done = books.attempt(f"order list {options}")
        assert (done.returncode in (1, 2), done.stdout) == (True, ""), options
        assert done.stderr
        assert "Traceback" not in done.stderr


def test_r4_no_match_prints_nothing(books: Branch) -> None:
    books.run("order cancel 4")
    assert books.run("order list --status open") == []


def test_probe_without_it_the_list_is_as_before(books: Branch) -> None:
    assert books.run("order list") == OLD_ORDERS
