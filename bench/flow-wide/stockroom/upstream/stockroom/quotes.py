"""Prices goods for a customer who has not ordered yet."""

from collections import Counter
from sqlite3 import Connection

from . import items


def quote(db: Connection, wanted: list[tuple[str, int]], discount_percent: int) -> list[tuple[str, int, int]]:
    """Each item's SKU, quantity and amount."""
    quantities: Counter[str] = Counter()
    for sku, quantity in wanted:
        quantities[sku] += quantity
    rows = []
    for sku, quantity in sorted(quantities.items()):
        amount = items.get(db, sku).price_cents * quantity
        if quantity >= 10:
            amount = _less(amount, 5)
        rows.append((sku, quantity, _less(amount, discount_percent)))
    return rows


def _less(amount: int, percent: int) -> int:
    return (amount * (100 - percent) + 50) // 100
