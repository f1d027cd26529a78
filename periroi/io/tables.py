"""Reads tables as people save them.

The separator may be a comma, semicolon, tab or bar. Titles above the header, empty rows, blanks
round cells and the letter case of column names make no difference. Every cell is read as text.
"""

import csv
import io
import itertools
import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

import polars as pl

from periroi.errors import PeriroiError
from periroi.io import cells

MAX_BYTES = 8_000_000_000
MAX_COLUMNS = 1000
ROW = "#row"  # The column that holds each row's number as a spreadsheet shows it.
_SEPARATORS = ",;\t|"
_HEAD_BYTES = 2**17


def read_table(
    path: Path,
    is_header: Callable[[Collection[str]], bool],
    needs: str,
    aliases: Mapping[str, str] | None = None,
    only: list[str] | None = None,
) -> pl.DataFrame:
    """Read a table whose header is the first row of names that `is_header` accepts.

    Names are put in lower case with underscores. A name in `aliases` is replaced, unless the table
    has its replacement too. `needs` describes the required columns for the error message.
    With `only`, other columns are skipped.
    """
    data = read_bytes(path)
    head = data[:_HEAD_BYTES].decode("utf-8-sig", "ignore")
    headers = [found for mark in _SEPARATORS if (found := _find_header(head, mark, is_header, aliases or {}))]
    if not headers:
        first = head.strip().partition("\n")[0].strip()[:80]
        raise PeriroiError(
            f"{path} needs a header row with {needs}. " + (f"It starts: {first!r}" if first else "It is empty.")
        )
    line, _, separator, names = min(headers)
    if len(names) > MAX_COLUMNS:
        raise PeriroiError(f"{path} has more than the limit of {MAX_COLUMNS:,} columns. Remove those not needed.")
    if repeated := next((name for name in names if name and names.count(name) > 1), None):
        raise PeriroiError(f"{path} has two columns named {repeated!r}. Rename or remove one.")

    # One spare column shows rows with more cells than the header has.
    names = [name or f"#{index}" for index, name in enumerate([*names, ""], 1)]
    try:
        table = pl.read_csv(
            data,
            has_header=False,
            columns=only and [index for index, name in enumerate(names) if name in (*only, names[-1])],
            separator=separator,
            skip_lines=line,
            schema=dict.fromkeys(names, pl.String),
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            raise_if_empty=False,
            eol_char="\n" if "\n" in head else "\r",
        )
    except pl.exceptions.PolarsError:
        raise PeriroiError(f'{path} has a quotation mark (") that does not enclose a whole cell. Mend it.') from None
    del data
    table = _mended(table.fill_null(""), r"^['\s]|\s$", _unguarded).with_row_index(ROW, line + 1)
    table = table.filter(pl.any_horizontal(pl.exclude(ROW) != ""))
    if (overlong := table.filter(pl.col(names[-1]) != "")).height:
        raise PeriroiError(
            f"{path}, row {overlong[ROW][0]} has more cells than the header. "
            f"Put a value that holds {separator!r} in quotation marks, or name the extra column."
        )
    return table.select(ROW, *(name for name in table.columns if not name.startswith("#")))


def write_table(table: pl.DataFrame, path: Path) -> None:
    """Write a table as CSV."""
    as_written(table.drop(ROW, strict=False)).write_csv(path, line_terminator="\r\n")


def as_written(table: pl.DataFrame) -> pl.DataFrame:
    """Guard the text that a spreadsheet would run, and make empty cells null, which is written as nothing."""
    return _mended(table, cells.RISKY, _guarded).with_columns(pl.col(pl.String).replace("", None)).rename(cells.guard)


def read_bytes(path: Path) -> bytes:
    """Read a user's text file, which must be UTF-8 and within the size limit."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise PeriroiError(f"{path} is larger than the limit of {MAX_BYTES // 10**9} GB.")
        data = path.read_bytes()
        if not data.isascii():
            data.decode()
    except OSError as error:
        raise PeriroiError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise PeriroiError(f'{path} is not UTF-8 text. Save it again as UTF-8 (in Excel, "CSV UTF-8").') from None
    return data


def read_lines(path: Path, most: int | None = None) -> list[tuple[int, list[str]]]:
    """Return the number and the filled cells of each line of a list that need have no header."""
    lines = io.TextIOWrapper(io.BytesIO(read_bytes(path)), encoding="utf-8-sig")
    split = ((number, re.split(f"[{_SEPARATORS}]", line)) for number, line in enumerate(lines, 1))
    filled = ((number, [*filter(None, (cell.strip().strip('"').strip() for cell in row))]) for number, row in split)
    return [*itertools.islice((line for line in filled if line[1]), most)]


def as_numbers(column: pl.Series) -> pl.Series:
    """Return a column's finite numbers, with null for any other cell. The decimal mark may be a comma."""
    values = column.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return values.set(~values.is_finite().fill_null(False), None)


def numbers(table: pl.DataFrame, columns: list[str], path: Path) -> pl.DataFrame:
    """Turn columns into floats, with null for an empty cell. Any other cell is an error."""
    parsed = table.with_columns(pl.col(columns).cast(pl.Float64, strict=False))
    if parsed.select(pl.all_horizontal(pl.col(columns).is_finite().fill_null(False)).all()).item():
        return parsed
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


def column_name(text: str) -> str:
    """Return the spelling that periroi uses for a column: "File Name" is file_name.

    A leading ^ or * goes too, as polars would read such a name as a pattern.
    """
    return re.sub(r"[\s_-]+", "_", text.strip().strip("'#^*").strip().lower())


def _find_header(
    head: str, separator: str, is_header: Callable[[Collection[str]], bool], aliases: Mapping[str, str]
) -> tuple[int, int, str, list[str]] | None:
    """Return the header's last line, minus its column count, the separator and the names."""
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator, skipinitialspace=True)
    for row in reader:
        too_wide = any(row[MAX_COLUMNS:])  # Excel can pad rows with thousands of empty cells.
        names = [column_name(cell) for cell in row[: MAX_COLUMNS + too_wide]]
        for alias, name in aliases.items():
            if alias in names and name not in names:
                names[names.index(alias)] = name
        if is_header([name for name in names if name]):
            return reader.line_num, -len(names), separator, names
    return None


def _mended(table: pl.DataFrame, pattern: str, mend: Callable[[pl.Expr], pl.Expr]) -> pl.DataFrame:
    """Mend the text columns in which a cell matches. Most need nothing, and are then not copied."""
    matches = table.select(pl.col(pl.String).str.contains(pattern).any())
    return table.with_columns(mend(pl.col(found.name)).alias(found.name) for found in matches if found.item())


def _guarded(column: pl.Expr) -> pl.Expr:
    risky = column.str.contains(cells.RISKY) & ~column.str.contains(cells.NUMBER)
    return pl.when(risky).then("'" + column).otherwise(column)


def _unguarded(column: pl.Expr) -> pl.Expr:
    bare = column.str.strip_prefix("'")
    guarded = column.str.starts_with("'") & bare.str.contains(cells.RISKY)
    return pl.when(guarded).then(bare).otherwise(column.str.strip_chars())
