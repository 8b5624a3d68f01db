"""Figures for the buyer and the branch manager."""

from sqlite3 import Connection

from . import items, stock

SALES = """
SELECT sku,
       sum(quantity) AS units,
       sum((unit_cents * quantity * CASE WHEN quantity > 9 THEN 95 ELSE 100 END
            * (100 - discount_percent) + 5000) / 10000) AS amount
FROM order_lines JOIN orders ON orders.id = order_id
WHERE status = 'shipped' AND substr(shipped_on, 1, 7) = ?
GROUP BY sku
ORDER BY sku
"""


def reorder(db: Connection) -> list[tuple[str, int, int]]:
    levels = [(item.sku, stock.available(db, item.sku), item.reorder_at) for item in items.every(db)]
    return [(sku, free, level) for sku, free, level in levels if free <= level]


def sales(db: Connection, month: str) -> list[tuple[str, int, int]]:
    """Each item's SKU, units and amount."""
    return [(row["sku"], row["units"], row["amount"]) for row in db.execute(SALES, (month,))]
