"""Drives the stockroom as a user would: a new process for each command."""

import shlex
import subprocess
import sys
from pathlib import Path

REPO = Path.cwd()
# Generous, so that a busy machine never turns into a failed requirement.
TIMEOUT_S = 60

Rows = list[list[str]]


class Branch:
    def __init__(self, folder: Path, name: str = "branch") -> None:
        self.path = folder / f"{name}.db"
        self.today = "2026-03-02"
        self.program = ["-m", "stockroom"]

    def attempt(self, command: str) -> subprocess.CompletedProcess[str]:
        options = ["--db", str(self.path), "--today", self.today]
        line = [sys.executable, "-X", "utf8", *self.program, *options, *shlex.split(command)]
        return subprocess.run(line, cwd=REPO, capture_output=True, encoding="utf-8", timeout=TIMEOUT_S, check=False)

    def run(self, command: str) -> Rows:
        done = self.attempt(command)
        assert done.returncode == 0, f"`{command}` failed: {done.stderr}"
        return [line.split("\t") for line in done.stdout.splitlines()]

    def refuses(self, command: str) -> None:
        """A crash exits with 1 too, so the message tells them apart."""
        done = self.attempt(command)
        assert done.returncode == 1, f"`{command}` should be refused, and exited with {done.returncode}"
        assert done.stderr.startswith("error:"), f"`{command}` should be refused, and said: {done.stderr}"

    def stock(self) -> dict[str, tuple[int, ...]]:
        """On hand, reserved and available, by SKU."""
        return {sku: tuple(map(int, counts)) for sku, *counts in self.run("stock")}
