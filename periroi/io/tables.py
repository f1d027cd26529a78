"""Reads tables as people save them, as text or as workbooks.

Titles above the header, empty rows, blanks round cells and the letter case of column names make no
difference. Every cell is read as text, and none is dropped or shifted without a message.
"""

import io
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import polars as pl

from periroi.errors import PeriroiError
from periroi.io import cells
from periroi.io.delimited import SEPARATORS, Delimited
from periroi.io.headers import MAX_COLUMNS, Columns, Header, column_name as column_name, trimmed
from periroi.io.text import UNICODE, read_text
from periroi.io.workbooks import is_workbook, read_sheets

ROW = "#row"  # The column that holds each row's number as a spreadsheet shows it.
_ROWS_AT_ONCE = 2**15
_UNTIDY = r"^['\s]|\s$|[\r\n]"  # A guard, a blank at an end, or a line break.
# Untidy cells that polars may have split wrongly: a blank before a quotation, a lone CR, or rows between ditto marks.
_IRREGULAR = rf'^ +"|\r([^\n]|$)|\n.*[{SEPARATORS}]$'


class Table(NamedTuple):
    """A table's rows, and how its header spells each column. A `code_page` is a guess, and empty for Unicode."""

    rows: pl.DataFrame
    spelt: dict[str, str]
    code_page: str


def read_table(
    path: Path,
    is_header: Callable[[Collection[str]], bool],
    needs: str,
    aliases: Mapping[str, str] | None = None,
    only: list[str] | None = None,
) -> pl.DataFrame:
    """Read a table's rows, with names in lower case and underscores. With `only`, other columns are left out.

    `Columns` explains the other arguments.
    """
    rows = read_columns(path, Columns(is_header, needs, aliases or {})).rows
    return rows.select(name for name in rows.columns if only is None or name in (ROW, *only))


def read_own_table(path: Path) -> pl.DataFrame:
    """Read a table that periroi wrote and nobody has edited, with its names and cells exactly as they were given."""
    table = pl.read_csv(path, infer_schema=False, glob=False).fill_null("")
    return _mended(table, "^'", _unguarded).rename(cells.unguard)


def read_columns(path: Path, columns: Columns) -> Table:
    """Read the table that has some columns, from a text file or from the one sheet of a workbook that has them."""
    if is_workbook(path):
        return _table(*_read_workbook(path, columns), path, code_page="")
    text = Delimited(path, columns)
    header = _checked(text.header, text.head, path, columns)
    code_page = "" if text.encoding in UNICODE else text.encoding
    body = _read_text(text, header)
    del text  # The file's bytes are as large as the table.
    return _table(header, body, path, code_page)


def _table(header: Header, body: pl.DataFrame, path: Path, code_page: str) -> Table:
    """Number the rows, drop the empty ones, and name the columns."""
    body = body.with_row_index(ROW, header.number + 1).filter(pl.any_horizontal(pl.exclude(ROW) != ""))

    # Columns without a name must be empty, but for the row numbers that pandas and R put first.
    names = dict(itertools.zip_longest(body.columns[1:], header.names, fillvalue=""))
    for place, name in itertools.dropwhile(lambda column: not column[1], names.items()):
        if not name and (filled := body.filter(pl.col(place) != "")).height:
            raise PeriroiError(
                f"{path}, row {filled[ROW][0]} has more cells than the header has names: {filled[place][0]!r} is under "
                "none. Name that column or, in a CSV file, put a value that holds the separator in quotation marks."
            )
    rows = body.select(ROW, *(pl.col(place).alias(name) for place, name in names.items() if name))
    spelt = {name: cell.strip() for name, cell in zip(header.names, header.spelt, strict=True) if name}
    return Table(rows, spelt, code_page)


def _read_text(text: Delimited, header: Header) -> pl.DataFrame:
    body = text.regular_cells(header)
    if body is not None:
        untidy = _matching(body, _UNTIDY)
        if not _matching(body.select(untidy), _IRREGULAR):
            return body.with_columns(_unguarded(pl.col(name)).alias(name) for name in untidy)
    return _body(text.rows(header), header)


def _read_workbook(path: Path, columns: Columns) -> tuple[Header, pl.DataFrame]:
    sheets = read_sheets(path)
    headers = {name: found for name, rows in sheets.items() if (found := columns.find_header(rows[:1000]))}
    ranked = sorted(headers, key=lambda name: headers[name].merit[0], reverse=True)
    if len(ranked) > 1 and headers[ranked[0]].merit[0] == headers[ranked[1]].merit[0]:
        raise PeriroiError(
            f"{path} has a table with {columns.needs} on both the sheets {ranked[0]!r} and {ranked[1]!r}. "
            "Put all rows on one sheet, or hide those that are not meant."
        )
    first_cells = (", ".join(trimmed(row)) for rows in sheets.values() for row in rows if any(row))
    header = _checked(headers[ranked[0]] if ranked else None, next(first_cells, ""), path, columns)
    return header, _body(map(trimmed, sheets[ranked[0]][header.number :]), header)


