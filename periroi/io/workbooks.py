"""Reads a workbook's sheets as rows of text."""

import datetime
import io
from pathlib import Path

from periroi.errors import PeriroiError
from periroi.io.text import read_bytes

Rows = list[list[str]]

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOK_SUFFIXES


def read_sheets(path: Path) -> dict[str, Rows]:
    """Return the visible sheets by name, each from its cell A1. A formula gives its value, or an error such as #REF!"""
    import python_calamine as calamine

    has_merges = path.suffix.lower() != ".ods"  # The reader knows no merged cells there.
    sheets = {}
    try:
        with calamine.load_workbook(io.BytesIO(read_bytes(path))) as workbook:
            for about in workbook.sheets_metadata:
                if about.visible == calamine.SheetVisibleEnum.Visible:
                    sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=has_merges)
                    cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                    rows = [
                        [_as_text(cell.value if isinstance(cell, calamine.CellError) else cell) for cell in row]
                        for row in cells
                    ]
                    if has_merges:
                        _fill_down(rows, sheet.merged_cell_ranges)
                    sheets[about.name] = rows
    except calamine.CalamineError as error:
        raise PeriroiError(
            f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx, with no password."
        ) from None
    return sheets


def _as_text(cell: object) -> str:
    """Spell a cell as Excel shows it with no format: a whole number has no point, and others have 15 digits."""
    if isinstance(cell, float):
        return f"{cell:.15g}"
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(cell)


def _fill_down(rows: Rows, merges: list[tuple[tuple[int, int], tuple[int, int]]]) -> None:
    """A cell that is merged over several rows holds for each of them, though only the first stores it."""
    for (top, column), (bottom, _) in merges:
        for row in rows[top + 1 : bottom + 1]:
            if column < len(row):
                row[column] = rows[top][column]
