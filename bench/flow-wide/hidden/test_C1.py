import importlib
from itertools import product
from pathlib import Path

import pytest
from branch import Branch

OTHER_PRICES = [str(Path(__file__).with_name("other_prices.py"))]
HEADER = ["order,date,customer,sku,quantity,net"]


@pytest.fixture
def sold(branch: Branch) -> Branch:
    """Two shipped orders. Rounding twice would bill the first one's ASSAM at 42.80."""
    for order, goods in enumerate(("ASSAM:11 MINT:2", "MINT:9"), start=1):
        branch.run(f"order place Cafe {goods} --discount 10")
        branch.run(f"order ship {order}")
    return branch


def test_r1_line_total_is_what_a_line_is_billed_at() -> None:
    line_total = importlib.import_module("stockroom.pricing").line_total
    for unit_cents, quantity, discount in product((0, 1, 5, 35, 455, 1_999), (1, 9, 10, 11, 250), (0, 10, 33, 50, 100)):
        exact = unit_cents * quantity * (95 if quantity >= 10 else 100) * (100 - discount)
        amount = line_total(unit_cents, quantity, discount)
        assert isinstance(amount, int)
        assert amount == (exact + 5_000) // 10_000, (unit_cents, quantity, discount)


def test_r2_orders_call_it(sold: Branch) -> None:
    sold.program = OTHER_PRICES
    assert sold.run("order show 1")[1:] == [["ASSAM", "11", "150.15"], ["MINT", "2", "106.10"], ["total", "256.25"]]
    assert [row[-1] for row in sold.run("order list")] == ["256.25", "127.10"]


def test_r3_the_sales_report_calls_it_for_each_line(sold: Branch) -> None:
    sold.program = OTHER_PRICES
    assert sold.run("report sales 2026-03") == [
        ["ASSAM", "11", "150.15"],
        ["MINT", "11", "233.20"],
        ["total", "383.35"],
    ]


def test_r4_quotes_call_it_and_agree_with_the_bill(sold: Branch) -> None:
    quote = "quote ASSAM:5 MINT:2 ASSAM:6 --discount 10"
    assert sold.run(quote) == sold.run("order show 1")[1:]
    sold.program = OTHER_PRICES
    assert sold.run(quote) == [["ASSAM", "11", "150.15"], ["MINT", "2", "106.10"], ["total", "256.25"]]


def test_r5_the_export_calls_it(sold: Branch) -> None:
    sold.program = OTHER_PRICES
    assert [line.split(",")[-1] for [line] in sold.run("export 2026-03")] == ["net", "150.15", "106.10", "127.10"]


def test_probe_bills_stay_as_they_were_at_the_prices_of_their_day(sold: Branch) -> None:
    sold.run("item price ASSAM 9.00")
    assert sold.run("order show 1")[1:] == [["ASSAM", "11", "42.79"], ["MINT", "2", "5.40"], ["total", "48.19"]]


def test_probe_the_sales_report_stays_as_it_was(sold: Branch) -> None:
    sold.run("order place Cafe ASSAM:1")
    assert sold.run("report sales 2026-03") == [["ASSAM", "11", "42.79"], ["MINT", "11", "29.70"], ["total", "72.49"]]
    assert sold.run("report sales 2026-04") == [["total", "0.00"]]


def test_probe_the_export_stays_as_it_was(sold: Branch) -> None:
    assert sold.run("export 2026-03") == [
        HEADER,
        ["1,2026-03-02,Cafe,ASSAM,11,42.79"],
        ["1,2026-03-02,Cafe,MINT,2,5.40"],
        ["2,2026-03-02,Cafe,MINT,9,24.30"],
    ]
