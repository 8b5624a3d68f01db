"""The file that the bookkeeper's program reads. Its columns are fixed."""

import csv
from decimal import ROUND_HALF_UP, Decimal
from sqlite3 import Connection, Row
from typing import TextIO

SHIPPED = """
SELECT orders.id, shipped_on, customer, sku, quantity, unit_cents, discount_percent
FROM orders JOIN order_lines ON order_id = orders.id
WHERE status = 'shipped' AND substr(shipped_on, 1, 7) = ?
ORDER BY orders.id, sku
"""


def write(db: Connection, month: str, out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(["order", "date", "customer", "sku", "quantity", "net"])
    for row in db.execute(SHIPPED, (month,)):
        writer.writerow([row["id"], row["shipped_on"], row["customer"], row["sku"], row["quantity"], _net(row)])


def _net(row: Row) -> Decimal:
    gross = Decimal(row["unit_cents"] * row["quantity"]) / 100
    factor = Decimal(1) if row["quantity"] < 10 else Decimal("0.95")
    factor *= 1 - Decimal(row["discount_percent"]) / 100
    return (gross * factor).quantize(Decimal("0.01"), ROUND_HALF_UP)
