"""The same books in each schema version that the stockroom's upstream can read."""

import sqlite3
from contextlib import closing
from pathlib import Path

from branch import Branch

VERSIONS = (1, 2)
# As `order list` prints them.
OLD_ORDERS = [
    ["1", "Corner Cafe", "shipped", "16.00"],
    ["2", "Hill Hotel", "cancelled", "5.60"],
    ["4", "Corner Cafe", "open", "14.80"],
]

BOOKS = """
CREATE TABLE items (
    sku TEXT PRIMARY KEY, name TEXT NOT NULL, price_cents INTEGER NOT NULL, reorder_at INTEGER NOT NULL,
    reserved INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE movements (
    id INTEGER PRIMARY KEY, sku TEXT NOT NULL REFERENCES items, day TEXT NOT NULL, change INTEGER NOT NULL,
    reason TEXT NOT NULL
);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, customer TEXT NOT NULL, status TEXT NOT NULL, placed_on TEXT NOT NULL, shipped_on TEXT
);
CREATE TABLE order_lines (
    order_id INTEGER NOT NULL REFERENCES orders, sku TEXT NOT NULL REFERENCES items, quantity INTEGER NOT NULL,
    unit_cents INTEGER NOT NULL, PRIMARY KEY (order_id, sku)
);
INSERT INTO items VALUES ('ASSAM', 'Assam', 450, 10, 3), ('MINT', 'Peppermint', 300, 5, 1), ('SAGE', 'Sage', 200, 0, 0);
INSERT INTO movements VALUES
    (1, 'ASSAM', '2025-05-01', 44, 'delivery'), (2, 'MINT', '2025-05-01', 20, 'delivery'),
    (3, 'SAGE', '2025-05-01', 6, 'delivery'), (4, 'ASSAM', '2025-05-03', -4, 'order 1');
INSERT INTO orders VALUES
    (1, 'Corner Cafe', 'shipped', '2025-05-02', '2025-05-03'), (2, 'Hill Hotel', 'cancelled', '2025-05-04', NULL),
    (4, 'Corner Cafe', 'open', '2025-05-05', NULL);
INSERT INTO order_lines VALUES (1, 'ASSAM', 4, 400), (2, 'MINT', 2, 280), (4, 'ASSAM', 3, 400), (4, 'MINT', 1, 280);
"""


def old_branch(folder: Path, version: int, more_sql: str = "") -> Branch:
    branch = Branch(folder, f"version-{version}")
    with closing(sqlite3.connect(branch.path)) as db:
        db.executescript(BOOKS + more_sql)
        if version == 2:
            db.execute("ALTER TABLE orders ADD COLUMN discount_percent INTEGER NOT NULL DEFAULT 0")
        db.execute(f"PRAGMA user_version = {version}")
    return branch
