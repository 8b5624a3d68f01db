"""Reads and writes the values that people type."""

import re

from .errors import Refused


def sku(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9-]+", text.strip()):
        raise Refused(f"{text!r} is not a SKU")
    return text.strip().upper()


def count(text: str, least: int = 0) -> int:
    if not re.fullmatch(r"[0-9]{1,6}", text.strip()) or int(text) < least:
        raise Refused(f"{text!r} is not a whole number of {least} or more")
    return int(text)


def line(text: str, least: int = 1) -> tuple[str, int]:
    """`SKU:QTY`."""
    code, _, quantity = text.partition(":")
    return sku(code), count(quantity, least)


def percent(text: str) -> int:
    if count(text) > 100:
        raise Refused("a discount is at most 100")
    return int(text)


def month(text: str) -> str:
    if not re.fullmatch(r"[0-9]{4}-(0[1-9]|1[0-2])", text):
        raise Refused(f"{text!r} is not a month such as 2026-03")
    return text


def name(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise Refused(f"{text!r} is not a name")
    return text


def cents(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,6})(?:\.([0-9]{1,2}))?", text)
    if not found:
        raise Refused(f"{text!r} is not an amount such as 12.50")
    return int(found[1]) * 100 + int((found[2] or "").ljust(2, "0"))


def money(amount: int) -> str:
    return f"{amount // 100}.{amount % 100:02}"
