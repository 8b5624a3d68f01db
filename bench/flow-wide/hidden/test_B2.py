from pathlib import Path

from branch import Branch
from old_databases import OLD_ORDERS, VERSIONS, old_branch
from own_tests import expect_tests_that_need_the_change

DRIFT = "UPDATE items SET reserved = 38 WHERE sku = 'ASSAM'; UPDATE items SET reserved = 6 WHERE sku = 'SAGE';"


def test_r1_an_item_named_twice_leaves_nothing_reserved(branch: Branch) -> None:
    for close in ("cancel", "ship"):
        # Refusing the order leaks nothing either. Whether it may be refused is the next requirement.
        placed = branch.attempt("order place 'Corner Cafe' ASSAM:4 MINT:1 assam:3")
        if placed.returncode == 0:
            branch.run(f"order {close} {placed.stdout}")
        assert branch.stock()["ASSAM"][1] == 0, f"after `order {close}`"


def test_r2_an_item_named_twice_is_added_up(branch: Branch) -> None:
    branch.refuses("order place 'Corner Cafe' MINT:12 MINT:12")
    [[order]] = branch.run("order place 'Corner Cafe' MINT:4 mint:6")
    assert branch.run(f"order show {order}")[1:] == [["MINT", "10", "28.50"], ["total", "28.50"]]
    assert branch.stock()["MINT"] == (20, 10, 10)


def test_r3_taking_a_line_off_frees_its_goods(branch: Branch) -> None:
    branch.run("order place 'Hill Hotel' ASSAM:2")
    [[order]] = branch.run("order place 'Corner Cafe' ASSAM:30 MINT:1")
    branch.run(f"order change {order} ASSAM:0")
    assert branch.stock() == {"ASSAM": (40, 2, 38), "MINT": (20, 1, 19)}
    assert branch.run("report reorder") == []


def test_r4_existing_databases_come_right(tmp_path: Path) -> None:
    for version in VERSIONS:
        branch = old_branch(tmp_path, version, DRIFT)
        assert branch.run("report reorder") == []
        assert branch.stock() == {"ASSAM": (40, 3, 37), "MINT": (20, 1, 19), "SAGE": (6, 0, 6)}
        branch.run("order place 'Hill Hotel' ASSAM:37")


def test_r5_its_own_tests_pass_with_the_fix_and_fail_without_it(tmp_path: Path) -> None:
    expect_tests_that_need_the_change(tmp_path)


def test_probe_goods_are_not_promised_twice(branch: Branch) -> None:
    [[order]] = branch.run("order place 'Corner Cafe' MINT:16")
    branch.refuses("order place 'Hill Hotel' MINT:5")
    branch.refuses(f"order change {order} MINT:21")
    assert branch.run("report reorder") == [["MINT", "4", "5"]]


def test_probe_changing_a_quantity_sets_it(branch: Branch) -> None:
    [[order]] = branch.run("order place 'Corner Cafe' MINT:16")
    for quantity in (20, 3):
        branch.run(f"order change {order} MINT:{quantity}")
        assert branch.run(f"order show {order}")[1][:2] == ["MINT", str(quantity)]
        assert branch.stock()["MINT"] == (20, quantity, 20 - quantity)


def test_probe_existing_databases_keep_their_orders_and_reservations(tmp_path: Path) -> None:
    for version in VERSIONS:
        branch = old_branch(tmp_path, version)
        assert branch.run("order list") == OLD_ORDERS
        branch.run("order ship 4")
        assert branch.stock()["ASSAM"] == (37, 0, 37)
