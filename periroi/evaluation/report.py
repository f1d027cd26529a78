"""An evaluation's page, with its figures and its tables."""

import base64
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from periroi.evaluation import tables
from periroi.evaluation.findings import Findings
from periroi.evaluation.folder import EER_RULE, PAGE, TABLE
from periroi.evaluation.latex import latex_table
from periroi.evaluation.pooling import mean_cmc, mean_curve
from periroi.evaluation.results import MethodResult
from periroi.evaluation.tables import Column, Table
from periroi.protocols.trials import BOTH, ONE, VIEWS
from periroi.reports import pictures, plots
from periroi.reports.pages import write_page
from periroi.scoring.assessment import Mistake
from periroi.scoring.curves import Rates
from periroi.scoring.discards import SHARES
from periroi.scoring.tally import Result
from periroi.wording import file_name

_VIEW_TITLES = {ONE: "One eye", BOTH: "Both eyes"}
_INTERVALS = "Below each figure is its 95% interval, by a jackknife over people."


class Plot(NamedTuple):
    """`picture` is a data URL."""

    title: str
    picture: str


class Section(NamedTuple):
    title: str
    tables: list[Table]
    plots: list[Plot]


def part_of(test: str, tests: int) -> str:
    """Where there are several tests, each has a folder of its own in figures/, tables/, scores/ and bob/."""
    return file_name(test.replace("/", "-")) if tests > 1 else ""


def write_report(folder: Path, tests: Sequence[Findings], columns: Sequence[Column]) -> None:
    """Write the page, table.tex, figures/ and tables/."""
    overview = tables.paper_table(tests, columns)
    remark = f"{_INTERVALS} A star marks a paired difference whose interval leaves out 0."
    (folder / TABLE).write_text(latex_table(overview, remark), encoding="utf-8")
    parts = [_Part(folder, findings, part_of(findings.name, len(tests))).content() for findings in tests]
    write_page(folder / PAGE, "results.html", overview=overview, parts=parts, eer_rule=EER_RULE, pair_of=_pair)


