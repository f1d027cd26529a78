"""Figures fit for a paper: one column wide, with text as text."""

import contextlib
import itertools
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from scipy.special import ndtri

from periroi.matchers.interface import Epoch
from periroi.scoring.curves import Rates
from periroi.scoring.tally import Result

Curves = Mapping[str, Rates]  # By their labels.

# Okabe and Ito's colours, with dashes, tell lines apart for every reader and in grey.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")
# STIX suits a paper set in Times. A PDF also takes it in half the time that matplotlib's usual font needs.
_STYLE: Any = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 9,
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "text.usetex": False,
}
_WIDTH = 3.5  # Inches, like the next three.
_PLOT_HEIGHT = 2.35
_AXIS_HEIGHT = 0.45
_LINE_HEIGHT = 0.15
_LEGEND_LETTERS = 58  # They fit on a line of the legend.
_DET_TICKS = np.array([0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95])


def roc(path: Path, curves: Curves, title: str = "") -> None:
    with _axes(path, "False match rate (%)", "True match rate (%)", title) as axes:
        _against_log_rate(axes, {label: Rates(fmr, 1 - fnmr) for label, (fmr, fnmr) in _thinned(curves).items()})


def open_set(path: Path, curves: Curves) -> None:
    with _axes(path, "False positive identification rate (%)", "False negative identification rate (%)") as axes:
        _against_log_rate(axes, _thinned(curves))


def det(path: Path, curves: Curves) -> None:
    with _axes(path, "False match rate (%)", "False non-match rate (%)") as axes:
        for label, curve in _thinned(curves).items():
            fmr, fnmr = (ndtri(rates.astype(float).clip(1e-7, 1 - 1e-7)) for rates in curve)
            _line(axes, fmr, fnmr, label)
        for axis in axes.xaxis, axes.yaxis:
            axis.set_ticks(ndtri(_DET_TICKS), [f"{100 * tick:g}" for tick in _DET_TICKS])
        limits = tuple(ndtri([0.0001, 0.98]))
        axes.set(xlim=limits, ylim=limits)


def cmc(path: Path, curves: Mapping[str, np.ndarray]) -> None:
    with _axes(path, "Rank", "Identification rate (%)") as axes:
        last = max(map(len, curves.values()))
        for label, rates in curves.items():
            _line(axes, np.arange(1, last + 1), 100 * np.pad(rates, (0, last - len(rates)), mode="edge"), label)
        axes.set(xlim=(1, last), ylim=(0, 101))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def discard(path: Path, column: str, shares: np.ndarray, curves: Mapping[str, np.ndarray]) -> None:
    with _axes(path, f"Pairs dropped by {_shortened(column, 30)} (%)", "False non-match rate (%)") as axes:
        for label, fnmr in curves.items():
            _line(axes, 100 * shares, 100 * fnmr, label)
        axes.set_xlim(0, 100 * shares[-1])
        axes.set_ylim(bottom=0)


