"""An evaluation's page, figures and LaTeX table."""

import base64
import functools
import re
import statistics
from pathlib import Path
from typing import Any

from periroi.evaluation.study import EER_RULE, Line, Outcome, Study
from periroi.reports import pictures, plots
from periroi.reports.pages import write_page
from periroi.scoring.assessment import Mistake
from periroi.scoring.curves import FMRS
from periroi.scoring.trials import BOTH, ONE, VIEWS

_VIEWS = {ONE: "One eye", BOTH: "Both eyes"}
_FIGURES = {"eer": "EER", "auc": "AUC", **{f"fnmr@{x:g}": f"FNMR at {100 * x:g}% FMR" for x in FMRS}}
_FIGURES |= {"d_prime": "d\u2032", "rank1": "Rank 1"}
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\u2032": "$'$", "\n": " "}
_LATEX |= {"±": r"$\pm$", "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}


def write_report(folder: Path, page: str, study: Study, failures: dict[str, int]) -> None:
    """Write the page, figures/ and table.tex."""
    (figures := folder / "figures").mkdir()

    def draw(name: str, plot: Any, *arguments: Any) -> str:
        plot(figures / name, *arguments)
        return "data:image/png;base64," + base64.b64encode((figures / f"{name}.png").read_bytes()).decode()

    views = []
    for view in VIEWS:
        if lines := [*study.lines(view)]:
            curves = [(study.label(line), line.result) for line in lines]
            drawn = {"ROC": draw(f"roc-{view}", plots.roc, curves), "DET": draw(f"det-{view}", plots.det, curves)}
            if all(line.result.metrics.cmc for line in lines):
                drawn["CMC"] = draw(f"cmc-{view}", plots.cmc, curves)
            views.append({"title": _VIEWS[view], "lines": lines, "plots": drawn})
    histograms = [
        draw(_file_name("scores", line.run, line.score), plots.histogram, study.label(line), line.result)
        for line in study.lines(ONE)
    ]
    covariates = []
    for column, groups in study.covariates().items():
        for outcome in study.outcomes:
            own = [group for group in groups if group["run"] == outcome.name]
            curves = [(f"{column} {group['value']}", group["result"]) for group in own if group["result"]]
            plot = curves and draw(_file_name("covariate", outcome.name, column), plots.roc, curves)
            covariates.append({"column": column, "outcome": outcome, "groups": own, "plot": plot})

    trainings = {}
    for outcome in filter(lambda outcome: outcome.history, study.outcomes):
        validated = [epoch for epoch in outcome.history if epoch["val"] is not None and epoch["val_is_eer"]]
        trainings[outcome.name] = [
            draw(_file_name(key, outcome.name), plots.training, epochs, key, label, factor)
            for epochs, key, label, factor in (
                (outcome.history, "loss", "Training loss", 1),
                (validated, "val", "EER on val (%)", 100),
            )
            if epochs
        ]

    shown = {key: title for key, title in _FIGURES.items() if any(key in line.mean for line in study.lines(ONE))}
    (folder / "table.tex").write_text(_latex(study, shown), encoding="utf-8")
    write_page(
        folder / page,
        "results.html",
        study=study,
        views=views,
        shown=shown,
        histograms=histograms,
        covariates=covariates,
        trainings=trainings,
        failures=failures,
        eer_rule=EER_RULE,
        number_of=_number,
        spread_of=_with_spread,
        folds_of=_folds,
        pair_of=functools.partial(_pair, study),
    )


def _number(key: str, value: float) -> str:
    return f"{value:.2f}" if key == "d_prime" else f"{value:.4f}" if key == "auc" else f"{100 * value:.2f}"


def _with_spread(line: Line, key: str) -> str:
    if key not in line.mean:
        return "-"
    return _number(key, line.mean[key]) + (f" ± {_number(key, line.deviation[key])}" if line.deviation else "")


def _folds(line: Line) -> str:
    return (
        f"{100 * statistics.fmean(line.folds):.2f} ± {100 * statistics.stdev(line.folds):.2f}"
        if len(line.folds) > 1
        else ""
    )


def _pair(study: Study, outcome: Outcome, mistake: Mistake) -> list[tuple[dict[str, str], str]]:
    rows = study.trials.rows[[mistake.a, mistake.b]].to_dicts()
    return [(row, pictures.thumbnail(Path(outcome.files[n]))) for row, n in zip(rows, mistake[1:], strict=True)]


def _latex(study: Study, shown: dict[str, str]) -> str:
    def row(*cells: str) -> str:
        escaped = (
            re.sub(r"[\\~^\u2032\n±<>|\[*&%$#_{}]", lambda m: _LATEX.get(m[0], "\\" + m[0]), cell) for cell in cells
        )
        return " & ".join(escaped) + r" \\"

    titles = (title if key in ("auc", "d_prime") else f"{title} (%)" for key, title in shown.items())
    text = [
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{ll{'r' * len(shown)}}}",
        r"\toprule",
        row("Method", "Eyes", *titles),
    ]
    for view in VIEWS:
        cells = [
            (study.label(line), _VIEWS[view].split()[0], *(_with_spread(line, key) for key in shown))
            for line in study.lines(view)
        ]
        text += [r"\midrule", *(row(*found) for found in cells)] if cells else []
    return "\n".join([*text, r"\bottomrule", r"\end{tabular}", ""])


def _file_name(*parts: str) -> str:
    return "-".join(re.sub(r"[^\w.-]", lambda mark: f"%{ord(mark[0]):x}", part)[:60] for part in parts)
