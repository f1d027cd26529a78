"""An evaluation's figures as text, and its table for LaTeX."""

import re

from periroi.evaluation.results import Evaluation, Line
from periroi.protocols.trials import BOTH, ONE, VIEWS
from periroi.scoring.curves import FMRS

_TITLES = {
    "eer": "EER",
    "auc": "AUC",
    **{f"fnmr@{fmr:g}": f"FNMR at {100 * fmr:g}% FMR" for fmr in FMRS},
    "d_prime": "d\u2032",
    "rank1": "Rank 1",
}
_DECIMALS = {"auc": 4, "d_prime": 2}  # The other figures are percentages.
_EYES = {ONE: "One", BOTH: "Both"}
_ESCAPES = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "\u2032": "$'$",
    "±": r"$\pm$",
    "\n": " ",
}
_SPECIAL = re.compile("|".join(map(re.escape, _ESCAPES)))


def figure_titles(evaluation: Evaluation) -> dict[str, str]:
    """Return the title of each figure that some run has."""
    return {key: title for key, title in _TITLES.items() if any(key in line.mean for line in evaluation.lines(ONE))}


def figure_text(key: str, value: float) -> str:
    return f"{value:.{_DECIMALS[key]}f}" if key in _DECIMALS else f"{100 * value:.2f}"


def mean_text(line: Line, key: str) -> str:
    """Return a figure's mean, and over several repeats its deviation."""
    if key not in line.mean:
        return "-"
    mean = figure_text(key, line.mean[key])
    return f"{mean} ± {figure_text(key, line.deviation[key])}" if line.deviation else mean


def latex_table(evaluation: Evaluation) -> str:
    titles = figure_titles(evaluation)
    headings = (title if key in _DECIMALS else f"{title} (%)" for key, title in titles.items())
    text = [
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{ll{'r' * len(titles)}}}",
        r"\toprule",
        _row("Method", "Eyes", *headings),
    ]
    for view in VIEWS:
        for number, line in enumerate(evaluation.lines(view)):
            if number == 0:
                text.append(r"\midrule")
            text.append(_row(evaluation.label(line), _EYES[view], *(mean_text(line, key) for key in titles)))
    return "\n".join([*text, r"\bottomrule", r"\end{tabular}", ""])


def _row(*cells: str) -> str:
    return " & ".join(_SPECIAL.sub(lambda mark: _ESCAPES[mark[0]], cell) for cell in cells) + r" \\"
