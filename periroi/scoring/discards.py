"""Error against discard: whether a quality figure foretells false non-matches."""

import numpy as np

from periroi.scoring.errors import Errors

SHARES = np.arange(51) / 100  # Of the genuine pairs, dropped.


def discard_curve(errors: Errors, quality: np.ndarray) -> np.ndarray:
    """Return the FNMR of the pairs that stay, as each of SHARES is dropped from the lowest quality up.

    A pair has the `quality` of its worse row. Of pairs that tie, the same part of the errors goes as of the pairs.
    """
    of_pairs = np.minimum(quality[errors.genuine.probes], quality[errors.genuine.references])
    _, level, pairs = np.unique(of_pairs, return_inverse=True, return_counts=True)
    pairs_up_to = np.r_[0, pairs.cumsum()]
    errors_up_to = np.r_[0, np.bincount(level, errors.rejected).cumsum()]
    dropped = SHARES * len(of_pairs)
    errors_left = errors_up_to[-1] - np.interp(dropped, pairs_up_to, errors_up_to)
    return np.asarray(errors_left / (len(of_pairs) - dropped))
