"""A report's tables, which the page and LaTeX both show."""

import statistics
from collections.abc import Callable, Sequence
from typing import NamedTuple

from periroi.errors import PeriroiError
from periroi.evaluation.breakdowns import RATES, ColumnResult, MatrixResult
from periroi.evaluation.figures import DECIMALS, MINUS, NO_FIGURE, TITLES, Cell, change_cell, figure_cell, figure_text
from periroi.evaluation.findings import Findings
from periroi.evaluation.results import Line
from periroi.protocols.trials import BOTH, ONE

_PAPER_FIGURES = ("eer", "auc", "fnmr@0.01", "rank1", "eer:both")
_DISCARDS = (0, 10, 20, 30)  # Percent, which are also places in a curve.


class Row(NamedTuple):
    label: str
    cells: list[Cell]


class Block(NamedTuple):
    """Some rows, under a `title` that may be empty."""

    title: str
    rows: list[Row]


class Table(NamedTuple):
    """The first of the `headings` is that of the rows' labels."""

    headings: list[str]
    blocks: list[Block]


class Column(NamedTuple):
    """One figure in one view. If it `is_asked_for`, it stays even where the test is too small for it."""

    key: str
    view: str
    is_asked_for: bool = False

    @property
    def heading(self) -> str:
        return TITLES[self.key] + ("" if self.key in DECIMALS else " (%)")


def parse_columns(figures: Sequence[str]) -> list[Column]:
    """Read --figures: "all", or keys such as "eer", and "eer:both" for both eyes."""
    keys = [key.strip().lower() for text in figures for key in text.split(",")] or [*_PAPER_FIGURES]
    if "all" in keys:
        return [Column(key, view) for view in (ONE, BOTH) for key in TITLES]
    if unknown := [key for key in keys if key.removesuffix(":both") not in TITLES]:
        raise PeriroiError(
            f"Unknown figure {unknown[0]!r}. Choose all, or from these, with :both if you like: {', '.join(TITLES)}."
        )
    return [Column(key.removesuffix(":both"), BOTH if key.endswith(":both") else ONE, bool(figures)) for key in keys]


def view_table(findings: Findings, view: str) -> Table:
    """Every figure of one view, and the differences."""
    columns = _supported([Column(key, view) for key in TITLES], [findings])
    table = Table(["Method", *(column.heading for column in columns)], _result_blocks(findings, columns, ""))
    lines = findings.lines(view)
    if len(lines[0].folds) > 1:
        table.headings.append("Accuracy by fold (%)")
        for line, row in zip(lines, table.blocks[0].rows, strict=True):
            row.cells.append(_folds_cell(line))
        for row in (row for block in table.blocks[1:] for row in block.rows):
            row.cells.append(NO_FIGURE)
    return table


def paper_table(tests: Sequence[Findings], columns: Sequence[Column]) -> Table:
    """A row for each method, and one for each difference, on each test."""
    columns = _supported(columns, tests)
    headings = [column.heading + (", both eyes" if column.view == BOTH else "") for column in columns]
    blocks = [block for own in tests for block in _result_blocks(own, columns, own.name if len(tests) > 1 else "")]
    return Table(["Method", *headings], blocks)


def groups_table(findings: Findings, number: int) -> Table:
    """Each method's figures in the groups of the column with this `number`."""
    keys = ("eer", "auc", *RATES)
    blocks = []
    for method, breakdowns in findings.breakdowns.items():
        column = breakdowns.columns[number]
        rows = []
        for group in column.groups:
            counts = [Cell(f"{count:,}") for count in (group.people, group.genuine, group.impostor)]
            rows.append(Row(group.value, [*counts, *(figure_cell(group.pooled, key) for key in keys)]))
        rows += _differential_rows(column, blanks=5)
        blocks.append(Block(_title(findings, method), rows))
    return Table([column.column, "People", "Genuine", "Impostor", "EER (%)", "AUC", "FMR (%)", "FNMR (%)"], blocks)


