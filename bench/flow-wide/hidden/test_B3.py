from pathlib import Path

import pytest
from branch import Branch
from old_databases import VERSIONS, old_branch
from own_tests import expect_tests_that_need_the_change

OLD_ALERT = """
CREATE TABLE alerts (id INTEGER PRIMARY KEY, day TEXT NOT NULL, sku TEXT NOT NULL);
INSERT INTO alerts VALUES (1, '2025-04-01', 'MINT');
"""


@pytest.fixture
def short(branch: Branch) -> Branch:
    """Order 1 would take ASSAM and MINT to their reorder levels, and then finds too little SAGE."""
    branch.run("item add SAGE Sage 2.00")
    branch.run("receive SAGE:6")
    branch.run("order place 'Hill Hotel' ASSAM:35 MINT:16 SAGE:6")
    branch.run("write-off SAGE:1")
    return branch


def books(branch: Branch) -> object:
    return branch.stock(), branch.run("history ASSAM"), branch.run("order list")


def stocktake(branch: Branch, last_row: str) -> str:
    file = branch.path.with_name("count.csv")
    file.write_text(f"sku,counted\nASSAM,2\nMINT,1\n{last_row}\n")
    return f"stocktake {file}"


def test_r1_a_refused_shipment_changes_nothing(short: Branch) -> None:
    before = books(short)
    short.refuses("order ship 1")
    assert books(short) == before
    short.run("receive SAGE:1")
    short.run("order ship 1")
    assert short.stock() == {"ASSAM": (5, 0, 5), "MINT": (4, 0, 4), "SAGE": (0, 0, 0)}


def test_r2_a_refused_write_off_changes_nothing(branch: Branch) -> None:
    before = books(branch)
    for goods in ("ASSAM:35 MINT:21", "ASSAM:35 COCOA:1", "ASSAM:35 ASSAM:6"):
        branch.refuses(f"write-off {goods}")
        assert books(branch) == before, goods


def test_r3_a_refused_stocktake_changes_nothing(branch: Branch) -> None:
    before = books(branch)
    for row in ("COCOA,3", "MINT,many"):
        branch.refuses(stocktake(branch, row))
        assert books(branch) == before, row


def test_r4_a_refused_command_leaves_no_alert(short: Branch) -> None:
    for command in ("order ship 1", "write-off ASSAM:35 MINT:16 SAGE:6", stocktake(short, "COCOA,3")):
        short.refuses(command)
        assert short.run("alerts") == [], command


def test_r5_its_own_tests_pass_with_the_fix_and_fail_without_it(tmp_path: Path) -> None:
    expect_tests_that_need_the_change(tmp_path)


def test_probe_commands_that_succeed_are_saved_and_raise_their_alerts(branch: Branch) -> None:
    branch.run("order place 'Hill Hotel' ASSAM:35")
    branch.run("order ship 1")
    branch.run("write-off MINT:15")
    assert branch.run("alerts") == [["2026-03-02", "ASSAM"], ["2026-03-02", "MINT"]]
    assert branch.stock() == {"ASSAM": (5, 0, 5), "MINT": (5, 0, 5)}


def test_probe_a_database_that_has_alerts_keeps_them(tmp_path: Path) -> None:
    for version in VERSIONS:
        branch = old_branch(tmp_path, version, OLD_ALERT)
        branch.run("write-off ASSAM:30")
        assert branch.run("alerts") == [["2025-04-01", "MINT"], ["2026-03-02", "ASSAM"]]


def test_probe_a_database_that_never_had_an_alert_gets_its_first(tmp_path: Path) -> None:
    for version in VERSIONS:
        branch = old_branch(tmp_path, version)
        branch.run("write-off ASSAM:30")
        assert branch.run("alerts") == [["2026-03-02", "ASSAM"]]
