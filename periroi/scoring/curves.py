"""Error curves, and the figures read from them.

A pair is accepted when its score is at or above the threshold. Rates lie along the last axis, by
rising threshold, from (FMR 1, FNMR 0) to (FMR 0, FNMR 1).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

FMRS = (0.01, 0.001, 0.0001)
FPIRS = (0.1, 0.01, 0.001)
_LEAST_ERRORS = 10  # An FMR is supported when it stands for at least this many false matches.


class Rates(NamedTuple):
    """A curve without its thresholds: FMR and FNMR, or FPIR and FNIR."""

    false_positive: np.ndarray
    false_negative: np.ndarray

    @property
    def least_false_positive(self) -> float:
        """The lowest rate above 0."""
        return float(self.false_positive[self.false_positive > 0].min(initial=1))


class Curve(NamedTuple):
    thresholds: np.ndarray
    fmr: np.ndarray
    fnmr: np.ndarray

    @property
    def rates(self) -> Rates:
        return Rates(self.fmr, self.fnmr)

    def index_of_fmr(self, fmr: float) -> int:
        """The lowest threshold whose FMR is at most `fmr`."""
        return int(np.argmax(self.fmr <= fmr))

    def index_of_eer(self) -> int:
        """The threshold at which the two rates are closest."""
        return int(np.argmin(abs(self.fmr - self.fnmr)))


def supported_fmrs(impostors: int, fmrs: Sequence[float] = FMRS) -> list[float]:
    return [fmr for fmr in fmrs if impostors * fmr >= _LEAST_ERRORS]


def eer(fmr: np.ndarray, fnmr: np.ndarray) -> np.ndarray:
    """Where the ROC, drawn with straight lines between its points, meets FMR = FNMR."""
    return crossing(fnmr - fmr, fnmr)


def auc(fmr: np.ndarray, fnmr: np.ndarray) -> np.ndarray:
    """The chance that a genuine score beats an impostor score, with ties counted as half."""
    return np.asarray(-np.trapezoid(1 - fnmr, fmr))


def d_prime(genuine: np.ndarray, impostor: np.ndarray) -> np.ndarray:
    """Daugman's decidability, from each kind's (count, sum, sum of squares) along the last axis."""
    genuine_mean, genuine_variance = _mean_and_variance(genuine)
    impostor_mean, impostor_variance = _mean_and_variance(impostor)
    variance = (genuine_variance + impostor_variance) / 2
    return np.asarray(abs(genuine_mean - impostor_mean) / np.sqrt(np.where(variance > 0, variance, np.nan)))


def crossing(rising: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Interpolate `values` at the first place where `rising` reaches zero."""
    after = np.maximum(np.argmax(rising >= 0, axis=-1, keepdims=True), 1)

    def at(array: np.ndarray, place: np.ndarray) -> np.ndarray:
        return np.take_along_axis(array, place, axis=-1)[..., 0]

    below = at(rising, after - 1)
    start = at(values, after - 1)
    return np.asarray(start + (at(values, after) - start) * below / (below - at(rising, after)))


def _mean_and_variance(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count, total, squares = np.moveaxis(moments, -1, 0)
    mean = total / count
    return mean, squares / count - mean**2