def _checked(header: Header | None, start: str, path: Path, columns: Columns) -> Header:
    if header is None:
        first = start.strip().partition("\n")[0].strip()[:80]
        found = f"It starts: {first!r}" if first else "It is empty."
        raise PeriroiError(f"{path} needs a header row with {columns.needs}. {found}")
    if len(header.names) > MAX_COLUMNS:
        raise PeriroiError(f"{path} has more than the limit of {MAX_COLUMNS:,} columns. Remove those not needed.")
    if repeated := next((name for name in header.names if name and header.names.count(name) > 1), None):
        raise PeriroiError(f"{path} has two columns named {repeated!r}. Rename or remove one.")
    return header


def _body(rows: Iterable[list[str]], header: Header) -> pl.DataFrame:
    """Gather trimmed rows. One more column than the header has holds each row's last cell past it."""
    width = len(header.names)
    schema = {f"#{index}": pl.String for index in range(width + 1)}
    fitted = ([*row[:width], row[-1]] if len(row) > width else row + [""] * (width + 1 - len(row)) for row in rows)
    batches = itertools.batched(fitted, _ROWS_AT_ONCE, strict=False)
    parts = [pl.DataFrame(batch, schema, orient="row") for batch in batches]
    return _mended(pl.concat([pl.DataFrame(schema=schema), *parts]), _UNTIDY, _unguarded)


def write_table(table: pl.DataFrame, path: Path) -> None:
    """Write a table as CSV."""
    as_written(table.drop(ROW, strict=False)).write_csv(path, line_terminator="\r\n")


def as_written(table: pl.DataFrame) -> pl.DataFrame:
    """Guard the text that a spreadsheet would run, and make empty cells null, which is written as nothing."""
    return _mended(table, cells.RISKY, _guarded).with_columns(pl.col(pl.String).replace("", None)).rename(cells.guard)


def read_lines(path: Path, most: int | None = None) -> list[tuple[int, list[str]]]:
    """Return the number and the filled cells of each line of a list that need have no header."""
    rows: Iterable[list[str]]
    if is_workbook(path):
        sheets = {name: rows for name, rows in read_sheets(path).items() if any(map(any, rows))}
        if len(sheets) > 1:
            raise PeriroiError(f"{path} has the sheets {', '.join(sheets)}. Keep only the list's, or hide the others.")
        rows = next(iter(sheets.values()), [])
    else:
        rows = (re.split(f"[{SEPARATORS}]", line) for line in io.StringIO(read_text(path), newline=None))
    filled = ([*filter(None, (cell.strip().strip('"').strip() for cell in row))] for row in rows)
    return [*itertools.islice((line for line in enumerate(filled, 1) if line[1]), most)]


def as_numbers(column: pl.Series) -> pl.Series:
    """Return a column's finite numbers, with null for any other cell. The decimal mark may be a comma."""
    values = column.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return values.set(~values.is_finite().fill_null(False), None)


def numbers(table: pl.DataFrame, columns: list[str], path: Path) -> pl.DataFrame:
    """Turn columns into floats, with null for an empty cell. Any other cell is an error."""
    parsed = table.with_columns(pl.col(columns).cast(pl.Float64, strict=False))
    if parsed.select(pl.all_horizontal(pl.col(columns).is_finite().fill_null(False)).all()).item():
        return parsed
    # Full-width digits and the typesetter's minus are plain ones.
    unusual = pl.col(_matching(table.select(columns), r"[^\x00-\x7f]"))
    table = table.with_columns(unusual.str.normalize("NFKC").str.replace("\u2212", "-", literal=True))
    with_commas = pl.concat([table[name].filter(table[name].str.contains(",", literal=True)) for name in columns])
    if len(with_commas) and with_commas.str.contains(r"^-?[1-9]\d{0,2},\d{3}$").all():
        raise PeriroiError(
            f"{path}: the comma in {with_commas[0]!r} could mark thousands or decimals. Write numbers as 1234.5."
        )
    for name in columns:
        values = as_numbers(table[name])
        missing = table[name].str.to_lowercase().is_in(["", "na", "n/a", "nan"])
        if (bad := table.filter(~missing & values.is_null())).height:
            raise PeriroiError(f"{path}, row {bad[ROW][0]}: {name} is {bad[name][0]!r}. Write numbers as 1234.5.")
        table = table.with_columns(values)
    return table


def _matching(table: pl.DataFrame, pattern: str) -> list[str]:
    """Name the text columns in which a cell matches."""
    return [found.name for found in table.select(pl.col(pl.String).str.contains(pattern).any()) if found.item()]


def _mended(table: pl.DataFrame, pattern: str, mend: Callable[[pl.Expr], pl.Expr]) -> pl.DataFrame:
    """Mend the text columns in which a cell matches. Most need nothing, and are then not copied."""
    return table.with_columns(mend(pl.col(name)).alias(name) for name in _matching(table, pattern))


def _guarded(column: pl.Expr) -> pl.Expr:
    risky = column.str.contains(cells.RISKY) & ~column.str.contains(cells.NUMBER)
    return pl.when(risky).then("'" + column).otherwise(column)


def _unguarded(column: pl.Expr) -> pl.Expr:
    bare = column.str.strip_prefix("'")
    guarded = column.str.starts_with("'") & bare.str.contains(cells.RISKY)
    return pl.when(guarded).then(bare).otherwise(column.str.strip_chars())
