"""The figures' titles, and their values as text."""

from typing import NamedTuple

from periroi.evaluation.differences import Change
from periroi.evaluation.pooling import Pooled
from periroi.scoring.curves import FMRS, FPIRS

TITLES = {
    "eer": "EER",
    "auc": "AUC",
    **{f"fnmr@{fmr:g}": f"FNMR at {100 * fmr:g}% FMR" for fmr in FMRS},
    "d_prime": "d\u2032",
    "rank1": "Rank 1",
    **{f"fnir@{fpir:g}": f"FNIR at {100 * fpir:g}% FPIR" for fpir in FPIRS},
}
DECIMALS = {"auc": 4, "d_prime": 2}  # The other figures are percentages.
MINUS = "\u2212"


class Cell(NamedTuple):
    """A table's `value`, and the `interval` that stands below it, which may be empty."""

    value: str
    interval: str = ""


NO_FIGURE = Cell("-")


def figure_text(key: str, value: float, sign: str = "") -> str:
    """A small rate keeps two digits of its own."""
    if key in DECIMALS:
        text = f"{value:{sign}.{DECIMALS[key]}f}"
    else:
        text = f"{100 * value:{sign}.{4 if key == 'fmr' and 0 < value < 0.001 else 2}f}"
    return text.replace("-", MINUS)


def figure_cell(pooled: Pooled | None, key: str) -> Cell:
    """Give a figure's mean, over several repeats its deviation, and its interval."""
    if pooled is None or key not in pooled.mean:
        return NO_FIGURE
    value = figure_text(key, pooled.mean[key])
    if key in pooled.deviation:
        value += f" ± {figure_text(key, pooled.deviation[key])}"
    return Cell(value, _interval_text(key, pooled.intervals.get(key)))


def change_cell(change: Change | None, key: str) -> Cell:
    """A star marks a significant difference."""
    if change is None:
        return NO_FIGURE
    star = "*" if change.significant else ""
    return Cell(figure_text(key, change.difference, "+") + star, _interval_text(key, change.interval))


def _interval_text(key: str, interval: tuple[float, float] | None) -> str:
    return f"[{figure_text(key, interval[0])}, {figure_text(key, interval[1])}]" if interval else ""
