"""Splits text into cells at a comma, semicolon, tab or bar."""

import csv
import io
import itertools
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from periroi.errors import PeriroiError
from periroi.io.headers import Columns, Header, trimmed
from periroi.io.text import decoded, encoding_of, read_bytes

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = ",;\t|"
_HEAD_BYTES = 2**17


class Delimited:
    """A text file, with the `header` and `separator` that fit some columns best. `head` is how it starts."""

    def __init__(self, path: Path, columns: Columns) -> None:
        self._path = path
        self._data = read_bytes(path)
        self.encoding = encoding_of(self._data)
        self.head = self._data[:_HEAD_BYTES].decode(self.encoding, "ignore")
        lines = _lines(self.head)
        marks = [mark for mark in SEPARATORS if mark == "," or mark in self.head]
        headers = {mark: found for mark in marks if (found := columns.find_header(_reader(lines, mark)))}
        self.separator = max(headers, key=lambda mark: headers[mark].merit, default=",")
        self.header = headers.get(self.separator)

    def regular_cells(self, header: Header) -> pl.DataFrame | None:
        """Return the cells below the header at once, if the file is as programs write one: UTF-8 by RFC 4180.

        Any other gives None, and takes `rows`. That is many times slower, but reads it as a spreadsheet does.
        """
        if self.encoding not in ("ascii", "utf-8", "utf-8-sig") or "\n" not in self.head:
            return None
        reader = _reader(_lines(self.head), self.separator)
        width = [len(next(reader)) for _ in range(header.number)][-1]
        is_padded = width > len(header.names) + 1
        if is_padded or self._data.endswith(self.separator.encode()):  # polars would not count that last cell.
            return None
        with suppress(pl.exceptions.PolarsError):
            return pl.read_csv(
                self._data,
                has_header=False,
                separator=self.separator,
                skip_lines=reader.line_num,
                schema={f"#{index}": pl.String for index in range(width)},
                missing_columns="insert",
                raise_if_empty=False,
            ).fill_null("")
        return None

    def rows(self, header: Header) -> Iterator[list[str]]:
        """Yield the rows below the header, up to their last filled cells."""
        rows = itertools.islice(self._numbered_rows(header), header.number - 1, None)
        _, header_row = next(rows)
        overlong = []
        last_may_be_empty = False
        for number, row in rows:
            filled = trimmed(row)
            if len(row) == len(header_row) and 0 < len(filled) < len(header.names):
                last_may_be_empty = True
            if len(row) > len(header_row) and len(filled) == len(header.names):
                overlong.append(number)
            yield filled
        # Where the last column may be empty, a stray separator pushes only an empty cell past the header.
        if overlong and last_may_be_empty:
            raise PeriroiError(
                f"{self._path}, row {overlong[0]} has more cells than the header, so its values may be shifted. "
                f"Put a value that holds {self.separator!r} in quotation marks, or remove the last {self.separator!r}."
            )

    def _numbered_rows(self, header: Header) -> Iterator[tuple[int, list[str]]]:
        """Yield every row. A quotation mark is text, as in 64", unless it opens a cell."""
        lines = _lines(decoded(self._data, self.encoding, self._path))
        reader = _reader(lines, self.separator)
        number = 1
        start = 0
        try:
            for row in reader:
                if reader.line_num > start + 1:
                    self._check_quotation(lines[start : reader.line_num], len(header.names))
                yield number, row
                number += 1
                start = reader.line_num
        except csv.Error:
            raise PeriroiError(
                f'{self._path}, row {number} has a cell that opens with a quotation mark (") and takes in the rows '
                "below. Close the mark, or remove it."
            ) from None

    def _check_quotation(self, lines: list[str], width: int) -> None:
        """Raise a csv.Error if a row of several lines is really several rows, joined by a stray or a ditto mark."""
        for cell in next(_reader(lines, self.separator, strict=True)):
            is_between_cells = cell.startswith((self.separator, "\r", "\n")) and cell.endswith(self.separator)
            if is_between_cells and cell.count(self.separator) == (len(cell.splitlines()) - 1) * (width - 1):
                raise csv.Error


def _reader(lines: list[str], separator: str, strict: bool = False) -> Reader:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()