def matrix(path: Path, title: str, column: str, values: Sequence[str], rates: np.ndarray, highest: float) -> None:
    """Shade each of a column's `values` against each, from white at 0 to dark at the `highest` rate."""
    with _axes(path, _shortened(column), _shortened(column), title) as axes:
        axes.grid(False)
        axes.pcolormesh(rates, cmap="Blues", vmin=0, vmax=highest or 1)
        for (row, place), rate in np.ndenumerate(rates):
            text = "-" if np.isnan(rate) else f"{100 * rate:.1f}"
            colour = "white" if rate > 0.6 * highest else "black"
            axes.text(
                place + 0.5, row + 0.5, text, ha="center", va="center", color=colour, size=min(8, 64 / len(values))
            )
        middles = np.arange(len(values)) + 0.5
        labels = [_shortened(value, 60 // len(values)) for value in values]
        axes.set_xticks(middles, labels, size=7)
        axes.set_yticks(middles, labels, size=7, rotation=90, va="center")
        axes.invert_yaxis()


def histogram(path: Path, label: str, result: Result) -> None:
    with _axes(path, f"Score ({_shortened(label)})", "Share of pairs (%)") as axes:
        thresholds, fmr, fnmr = (values[1:-1] for values in result.curve)
        # Leave out the far tails, which would squeeze the rest.
        low = thresholds[np.argmax(1 - fmr + fnmr > 0.0005)]
        high = thresholds[np.argmax(1 - fnmr + fmr < 0.0005) or -1]
        edges = np.linspace(float(thresholds[0] if low == high else low) - 1e-6, float(high) + 1e-6, 41)
        for colour, name, below in (_COLOURS[4], "impostor", 1 - fmr), (_COLOURS[0], "genuine", fnmr):
            axes.stairs(
                100 * np.diff(np.interp(edges, thresholds, below)),
                edges,
                fill=True,
                alpha=0.55,
                color=colour,
                label=name,
            )
        if point := result.metrics.at_thresholds.get("eer"):
            axes.axvline(point.threshold, color="black", linestyle="--", linewidth=0.8, label="val's EER threshold")


def training(path: Path, points: Sequence[tuple[Epoch, float]], label: str) -> None:
    """Plot one figure of each epoch. Steps follow one another, and rival steps start side by side."""
    with _axes(path, "Epoch", label) as axes:
        start = 0
        for _, rivals in itertools.groupby(points, lambda point: point[0].kind):
            steps = [[*step] for _, step in itertools.groupby(rivals, lambda point: point[0].step)]
            for step in steps:
                x, y = np.array([(start + epoch.number, value) for epoch, value in step]).T
                _line(axes, x, y, step[0][0].step, marker=".")
            start += max(map(len, steps))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


@contextlib.contextmanager
def _axes(path: Path, x: str, y: str, title: str = "") -> Iterator[Axes]:
    """Yield axes, then save them as `path` with .png and .pdf added."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure()
        axes = figure.add_axes((0, 0, 1, 1), xlabel=x, ylabel=y)
        axes.set_title(_shortened(title), size=9, y=1)
        axes.grid(alpha=0.3, linewidth=0.5)
        yield axes
        _lay_out(figure, axes)
        figure.savefig(f"{path}.png", dpi=200)
        figure.savefig(f"{path}.pdf", metadata={"CreationDate": None})


def _lay_out(figure: Figure, axes: Axes) -> None:
    """Put the legend below the axes, where it covers no data, and make the figure as much taller."""
    labels = axes.get_legend_handles_labels()[1]
    legend_height = 0.0
    if labels:
        columns = max(1, _LEGEND_LETTERS // (max(map(len, labels)) + 8))
        legend_height = 0.1 + _LINE_HEIGHT * math.ceil(len(labels) / columns)
        figure.legend(loc="lower center", ncols=columns, fontsize=8, frameon=False, labelspacing=0.3, borderaxespad=0.2)
    height = legend_height + _AXIS_HEIGHT + _PLOT_HEIGHT + (0.25 if axes.get_title() else 0.08)
    figure.set_size_inches(_WIDTH, height)
    axes.set_position((0.15, (legend_height + _AXIS_HEIGHT) / height, 0.81, _PLOT_HEIGHT / height))


def _against_log_rate(axes: Axes, curves: Curves) -> None:
    least = max(1e-5, min(curve.least_false_positive for curve in curves.values()))
    for label, (x, y) in curves.items():
        _line(axes, 100 * x.clip(least / 10), 100 * y, label)
    axes.set(xscale="log", xlim=(100 * min(least, 0.01), 100), ylim=(0, 101))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.minorticks_off()


def _line(axes: Axes, x: np.ndarray, y: np.ndarray, label: str, marker: str = "") -> None:
    number = len(axes.lines)
    label = _shortened(label)
    if label.startswith("_"):  # matplotlib would leave it out of the legend.
        label = " " + label
    axes.plot(
        x, y, color=_COLOURS[number % 7], linestyle=_DASHES[number % 4], linewidth=1.2, marker=marker, label=label
    )


def _shortened(text: str, most: int = 44) -> str:
    half = (most - 1) // 2
    return text if len(text) <= most else f"{text[:half]}…{text[-half:]}"


def _thinned(curves: Curves) -> Curves:
    """Keep the points at which each curve has moved visibly on a logarithmic scale."""
    thinned = {}
    for label, (fmr, fnmr) in curves.items():
        steps = np.floor(100 * (np.log(fnmr + 1e-6) - np.log(fmr + 1e-6) + 2 * (fnmr - fmr)))
        kept = np.unique(steps, return_index=True)[1]
        kept = np.unique(np.r_[kept, kept[1:] - 1, len(fmr) - 1])
        thinned[label] = Rates(fmr[kept], fnmr[kept])
    return thinned
