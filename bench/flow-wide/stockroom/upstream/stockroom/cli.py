"""Reads the command line, and runs one command in one transaction."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import closing
from datetime import date
from sqlite3 import Connection
from typing import Any

from . import commands, schema
from .errors import Refused


def main(argv: list[str]) -> int:
    args = _parser().parse_args(argv)
    try:
        with closing(schema.connect(args.db)) as db, db:
            args.run(db, args)
    except Refused as refusal:
        print(f"error: {refusal}", file=sys.stderr)
        return 1
    return 0


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="stockroom")
    parser.add_argument("--db", default="stockroom.db")
    parser.add_argument("--today", type=_day, default=date.today().isoformat())
    top = parser.add_subparsers(required=True)

    item = top.add_parser("item").add_subparsers(required=True)
    _command(item, "add", commands.item_add, "sku", "name", "price").add_argument("--reorder-at", default="0")
    _command(item, "price", commands.item_price, "sku", "price")
    _command(item, "list", commands.item_list)

    _command(top, "receive", commands.receive, "lines")
    _command(top, "write-off", commands.write_off, "lines")
    _command(top, "stocktake", commands.take_stock, "file")
    _command(top, "stock", commands.show_stock)
    _command(top, "history", commands.history, "sku")
    _command(top, "alerts", commands.show_alerts)
    _command(top, "quote", commands.quote, "lines").add_argument("--discount", default="0")

    order = top.add_parser("order").add_subparsers(required=True)
    _command(order, "place", commands.order_place, "customer", "lines").add_argument("--discount", default="0")
    _command(order, "change", commands.order_change, "id", "line")
    _command(order, "ship", commands.order_ship, "id")
    _command(order, "cancel", commands.order_cancel, "id")
    _command(order, "show", commands.order_show, "id")
    _command(order, "list", commands.order_list)

    report = top.add_parser("report").add_subparsers(required=True)
    _command(report, "reorder", commands.report_reorder)
    _command(report, "sales", commands.report_sales, "month")
    _command(top, "export", commands.export_month, "month")
    return parser


def _command(group: Any, name: str, run: Callable[[Connection, Namespace], None], *fields: str) -> ArgumentParser:
    parser: ArgumentParser = group.add_parser(name)
    parser.set_defaults(run=run)
    for field in fields:
        if field == "lines":
            parser.add_argument(field, nargs="+", metavar="SKU:QTY")
        else:
            parser.add_argument(field, type=int if field == "id" else str)
    return parser


def _day(text: str) -> str:
    return date.fromisoformat(text).isoformat()
