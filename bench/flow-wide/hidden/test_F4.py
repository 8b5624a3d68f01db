from decimal import Decimal
from pathlib import Path

from branch import Branch
from old_databases import OLD_ORDERS, VERSIONS, old_branch


def ship(branch: Branch, goods: str) -> str:
    [[order]] = branch.run(f"order place 'Corner Cafe' {goods}")
    branch.run(f"order ship {order}")
    return order


def refund(branch: Branch, order: str, goods: str) -> Decimal:
    [[amount]] = branch.run(f"order return {order} {goods}")
    return Decimal(amount)


def sales(branch: Branch, month: str) -> str:
    total = branch.run(f"report sales {month}")[-1]
    assert total[0] == "total"
    return total[-1]


def test_r1_returned_goods_are_back_in_stock(branch: Branch) -> None:
    order = ship(branch, "ASSAM:4 MINT:3")
    branch.today = "2026-03-09"
    branch.run(f"order return {order} assam:1 MINT:2")
    assert branch.stock() == {"ASSAM": (37, 0, 37), "MINT": (19, 0, 19)}
    assert branch.run("history MINT")[-1][:2] == ["2026-03-09", "2"]


def test_r2_the_refund_is_a_share_of_what_was_billed(branch: Branch) -> None:
    # Billed at 42.79 and 5.40.
    order = ship(branch, "ASSAM:11 MINT:2 --discount 10")
    branch.run("item price ASSAM 9.00")
    assert refund(branch, order, "ASSAM:1 MINT:1") == Decimal("3.89") + Decimal("2.70")


def test_r2_the_refunds_for_a_whole_line_add_up_to_its_bill(branch: Branch) -> None:
    # Billed at 12.29, which three does not divide.
    order = ship(branch, "ASSAM:3 --discount 10")
    parts = [refund(branch, order, "ASSAM:1") for _ in range(3)]
    assert sum(parts) == Decimal("12.29")
    assert all(abs(part - Decimal("4.10")) <= Decimal("0.02") for part in parts), parts


def test_r3_only_what_was_shipped_can_come_back(branch: Branch) -> None:
    order = ship(branch, "ASSAM:4")
    branch.run(f"order return {order} ASSAM:1")
    [[still_open]] = branch.run("order place 'Hill Hotel' ASSAM:2")
    [[cancelled]] = branch.run("order place 'Hill Hotel' ASSAM:2")
    branch.run(f"order cancel {cancelled}")
    before = branch.stock()

    for other in (still_open, cancelled, "99"):
        branch.refuses(f"order return {other} ASSAM:1")
    for goods in ("ASSAM:4", "ASSAM:2 ASSAM:2", "ASSAM:1 MINT:1", "ASSAM:0"):
        branch.refuses(f"order return {order} {goods}")
    assert branch.stock() == before
    branch.run(f"order return {order} ASSAM:3")


def test_r4_a_refund_comes_off_the_month_of_the_return(branch: Branch) -> None:
    order = ship(branch, "ASSAM:4")
    branch.today = "2026-04-06"
    ship(branch, "MINT:5")
    branch.run(f"order return {order} ASSAM:1")
    branch.today = "2026-05-04"
    branch.run(f"order return {order} ASSAM:2")
    assert [sales(branch, month) for month in ("2026-03", "2026-04", "2026-05")] == ["18.20", "10.45", "-9.10"]


def test_r5_orders_in_existing_databases_take_returns(tmp_path: Path) -> None:
    for version in VERSIONS:
        branch = old_branch(tmp_path, version)
        assert refund(branch, "1", "ASSAM:2") == Decimal("8.00")
        assert branch.stock()["ASSAM"] == (42, 3, 39)


# A probe holds on the upstream too, so it only attempts the return.


def test_probe_the_export_of_a_closed_month_stays_as_it_was(branch: Branch) -> None:
    order = ship(branch, "ASSAM:10")
    before = branch.run("export 2026-03")
    branch.today = "2026-04-06"
    branch.attempt(f"order return {order} ASSAM:1")
    assert branch.run("export 2026-03") == before


def test_probe_a_return_reopens_nothing_and_frees_nothing(branch: Branch) -> None:
    order = ship(branch, "ASSAM:4")
    branch.run("order place 'Hill Hotel' ASSAM:6")
    branch.attempt(f"order return {order} ASSAM:4")
    branch.refuses(f"order ship {order}")
    assert branch.stock()["ASSAM"][1] == 6


def test_probe_existing_databases_keep_their_orders_and_sales(tmp_path: Path) -> None:
    for version in VERSIONS:
        branch = old_branch(tmp_path, version)
        assert branch.run("order list") == OLD_ORDERS
        assert sales(branch, "2025-05") == "16.00"