def between_table(findings: Findings, number: int) -> Table:
    """Each method's FMR between the groups of the column with this `number`."""
    columns = {method: breakdowns.columns[number] for method, breakdowns in findings.breakdowns.items()}
    first = next(iter(columns.values()))
    values = [group.value for group in first.groups]

    def cell(method: str, one: str, other: str) -> Cell:
        fmr = columns[method].between.get((one, other))
        return NO_FIGURE if fmr is None else Cell(figure_text("fmr", fmr))

    return _grid(findings, f"FMR (%) by {first.column}", values, cell)


def matrix_table(findings: Findings, matrices: dict[str, MatrixResult]) -> Table:
    """Each method's EER for each condition against each."""
    first = next(iter(matrices.values()))

    def cell(method: str, one: str, other: str) -> Cell:
        return figure_cell(matrices[method].cells.get((one, other)), "eer")

    return _grid(findings, f"EER (%) by {first.column}", first.values, cell)


def discards_table(findings: Findings) -> Table:
    """Each method's FNMR as pairs are dropped by each quality column."""
    blocks = []
    for method, breakdowns in findings.breakdowns.items():
        curves = breakdowns.discards.items()
        rows = [Row(name, [Cell(figure_text("fnmr", curve[place])) for place in _DISCARDS]) for name, curve in curves]
        blocks.append(Block(_title(findings, method), rows))
    return Table(["FNMR (%) by quality", *(f"{share}% dropped" for share in _DISCARDS)], blocks)


def _supported(columns: Sequence[Column], tests: Sequence[Findings]) -> list[Column]:
    """Keep the figures that some line has."""
    return [
        own
        for own in columns
        if own.is_asked_for or any(own.key in line.mean for test in tests for line in test.lines(own.view))
    ]


def _result_blocks(findings: Findings, columns: Sequence[Column], title: str) -> list[Block]:
    methods = {method.name: method for method in findings.evaluation.methods}
    rows = []
    for line in findings.lines(ONE):
        in_views = [methods[line.method].line(column.view, line.score) for column in columns]
        cells = [figure_cell(own and own.pooled, column.key) for own, column in zip(in_views, columns, strict=True)]
        rows.append(Row(findings.label(line), cells))

    differences = []
    for difference in findings.differences:
        changes = [difference.figures.get(column.view, {}).get(column.key) for column in columns]
        cells = [change_cell(change, column.key) for change, column in zip(changes, columns, strict=True)]
        names = (_main_label(findings, name) for name in (difference.first, difference.second))
        differences.append(Row(f" {MINUS} ".join(names), cells))
    return [Block(title, rows), Block("Differences", differences)] if differences else [Block(title, rows)]


def _main_label(findings: Findings, method: str) -> str:
    return findings.label(
        next(line for line in findings.evaluation.lines(ONE) if line.is_main and line.method == method)
    )


def _title(findings: Findings, method: str) -> str:
    return _main_label(findings, method) if len(findings.shown) > 1 else ""


def _differential_rows(column: ColumnResult, blanks: int) -> list[Row]:
    rows = []
    for measure, label in ("worst_over_mean", "Worst over geometric mean"), ("gini", "Gini coefficient"):
        values = [column.differentials[rate][measure] for rate in RATES]
        cells = [NO_FIGURE if value is None else Cell(f"{value:.2f}") for value in values]
        rows.append(Row(label, [*[Cell("")] * blanks, *cells]))
    return rows


def _grid(findings: Findings, corner: str, values: list[str], cell: Callable[[str, str, str], Cell]) -> Table:
    blocks = []
    for method in findings.breakdowns:
        rows = [Row(one, [cell(method, one, other) for other in values]) for one in values]
        blocks.append(Block(_title(findings, method), rows))
    return Table([corner, *values], blocks)


def _folds_cell(line: Line) -> Cell:
    return Cell(f"{100 * statistics.fmean(line.folds):.2f} ± {100 * statistics.stdev(line.folds):.2f}")
