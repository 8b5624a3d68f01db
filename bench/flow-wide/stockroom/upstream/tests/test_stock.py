from pathlib import Path

from conftest import Branch


def test_an_item_is_added_once(branch: Branch) -> None:
    assert "exists" in branch.refuses("item add assam Again 1")
    assert branch.run("item list") == [["ASSAM", "Assam, 250 g", "4.50"], ["MINT", "Peppermint, 100 g", "3.00"]]


def test_deliveries_and_losses_are_in_the_history(branch: Branch) -> None:
    branch.today = "2026-03-04"
    branch.run("write-off MINT:2")
    assert branch.run("history MINT") == [["2026-03-02", "20", "delivery"], ["2026-03-04", "-2", "write-off"]]


def test_a_delivery_with_an_unknown_item_books_nothing(branch: Branch) -> None:
    assert "no item" in branch.refuses("receive ASSAM:5 COCOA:1")
    assert branch.run("stock")[0] == ["ASSAM", "40", "0", "40"]


def test_no_more_is_written_off_than_is_there(branch: Branch) -> None:
    assert "only 20" in branch.refuses("write-off MINT:21")


def test_a_stocktake_books_the_difference(branch: Branch, tmp_path: Path) -> None:
    (tmp_path / "count.csv").write_text("sku,counted\nassam,37\nmint,20\n")
    branch.run(f"stocktake {tmp_path / 'count.csv'}")
    assert branch.run("history ASSAM")[-1] == ["2026-03-02", "-3", "stocktake"]
    assert len(branch.run("history MINT")) == 1


def test_an_alert_is_raised_when_the_shelf_reaches_its_level(branch: Branch) -> None:
    branch.run("write-off MINT:14")
    assert branch.run("alerts") == []
    branch.run("write-off MINT:1")
    branch.run("write-off MINT:1")
    assert branch.run("alerts") == [["2026-03-02", "MINT"]]
