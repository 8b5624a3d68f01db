import csv
from pathlib import Path

from branch import Branch
from old_databases import OLD_ORDERS, VERSIONS, old_branch


def orders_of(*names: str) -> str:
    """SQL for one more old order under each name."""
    return "".join(
        f"INSERT INTO orders VALUES ({number}, '{name}', 'cancelled', '2025-06-01', NULL);"
        f"INSERT INTO order_lines VALUES ({number}, 'MINT', 1, 280);"
        for number, name in enumerate(names, start=5)
    )


def customers(branch: Branch) -> list[tuple[str, int]]:
    return sorted((name, int(orders)) for name, orders in branch.run("customer list"))


def names_on_orders(branch: Branch) -> list[str]:
    return [row[1] for row in branch.run("order list")]


def test_r1_existing_databases_list_everyone_who_ordered(tmp_path: Path) -> None:
    for version in VERSIONS:
        assert customers(old_branch(tmp_path, version)) == [("Corner Cafe", 2), ("Hill Hotel", 1)]


def test_r2_existing_spellings_of_a_name_are_one_customer(tmp_path: Path) -> None:
    more = orders_of("corner cafe", " Corner Cafe ", "Corner Cafe 2", "Café Élan", "CAFÉ ÉLAN")
    # Any of the spellings may be the one that is kept.
    found = sorted((name.strip().lower(), orders) for name, orders in customers(old_branch(tmp_path, 2, more)))
    assert found == [("café élan", 2), ("corner cafe", 4), ("corner cafe 2", 1), ("hill hotel", 1)]


def test_r3_a_new_order_finds_its_customer_or_makes_one(tmp_path: Path) -> None:
    branch = old_branch(tmp_path, 2)
    for name in ("HILL HOTEL", " Hill Hotel ", "Dock Diner", "dock diner"):
        branch.run(f"order place '{name}' MINT:1")
    branch.refuses("order place 'Never Served' MINT:999")
    assert customers(branch) == [("Corner Cafe", 2), ("Dock Diner", 2), ("Hill Hotel", 3)]


def test_r4_a_rename_shows_on_every_order(tmp_path: Path) -> None:
    branch = old_branch(tmp_path, 2)
    branch.run("customer rename 'Corner Cafe' 'corner bistro'")
    branch.run("customer rename 'corner bistro' 'Corner Bistro'")
    branch.refuses("customer rename Nobody Somebody")
    assert customers(branch) == [("Corner Bistro", 2), ("Hill Hotel", 1)]
    assert names_on_orders(branch) == ["Corner Bistro", "Hill Hotel", "Corner Bistro"]
    assert branch.run("order show 1")[0] == ["1", "Corner Bistro", "shipped"]
    exported = csv.DictReader(line for [line] in branch.run("export 2025-05"))
    assert [row["customer"] for row in exported] == ["Corner Bistro"]


def test_r5_renaming_to_another_customers_name_merges_them(tmp_path: Path) -> None:
    branch = old_branch(tmp_path, 2, orders_of("Hill Hotle", "Hill Hotle"))
    branch.run("customer rename 'Hill Hotle' 'Hill Hotel'")
    assert customers(branch) == [("Corner Cafe", 2), ("Hill Hotel", 3)]
    assert names_on_orders(branch) == ["Corner Cafe", "Hill Hotel", "Corner Cafe", "Hill Hotel", "Hill Hotel"]


def test_probe_existing_orders_are_kept_and_can_be_finished(tmp_path: Path) -> None:
    for version in VERSIONS:
        branch = old_branch(tmp_path, version)
        assert branch.run("order list") == OLD_ORDERS
        branch.run("order ship 4")
        assert branch.stock()["ASSAM"] == (37, 0, 37)
        assert branch.run("order place 'Hill Hotel' MINT:1") == [["5"]]


def test_probe_the_export_and_the_sales_report_stay_as_they_are(tmp_path: Path) -> None:
    branch = old_branch(tmp_path, 2)
    assert branch.run("export 2025-05") == [
        ["order,date,customer,sku,quantity,net"],
        ["1,2025-05-03,Corner Cafe,ASSAM,4,16.00"],
    ]
    assert branch.run("report sales 2025-05") == [["ASSAM", "4", "16.00"], ["total", "16.00"]]


def test_probe_a_new_database_takes_an_order_with_its_discount(branch: Branch) -> None:
    branch.run('order place "O\'Neill & Sons" MINT:2 --discount 10')
    assert branch.run("order list") == [["1", "O'Neill & Sons", "open", "5.40"]]
