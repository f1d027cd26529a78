"""An evaluation's page, with its figures."""

import base64
import functools
import re
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

from periroi.evaluation.folder import EER_RULE, PAGE
from periroi.evaluation.latex import figure_text, figure_titles, latex_table, mean_text
from periroi.evaluation.results import Evaluation, Line, RunResult
from periroi.protocols.trials import BOTH, ONE, VIEWS
from periroi.reports import pictures, plots
from periroi.reports.pages import write_page
from periroi.scoring.assessment import Mistake

_VIEW_TITLES = {ONE: "One eye", BOTH: "Both eyes"}

Draw = Callable[..., str]  # From a file's name, a function of `plots` and its arguments, to a data URL.


def write_report(folder: Path, evaluation: Evaluation, failures: dict[str, int]) -> None:
    """Write the page, figures/ and table.tex."""
    figures = folder / "figures"
    figures.mkdir()

    def draw(name: str, plot: Callable[..., None], *arguments: object) -> str:
        plot(figures / name, *arguments)
        return "data:image/png;base64," + base64.b64encode((figures / f"{name}.png").read_bytes()).decode()

    histograms = [
        draw(_file_name("scores", line.run, line.score), plots.histogram, evaluation.label(line), line.result)
        for line in evaluation.lines(ONE)
    ]
    (folder / "table.tex").write_text(latex_table(evaluation), encoding="utf-8")
    write_page(
        folder / PAGE,
        "results.html",
        evaluation=evaluation,
        views=[_view(evaluation, view, draw) for view in VIEWS if any(evaluation.lines(view))],
        shown=figure_titles(evaluation),
        histograms=histograms,
        covariates=_covariates(evaluation, draw),
        trainings={run.name: _training_plots(run, draw) for run in evaluation.runs if run.history},
        failures=failures,
        eer_rule=EER_RULE,
        number_of=figure_text,
        spread_of=mean_text,
        folds_of=_folds_text,
        pair_of=functools.partial(_pair, evaluation),
    )


def _view(evaluation: Evaluation, view: str, draw: Draw) -> dict[str, Any]:
    lines = [*evaluation.lines(view)]
    curves = [(evaluation.label(line), line.result) for line in lines]
    drawn = {"ROC": draw(f"roc-{view}", plots.roc, curves), "DET": draw(f"det-{view}", plots.det, curves)}
    if all(line.result.metrics.cmc for line in lines):
        drawn["CMC"] = draw(f"cmc-{view}", plots.cmc, curves)
    return {"title": _VIEW_TITLES[view], "lines": lines, "plots": drawn}


def _covariates(evaluation: Evaluation, draw: Draw) -> list[dict[str, Any]]:
    sections = []
    for column, groups in evaluation.covariates().items():
        for run in evaluation.runs:
            own = [group for group in groups if group.run == run.name]
            curves = [(f"{column} {group.value}", group.result) for group in own if group.result]
            plot = draw(_file_name("covariate", run.name, column), plots.roc, curves) if curves else ""
            sections.append({"column": column, "run": run, "groups": own, "plot": plot})
    return sections


def _training_plots(run: RunResult, draw: Draw) -> list[str]:
    losses = [(epoch, epoch.loss) for epoch in run.history]
    drawn = [draw(_file_name("loss", run.name), plots.training, losses, "Training loss")]
    if eers := [(epoch, 100 * epoch.val_eer) for epoch in run.history if epoch.val_eer is not None]:
        drawn.append(draw(_file_name("val", run.name), plots.training, eers, "EER on val (%)"))
    return drawn


def _folds_text(line: Line) -> str:
    if len(line.folds) < 2:
        return ""
    return f"{100 * statistics.fmean(line.folds):.2f} ± {100 * statistics.stdev(line.folds):.2f}"


def _pair(evaluation: Evaluation, run: RunResult, mistake: Mistake) -> list[tuple[dict[str, str], str]]:
    """Return the row and the picture of each end of a pair."""
    rows = evaluation.data.rows
    ends = mistake.probe, mistake.reference
    return [(rows.row(end, named=True), pictures.thumbnail(Path(run.files[end]))) for end in ends]


def _file_name(*parts: str) -> str:
    return "-".join(re.sub(r"[^\w.-]", lambda mark: f"%{ord(mark[0]):x}", part)[:60] for part in parts)
