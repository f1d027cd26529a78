"""Figures fit for a paper: one column wide, with text as text."""

import contextlib
import itertools
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import NormalDist
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from periroi.matchers.interface import Epoch
from periroi.scoring.counting import Result

Labelled = Sequence[tuple[str, Result]]

# Okabe and Ito's colours, with dashes, tell lines apart for every reader and in grey.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_DET_TICKS = np.array([0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95])
_deviate = np.vectorize(NormalDist().inv_cdf)


def roc(path: Path, results: Labelled) -> None:
    with _axes(path, "False match rate (%)", "True match rate (%)") as axes:
        least = max(1e-5, 1 / max(result.metrics.impostor for _, result in results))
        for number, (label, result) in enumerate(results):
            fmr, fnmr = _thinned(result)
            _line(axes, number, 100 * fmr.clip(least / 10), 100 * (1 - fnmr), label)
        axes.set(xscale="log", xlim=(100 * min(least, 0.01), 100), ylim=(0, 101))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def det(path: Path, results: Labelled) -> None:
    with _axes(path, "False match rate (%)", "False non-match rate (%)") as axes:
        for number, (label, result) in enumerate(results):
            fmr, fnmr = (_deviate(rates.clip(1e-7, 1 - 1e-7)) for rates in _thinned(result))
            _line(axes, number, fmr, fnmr, f"{label} (EER {result.metrics.eer:.1%})")
        for axis in axes.xaxis, axes.yaxis:
            axis.set_ticks(_deviate(_DET_TICKS), [f"{100 * tick:g}" for tick in _DET_TICKS])
        limits = tuple(_deviate([0.0001, 0.98]))
        axes.set(xlim=limits, ylim=limits)


def cmc(path: Path, results: Labelled) -> None:
    with _axes(path, "Rank", "Identification rate (%)") as axes:
        last = max(2, *(len(result.metrics.cmc) for _, result in results))
        for number, (label, result) in enumerate(results):
            rates = np.pad(result.metrics.cmc, (0, last - len(result.metrics.cmc)), mode="edge")
            _line(axes, number, np.arange(1, last + 1), 100 * rates, label)
        axes.set(xlim=(1, last), ylim=(0, 101))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def histogram(path: Path, label: str, result: Result) -> None:
    with _axes(path, f"Score ({label})", "Share of pairs (%)") as axes:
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
                _line(axes, len(axes.lines), x, y, step[0][0].step, marker=".")
            start += max(map(len, steps))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


@contextlib.contextmanager
def _axes(path: Path, x: str, y: str) -> Iterator[Axes]:
    """Yield axes, then save them as `path` with .png and .pdf added."""
    style: Any = {"font.size": 8, "text.parse_math": False, "text.usetex": False, "pdf.fonttype": 42}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(3.5, 3))
        axes = figure.add_axes((0.15, 0.14, 0.81, 0.83), xlabel=x, ylabel=y)
        axes.grid(alpha=0.3, linewidth=0.5)
        yield axes
        axes.legend(fontsize=7, framealpha=0.8)
        figure.savefig(f"{path}.png", dpi=200)
        figure.savefig(f"{path}.pdf", metadata={"CreationDate": None})


def _line(axes: Axes, number: int, x: np.ndarray, y: np.ndarray, label: str, marker: str = "") -> None:
    if len(label) >= 45:
        label = f"{label[:20]}…{label[-20:]}"
    if label.startswith("_"):  # matplotlib would leave it out of the legend.
        label = " " + label
    axes.plot(
        x, y, color=_COLOURS[number % 7], linestyle=_DASHES[number % 4], linewidth=1.2, marker=marker, label=label
    )


def _thinned(result: Result) -> tuple[np.ndarray, np.ndarray]:
    """Keep the points at which the curve has moved visibly on a logarithmic scale."""
    _, fmr, fnmr = result.curve
    steps = np.floor(100 * (np.log(fnmr + 1e-6) - np.log(fmr + 1e-6) + 2 * (fnmr - fmr)))
    kept = np.unique(steps, return_index=True)[1]
    kept = np.unique(np.r_[kept, kept[1:] - 1, len(fmr) - 1])
    return fmr[kept], fnmr[kept]
