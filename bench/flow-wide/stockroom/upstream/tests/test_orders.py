from conftest import Branch


def test_an_order_reserves_its_goods_until_it_ships(branch: Branch) -> None:
    assert branch.run("order place 'Corner Cafe' ASSAM:4") == [["1"]]
    assert branch.run("stock")[0] == ["ASSAM", "40", "4", "36"]
    branch.run("order ship 1")
    assert branch.run("stock")[0] == ["ASSAM", "36", "0", "36"]


def test_goods_are_not_promised_twice(branch: Branch) -> None:
    branch.run("order place 'Corner Cafe' MINT:15")
    assert "only 5" in branch.refuses("order place 'Hill Hotel' ASSAM:1 MINT:6")
    assert branch.run("stock")[0] == ["ASSAM", "40", "0", "40"]


def test_a_cancelled_order_frees_its_goods_and_cannot_ship(branch: Branch) -> None:
    branch.run("order place 'Corner Cafe' ASSAM:4")
    branch.run("order cancel 1")
    assert branch.run("stock")[0] == ["ASSAM", "40", "0", "40"]
    assert "cancelled" in branch.refuses("order ship 1")


def test_a_changed_line_keeps_its_price(branch: Branch) -> None:
    branch.run("order place 'Corner Cafe' ASSAM:4")
    branch.run("item price ASSAM 9")
    branch.run("order change 1 ASSAM:2")
    assert branch.run("order list") == [["1", "Corner Cafe", "open", "9.00"]]
    assert branch.run("stock")[0] == ["ASSAM", "40", "2", "38"]


def test_any_line_but_the_last_can_be_taken_off(branch: Branch) -> None:
    branch.run("order place 'Corner Cafe' ASSAM:4 MINT:1")
    branch.run("order change 1 ASSAM:0")
    assert branch.run("order show 1")[1:] == [["MINT", "1", "3.00"], ["total", "3.00"]]
    assert "last line" in branch.refuses("order change 1 MINT:0")


def test_the_bill_has_both_discounts(branch: Branch) -> None:
    branch.run("order place 'Hill Hotel' ASSAM:2 MINT:10 --discount 10")
    assert branch.run("order show 1") == [
        ["1", "Hill Hotel", "open"],
        ["ASSAM", "2", "8.10"],
        ["MINT", "10", "25.65"],
        ["total", "33.75"],
    ]


def test_a_quote_adds_up_an_item_that_is_named_twice(branch: Branch) -> None:
    assert branch.run("quote MINT:4 mint:6") == [["MINT", "10", "28.50"], ["total", "28.50"]]
