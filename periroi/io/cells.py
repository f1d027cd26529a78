"""Keeps text from running as a spreadsheet formula.

A risky cell is written behind an apostrophe, which tables.py takes off again. So is a cell with
blanks at an end, which would otherwise be trimmed. Plain numbers, such as -30, stay as they are.
"""

import csv
import functools
import re
from collections.abc import Callable, Iterable
from typing import TextIO

RISKY = r"^'*[=+\-@\s]|\s$"
NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?$"
_is_risky, _is_number = re.compile(RISKY).search, re.compile(NUMBER).fullmatch


@functools.lru_cache(256)  # A photo's two rows share most of their cells.
def guard(cell: str) -> str:
    """Return a cell as it is written."""
    return "'" + cell if _is_risky(cell) and not _is_number(cell) else cell


def row_writer(file: TextIO) -> Callable[[Iterable[object]], object]:
    """Return a function that writes one guarded CSV row."""
    writer = csv.writer(file)
    return lambda row: writer.writerow([guard(cell) if cell and isinstance(cell, str) else cell for cell in row])
