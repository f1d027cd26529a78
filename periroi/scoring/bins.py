"""Sorts scores into bins by a table, which takes a fraction of the time that a search does."""

import numpy as np

_CELLS = 2**15
_UNSURE = -1


class Bins:
    """Bin n holds the scores from `edges[n]` up to the next. The edges rise from minus infinity to infinity."""

    def __init__(self, edges: np.ndarray) -> None:
        self.edges = edges
        self._inner = edges[1:-1]
        self._lowest = self._inner[0]
        with np.errstate(over="ignore"):
            self._scale = min(_CELLS / (self._inner[-1] - self._lowest), np.finfo(edges.dtype).max)

        # The range is cut into even cells. All scores of a cell without an edge lie in one bin.
        cells_of_edges = self._cells_of(self._inner)
        self._table = np.searchsorted(cells_of_edges, np.arange(_CELLS + 3)).astype(np.int16)
        self._table[cells_of_edges] = _UNSURE

    def __len__(self) -> int:
        return len(self.edges) - 1

    def of(self, scores: np.ndarray) -> np.ndarray:
        bins: np.ndarray = self._table.take(self._cells_of(scores))
        unsure = np.flatnonzero(bins == _UNSURE)
        bins[unsure] = np.searchsorted(self._inner, scores[unsure], "right")
        return bins

    def _cells_of(self, scores: np.ndarray) -> np.ndarray:
        """A higher score never gets a lower cell, however the arithmetic rounds."""
        with np.errstate(over="ignore"):
            places = (scores.astype(self.edges.dtype, copy=False) - self._lowest) * self._scale + 1
        return np.asarray(places.clip(0, _CELLS + 2).astype(np.intp))
