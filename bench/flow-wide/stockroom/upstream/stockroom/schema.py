"""Opens a branch's database and brings it up to date."""

import sqlite3

from .errors import Refused

# `user_version` counts the steps that a database has had. A released step never changes.
STEPS = [
    """
    CREATE TABLE items (
        sku TEXT PRIMARY KEY,
        name TEXT NOT NULL,
        price_cents INTEGER NOT NULL,
        reorder_at INTEGER NOT NULL,
        reserved INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE movements (
        id INTEGER PRIMARY KEY,
        sku TEXT NOT NULL REFERENCES items,
        day TEXT NOT NULL,
        change INTEGER NOT NULL,
        reason TEXT NOT NULL
    );
    CREATE TABLE orders (
        id INTEGER PRIMARY KEY,
        customer TEXT NOT NULL,
        status TEXT NOT NULL,
        placed_on TEXT NOT NULL,
        shipped_on TEXT
    );
    CREATE TABLE order_lines (
        order_id INTEGER NOT NULL REFERENCES orders,
        sku TEXT NOT NULL REFERENCES items,
        quantity INTEGER NOT NULL,
        unit_cents INTEGER NOT NULL,
        PRIMARY KEY (order_id, sku)
    );
    """,
    "ALTER TABLE orders ADD COLUMN discount_percent INTEGER NOT NULL DEFAULT 0;",
]


def connect(path: str) -> sqlite3.Connection:
    db = sqlite3.connect(path)
    db.row_factory = sqlite3.Row
    upgrade(db)
    db.execute("PRAGMA foreign_keys = ON")
    return db


def upgrade(db: sqlite3.Connection) -> None:
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(STEPS):
        raise Refused("this database is from a newer release")
    for number, step in enumerate(STEPS[version:], start=version + 1):
        db.executescript(f"BEGIN; {step} PRAGMA user_version = {number}; COMMIT;")
