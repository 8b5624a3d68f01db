"""Tells the buyer when a shelf runs low."""

from sqlite3 import Connection

from .items import Item

TABLE = """
CREATE TABLE IF NOT EXISTS alerts (
    id INTEGER PRIMARY KEY,
    day TEXT NOT NULL,
    sku TEXT NOT NULL
);
"""


def note_level(db: Connection, item: Item, before: int, after: int, day: str) -> None:
    if after <= item.reorder_at < before:
        _prepare(db)
        db.execute("INSERT INTO alerts (day, sku) VALUES (?, ?)", (day, item.sku))


def every(db: Connection) -> list[tuple[str, str]]:
    _prepare(db)
    return [(row["day"], row["sku"]) for row in db.execute("SELECT * FROM alerts ORDER BY id")]


def _prepare(db: Connection) -> None:
    db.executescript(TABLE)
