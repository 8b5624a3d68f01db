"""The catalogue."""

from dataclasses import dataclass
from sqlite3 import Connection

from .errors import Refused


@dataclass(frozen=True)
class Item:
    sku: str
    name: str
    price_cents: int
    reorder_at: int
    reserved: int


def add(db: Connection, sku: str, name: str, price_cents: int, reorder_at: int) -> None:
    if db.execute("SELECT 1 FROM items WHERE sku = ?", (sku,)).fetchone():
        raise Refused(f"{sku} exists already")
    db.execute(
        "INSERT INTO items (sku, name, price_cents, reorder_at) VALUES (?, ?, ?, ?)",
        (sku, name, price_cents, reorder_at),
    )


def get(db: Connection, sku: str) -> Item:
    row = db.execute("SELECT * FROM items WHERE sku = ?", (sku,)).fetchone()
    if row is None:
        raise Refused(f"there is no item {sku}")
    return Item(**row)


def every(db: Connection) -> list[Item]:
    return [Item(**row) for row in db.execute("SELECT * FROM items ORDER BY sku")]


def set_price(db: Connection, sku: str, price_cents: int) -> None:
    get(db, sku)
    db.execute("UPDATE items SET price_cents = ? WHERE sku = ?", (price_cents, sku))
