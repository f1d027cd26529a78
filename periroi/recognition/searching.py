"""Scores one sample against photos."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from periroi.matchers.extraction import scorer_of
from periroi.matchers.interface import Features, Matcher
from periroi.protocols.trials import ABSENT, BOTH, LEFT, RIGHT, TILE, UNKNOWN, Tile, in_parts


def as_photo(sides: Sequence[str]) -> np.ndarray:
    """Lay one sample's eyes out as trials do."""
    photo = np.full((1, UNKNOWN + 1), ABSENT)
    for row, side in enumerate(sides):
        photo[0, LEFT if side == "left" else RIGHT] = row
    return photo


def search(
    matcher: Matcher, probe: Features, sides: Sequence[str], references: Features, photos: np.ndarray
) -> pl.DataFrame:
    """Score a probe, whose eyes are of these `sides`, against each of `photos` that shares a side with it.

    Returns:
        For each of those photos its `view` and main `score`, and in `references` the `row` of the eye that was
        compared. Where both were, that is the right one, and the other is the `left_row`.
    """
    scorer = scorer_of(matcher, probe, references)
    found: dict[int, tuple[int | None, str, float]] = {}
    for part in in_parts(photos, TILE):
        left_of = dict(part[:, [RIGHT, LEFT]].tolist())
        for pairs in Tile(as_photo(sides), part, _every_pair, has_genuine=False).score(scorer.compare):
            for row, score in zip(pairs.references.tolist(), pairs.scores[scorer.main].tolist(), strict=True):
                if pairs.view == BOTH:  # It comes last, and takes the place of both single eyes.
                    found[row] = left_of[row], BOTH, score
                    del found[left_of[row]]
                else:
                    found[row] = None, pairs.view, score
    schema = {"row": pl.Int64, "left_row": pl.Int64, "view": pl.String, "score": pl.Float64}
    return pl.DataFrame([(row, *scored) for row, scored in found.items()], schema, orient="row")


def _every_pair(probes: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Who the probe is, is the question, so no pair is known to be genuine."""
    everything = np.ones((len(probes), len(references)), bool)
    return ~everything, everything
