from conftest import Branch


def test_reserved_goods_count_towards_reordering(branch: Branch) -> None:
    branch.run("order place 'Corner Cafe' MINT:16")
    assert branch.run("report reorder") == [["MINT", "4", "5"]]


def test_sales_belong_to_the_month_of_shipping(branch: Branch) -> None:
    branch.run("order place 'Corner Cafe' ASSAM:2")
    branch.run("order place 'Hill Hotel' ASSAM:1")
    branch.today = "2026-04-01"
    branch.run("order ship 1")
    assert branch.run("report sales 2026-03") == [["total", "0.00"]]
    assert branch.run("report sales 2026-04") == [["ASSAM", "2", "9.00"], ["total", "9.00"]]


def test_the_export_has_a_row_for_each_shipped_line(branch: Branch) -> None:
    branch.run("order place 'Hill, Dale & Co' MINT:10")
    branch.run("order ship 1")
    assert branch.run("export 2026-03") == [
        ["order,date,customer,sku,quantity,net"],
        ['1,2026-03-02,"Hill, Dale & Co",MINT,10,28.50'],
    ]
