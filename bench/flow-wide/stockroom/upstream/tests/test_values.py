import pytest

from stockroom import values
from stockroom.errors import Refused


def test_amounts_are_read_as_cents() -> None:
    assert [values.cents(text) for text in ("4", "4.5", "4.05")] == [400, 450, 405]


@pytest.mark.parametrize("text", ["", "-1", "4.505", "4,50"])
def test_other_amounts_are_refused(text: str) -> None:
    with pytest.raises(Refused):
        values.cents(text)


def test_money_has_two_places() -> None:
    assert [values.money(amount) for amount in (0, 5, 1250)] == ["0.00", "0.05", "12.50"]


def test_a_line_has_its_sku_in_upper_case() -> None:
    assert values.line("assam:3") == ("ASSAM", 3)
