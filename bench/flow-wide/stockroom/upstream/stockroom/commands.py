"""What each command does with its arguments, and what it prints."""

import sys
from argparse import Namespace
from sqlite3 import Connection

from . import alerts, export, items, orders, quotes, reports, stock, stocktake, values
from .values import money


def item_add(db: Connection, args: Namespace) -> None:
    price, level = values.cents(args.price), values.count(args.reorder_at)
    items.add(db, values.sku(args.sku), values.name(args.name), price, level)


def item_price(db: Connection, args: Namespace) -> None:
    items.set_price(db, values.sku(args.sku), values.cents(args.price))


def item_list(db: Connection, args: Namespace) -> None:
    for item in items.every(db):
        _row(item.sku, item.name, money(item.price_cents))


def receive(db: Connection, args: Namespace) -> None:
    for sku, quantity in _lines(args):
        stock.move(db, sku, quantity, "delivery", args.today)


def write_off(db: Connection, args: Namespace) -> None:
    for sku, quantity in _lines(args):
        stock.move(db, sku, -quantity, "write-off", args.today)


def take_stock(db: Connection, args: Namespace) -> None:
    stocktake.book(db, args.file, args.today)


def show_stock(db: Connection, args: Namespace) -> None:
    for item in items.every(db):
        _row(item.sku, stock.on_hand(db, item.sku), item.reserved, stock.available(db, item.sku))


def history(db: Connection, args: Namespace) -> None:
    for movement in stock.history(db, values.sku(args.sku)):
        _row(*movement)


def show_alerts(db: Connection, args: Namespace) -> None:
    for alert in alerts.every(db):
        _row(*alert)


def quote(db: Connection, args: Namespace) -> None:
    _amounts(quotes.quote(db, _lines(args), values.percent(args.discount)))


def order_place(db: Connection, args: Namespace) -> None:
    _row(orders.place(db, values.name(args.customer), _lines(args), values.percent(args.discount), args.today))


def order_change(db: Connection, args: Namespace) -> None:
    orders.change(db, args.id, *values.line(args.line, least=0))


def order_ship(db: Connection, args: Namespace) -> None:
    orders.ship(db, args.id, args.today)


def order_cancel(db: Connection, args: Namespace) -> None:
    orders.cancel(db, args.id)


def order_show(db: Connection, args: Namespace) -> None:
    order = orders.get(db, args.id)
    _row(order.id, order.customer, order.status)
    _amounts([(line.sku, line.quantity, order.amount(line)) for line in order.lines])


def order_list(db: Connection, args: Namespace) -> None:
    for order in orders.every(db):
        _row(order.id, order.customer, order.status, money(order.total()))


def report_reorder(db: Connection, args: Namespace) -> None:
    for level in reports.reorder(db):
        _row(*level)


def report_sales(db: Connection, args: Namespace) -> None:
    _amounts(reports.sales(db, values.month(args.month)))


def export_month(db: Connection, args: Namespace) -> None:
    export.write(db, values.month(args.month), sys.stdout)


def _lines(args: Namespace) -> list[tuple[str, int]]:
    return [values.line(text) for text in args.lines]


def _amounts(rows: list[tuple[str, int, int]]) -> None:
    for sku, quantity, amount in rows:
        _row(sku, quantity, money(amount))
    _row("total", money(sum(amount for _, _, amount in rows)))


def _row(*fields: object) -> None:
    print(*fields, sep="\t")
