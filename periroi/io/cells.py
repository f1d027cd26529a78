"""Keeps text from running as a spreadsheet formula.

A risky cell is written behind an apostrophe, which tables.py takes off again. So is a cell with
blanks at an end, which would otherwise be trimmed. Plain numbers, such as -30, stay as they are.
"""

import csv
import functools
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TextIO

RISKY = r"^'*[=+\-@\s]|\s$"
NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?$"
_is_risky = re.compile(RISKY).search
_is_number = re.compile(NUMBER).fullmatch


@functools.lru_cache(256)  # A photo's two rows share most of their cells.
def guard(cell: str) -> str:
    """Return a cell as it is written."""
    return "'" + cell if _is_risky(cell) and not _is_number(cell) else cell


def row_writer(file: TextIO) -> Callable[[Iterable[object]], object]:
    """Return a function that writes one guarded CSV row."""
    writer = csv.writer(file)
    return lambda row: writer.writerow([guard(cell) if cell and isinstance(cell, str) else cell for cell in row])


def read_own_rows(path: Path) -> Iterator[dict[str, str]]:
    """Yield the rows of a table that `row_writer` wrote, one at a time."""
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            yield {name: unguard(cell) for name, cell in row.items() if isinstance(cell, str)}


def unguard(cell: str) -> str:
    """The inverse of `guard`."""
    return cell[1:] if cell.startswith("'") and _is_risky(cell[1:]) else cell
