"""Books the difference between the books and a count of the shelves."""

import csv
from sqlite3 import Connection

from . import items, stock, values
from .errors import Refused


def book(db: Connection, path: str, day: str) -> None:
    for row in _read(path):
        item = items.get(db, values.sku(row.get("sku") or ""))
        difference = values.count(row.get("counted") or "") - stock.on_hand(db, item.sku)
        if difference:
            stock.move(db, item.sku, difference, "stocktake", day)


def _read(path: str) -> list[dict[str, str]]:
    try:
        # Spreadsheets put a byte order mark in front.
        with open(path, encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))
    except (OSError, UnicodeDecodeError) as error:
        raise Refused(f"cannot read {path}: {error}") from error
