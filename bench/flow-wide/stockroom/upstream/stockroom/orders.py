"""An order is `open`, and then `shipped` or `cancelled`."""

from dataclasses import dataclass
from sqlite3 import Connection

from . import items, stock
from .errors import Refused

BULK_FROM = 10
BULK_PERCENT = 5


@dataclass(frozen=True)
class Line:
    sku: str
    quantity: int
    # The price when the line was ordered.
    unit_cents: int


@dataclass(frozen=True)
class Order:
    id: int
    customer: str
    status: str
    discount_percent: int
    lines: list[Line]

    def amount(self, line: Line) -> int:
        bulk = BULK_PERCENT if line.quantity >= BULK_FROM else 0
        exact = line.unit_cents * line.quantity * (100 - bulk) * (100 - self.discount_percent)
        return (exact + 5_000) // 10_000

    def total(self) -> int:
        return sum(self.amount(line) for line in self.lines)


def get(db: Connection, order_id: int) -> Order:
    row = db.execute("SELECT * FROM orders WHERE id = ?", (order_id,)).fetchone()
    if row is None:
        raise Refused(f"there is no order {order_id}")
    lines = db.execute("SELECT sku, quantity, unit_cents FROM order_lines WHERE order_id = ? ORDER BY sku", (order_id,))
    return Order(order_id, row["customer"], row["status"], row["discount_percent"], [Line(*at) for at in lines])


def every(db: Connection) -> list[Order]:
    return [get(db, row["id"]) for row in db.execute("SELECT id FROM orders ORDER BY id").fetchall()]


def place(db: Connection, customer: str, wanted: list[tuple[str, int]], discount_percent: int, day: str) -> int:
    order_id: int = (
        db.execute(
            "INSERT INTO orders (customer, status, placed_on, discount_percent) VALUES (?, 'open', ?, ?)",
            (customer, day, discount_percent),
        ).lastrowid
        or 0
    )
    for sku, quantity in wanted:
        stock.reserve(db, sku, quantity)
        _save_line(db, order_id, sku, quantity)
    return order_id


def change(db: Connection, order_id: int, sku: str, quantity: int) -> None:
    ordered = {line.sku: line.quantity for line in _open(db, order_id).lines}
    if quantity == 0:
        if set(ordered) == {sku}:
            raise Refused("that is the order's last line; cancel it instead")
        _drop_line(db, order_id, sku)
        return
    more = quantity - ordered.get(sku, 0)
    if more > 0:
        stock.reserve(db, sku, more)
    else:
        stock.release(db, sku, -more)
    _save_line(db, order_id, sku, quantity)


def ship(db: Connection, order_id: int, day: str) -> None:
    for line in _open(db, order_id).lines:
        stock.release(db, line.sku, line.quantity)
        stock.move(db, line.sku, -line.quantity, f"order {order_id}", day)
    db.execute("UPDATE orders SET status = 'shipped', shipped_on = ? WHERE id = ?", (day, order_id))


def cancel(db: Connection, order_id: int) -> None:
    for line in _open(db, order_id).lines:
        stock.release(db, line.sku, line.quantity)
    db.execute("UPDATE orders SET status = 'cancelled' WHERE id = ?", (order_id,))


def _open(db: Connection, order_id: int) -> Order:
    order = get(db, order_id)
    if order.status != "open":
        raise Refused(f"order {order_id} is {order.status}")
    return order


def _save_line(db: Connection, order_id: int, sku: str, quantity: int) -> None:
    """A line that is there already keeps its price."""
    db.execute(
        """INSERT INTO order_lines (order_id, sku, quantity, unit_cents) VALUES (?, ?, ?, ?)
           ON CONFLICT (order_id, sku) DO UPDATE SET quantity = excluded.quantity""",
        (order_id, sku, quantity, items.get(db, sku).price_cents),
    )


def _drop_line(db: Connection, order_id: int, sku: str) -> None:
    if not db.execute("DELETE FROM order_lines WHERE order_id = ? AND sku = ?", (order_id, sku)).rowcount:
        raise Refused(f"order {order_id} has no {sku}")
