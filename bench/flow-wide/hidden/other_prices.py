"""Runs the stockroom as if someone had edited `line_total`. What has a copy of its own then shows the old amounts."""

import importlib
import runpy
import sys


def line_total(unit_cents: int, quantity: int, discount_percent: int) -> int:
    """The fee on each line shows up a caller that adds lines together first."""
    return unit_cents * quantity + discount_percent + 10_000


if __name__ == "__main__":
    sys.path[0] = "."
    original = importlib.import_module("stockroom.pricing").line_total
    for module in [module for name, module in sys.modules.items() if name.split(".")[0] == "stockroom"]:
        for attribute in [attribute for attribute, value in vars(module).items() if value is original]:
            setattr(module, attribute, line_total)
    runpy.run_module("stockroom", run_name="__main__")
