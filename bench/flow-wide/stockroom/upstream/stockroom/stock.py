"""What is on the shelves, and how much of it is promised to open orders."""

from sqlite3 import Connection

from . import alerts, items
from .errors import Refused


def on_hand(db: Connection, sku: str) -> int:
    return int(db.execute("SELECT total(change) FROM movements WHERE sku = ?", (sku,)).fetchone()[0])


def available(db: Connection, sku: str) -> int:
    """Below zero if goods were lost after they had been promised."""
    return on_hand(db, sku) - items.get(db, sku).reserved


def move(db: Connection, sku: str, change: int, reason: str, day: str) -> None:
    item = items.get(db, sku)
    before = on_hand(db, sku)
    if before + change < 0:
        raise Refused(f"only {before} of {sku} on hand")
    db.execute("INSERT INTO movements (sku, day, change, reason) VALUES (?, ?, ?, ?)", (sku, day, change, reason))
    alerts.note_level(db, item, before, before + change, day)


def reserve(db: Connection, sku: str, quantity: int) -> None:
    free = available(db, sku)
    if quantity > free:
        raise Refused(f"only {max(free, 0)} of {sku} available")
    db.execute("UPDATE items SET reserved = reserved + ? WHERE sku = ?", (quantity, sku))


def release(db: Connection, sku: str, quantity: int) -> None:
    db.execute("UPDATE items SET reserved = reserved - ? WHERE sku = ?", (quantity, sku))


def history(db: Connection, sku: str) -> list[tuple[str, int, str]]:
    items.get(db, sku)
    rows = db.execute("SELECT * FROM movements WHERE sku = ? ORDER BY id", (sku,))
    return [(row["day"], row["change"], row["reason"]) for row in rows]