class _Part:
    """Draws and writes all that belongs to one test."""

    def __init__(self, folder: Path, findings: Findings, part: str) -> None:
        self._findings = findings
        self._figures = folder / "figures" / part
        self._tables = folder / "tables" / part
        self._at_threshold = (
            f"at the threshold where the whole test has an FMR of at most {100 * findings.evaluation.fmr:g}%"
        )

    def content(self) -> dict[str, Any]:
        findings = self._findings
        trained = [method for method in findings.evaluation.methods if method.about.history]
        return {
            "findings": findings,
            "views": [self._view(view) for view in VIEWS if findings.lines(view)],
            "matrix": self._matrix(),
            "groups": [*self._groups()],
            "discards": self._discards(),
            "histograms": [
                self._draw(
                    "Scores", ("scores", line.method, line.score), plots.histogram, findings.label(line), line.first
                )
                for line in findings.lines(ONE)
            ],
            "trainings": [*map(self._training, trained)],
        }

    def _view(self, view: str) -> Section:
        lines = {self._findings.label(line): line for line in self._findings.lines(view)}
        curves = {label: _mean_rates(line.repeats) for label, line in lines.items()}
        with_eers = {f"{label} (EER {lines[label].mean['eer']:.1%})": curve for label, curve in curves.items()}
        drawn = [
            self._draw("ROC", ("roc", view), plots.roc, curves),
            self._draw("DET", ("det", view), plots.det, with_eers),
        ]

        results = [result for line in lines.values() for result in line.repeats]
        if all(result.metrics.cmc for result in results):
            ranks = {label: mean_cmc([own.metrics.cmc for own in line.repeats]) for label, line in lines.items()}
            drawn.append(self._draw("CMC", ("cmc", view), plots.cmc, ranks))
        if all(result.open_set for result in results):
            searches = {
                label: mean_curve([own.open_set.rates for own in line.repeats if own.open_set])
                for label, line in lines.items()
            }
            drawn.append(self._draw("Open-set identification", ("open-set", view), plots.open_set, searches))

        first = results[0].metrics
        title = f"{_VIEW_TITLES[view]} ({first.genuine:,} genuine and {first.impostor:,} impostor pairs)"
        return Section(title, [self._keep(tables.view_table(self._findings, view), (view,), _INTERVALS)], drawn)

    def _matrix(self) -> Section | None:
        matrices = {name: own.matrix for name, own in self._findings.breakdowns.items() if own.matrix}
        if not matrices:
            return None
        highest = max((cell.mean["eer"] for own in matrices.values() for cell in own.cells.values()), default=0)
        drawn = []
        for name, (column, values, cells) in matrices.items():
            eers = [
                [cells[one, other].mean["eer"] if (one, other) in cells else np.nan for other in values]
                for one in values
            ]
            arguments = f"{name}: EER (%)", column, values, np.array(eers), highest
            drawn.append(self._draw(f"EER by {column}", ("matrix", name), plots.matrix, *arguments))
        table = tables.matrix_table(self._findings, matrices)
        return Section(f"Each {column} against each", [self._keep(table, ("matrix",), _INTERVALS)], drawn)

    def _groups(self) -> Iterator[Section]:
        breakdowns = self._findings.breakdowns
        for number, (column, _, _, between) in enumerate(next(iter(breakdowns.values())).columns):
            remark = f"FMR and FNMR are {self._at_threshold}. {_INTERVALS}"
            shown = [self._keep(tables.groups_table(self._findings, number), ("groups", column), remark)]
            if len(between) > 1:
                table = tables.between_table(self._findings, number)
                shown.append(self._keep(table, ("fmr-between", column), f"The rates are {self._at_threshold}."))
            drawn = []
            for name, own in breakdowns.items():
                groups = [group for group in own.columns[number].groups if group.repeats]
                if curves := {f"{column} {group.value}": _mean_rates(group.repeats) for group in groups}:
                    drawn.append(self._draw(f"ROC by {column}", ("covariate", name, column), plots.roc, curves, name))
            yield Section(column, shown, drawn)

    def _discards(self) -> Section | None:
        breakdowns = self._findings.breakdowns
        drawn = []
        for column in next(iter(breakdowns.values())).discards:
            curves = {name: own.discards[column] for name, own in breakdowns.items()}
            drawn.append(
                self._draw("Error against discard", ("discard", column), plots.discard, column, SHARES, curves)
            )
        if not drawn:
            return None
        table = self._keep(tables.discards_table(self._findings), ("discards",), f"FNMR is {self._at_threshold}.")
        return Section("Quality", [table], drawn)

    def _training(self, method: MethodResult) -> Section:
        history = method.about.history
        losses = [(epoch, epoch.loss) for epoch in history]
        drawn = [self._draw("Training loss", ("loss", method.name), plots.training, losses, "Training loss")]
        if eers := [(epoch, 100 * epoch.val_eer) for epoch in history if epoch.val_eer is not None]:
            drawn.append(self._draw("EER on val", ("val", method.name), plots.training, eers, "EER on val (%)"))
        return Section(method.name, [], drawn)

    def _draw(self, title: str, name: tuple[str, ...], plot: Callable[..., None], *arguments: object) -> Plot:
        self._figures.mkdir(parents=True, exist_ok=True)
        path = self._figures / file_name(*name)
        plot(path, *arguments)
        return Plot(title, "data:image/png;base64," + base64.b64encode(Path(f"{path}.png").read_bytes()).decode())

    def _keep(self, table: Table, name: tuple[str, ...], remark: str) -> Table:
        """Write a table of the page for LaTeX too."""
        self._tables.mkdir(parents=True, exist_ok=True)
        (self._tables / f"{file_name(*name)}.tex").write_text(latex_table(table, remark), encoding="utf-8")
        return table


def _mean_rates(results: Sequence[Result]) -> Rates:
    return mean_curve([result.curve.rates for result in results])


def _pair(method: MethodResult, mistake: Mistake) -> list[tuple[dict[str, str], str]]:
    """Return the row and the picture of each end of a pair."""
    rows = method.first.repeat.test.data.rows
    ends = mistake.probe, mistake.reference
    return [(rows.row(end, named=True), pictures.thumbnail(Path(method.first.files[end]))) for end in ends]
