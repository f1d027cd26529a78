"""Scores one sample against photos, and says what a score is held to."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from periroi.errors import PeriroiError
from periroi.matchers.extraction import scorer_of
from periroi.matchers.interface import Features, Matcher
from periroi.protocols.trials import ABSENT, BOTH, LEFT, ONE, RIGHT, TILE, UNKNOWN, Tile, in_parts
from periroi.recognition.inputs import Sample
from periroi.runs.folder import Fit
from periroi.scoring.decisions import Tail


def as_photo(sides: Sequence[str]) -> np.ndarray:
    """Lay one sample's eyes out as trials do."""
    photo = np.full((1, UNKNOWN + 1), ABSENT)
    for row, side in enumerate(sides):
        photo[0, LEFT if side == "left" else RIGHT] = row
    return photo


def search(matcher: Matcher, probe: Sample, references: Features, photos: np.ndarray) -> pl.DataFrame:
    """Score a probe against each of `photos` that shares a side with it: by both eyes where both have them.

    Returns:
        For each of those photos, one of its rows in `references` as `row`, its `view` and its main `score`.
    """
    scorer = scorer_of(matcher, probe.features(matcher), references)
    found: dict[int, tuple[str, float]] = {}
    for part in in_parts(photos, TILE):
        left_of = dict(part[:, [RIGHT, LEFT]].tolist())
        for pairs in Tile(as_photo(probe.sides), part, _every_pair, has_genuine=False).score(scorer.compare):
            for row, score in zip(pairs.references.tolist(), pairs.scores[scorer.main].tolist(), strict=True):
                found[row] = pairs.view, score
                if pairs.view == BOTH:  # It comes last, and takes the place of both single eyes.
                    del found[left_of[row]]
    schema = {"row": pl.Int64, "view": pl.String, "score": pl.Float64}
    return pl.DataFrame([(row, *scored) for row, scored in found.items()], schema, orient="row")


def tails_of(fit: Fit) -> dict[str, Tail]:
    """Where val has no photos of both eyes, one eye's threshold serves. A mean of two scores passes it less often."""
    return {BOTH: fit.impostors[ONE]} | fit.impostors if fit.impostors else {}


def check_rate(fmr: float | None) -> None:
    if fmr is not None and not 0 < fmr < 1:
        raise PeriroiError(f"--fmr is a fraction between 0 and 1, such as 0.001 for 0.1%, not {fmr:g}.")


def unreachable_rate(run: object, fmr: float, least: float | None, scope: str = "") -> PeriroiError:
    shown = f"no rate under {least:.2g}{scope}" if least else "no impostor pairs"
    return PeriroiError(f"The val split of {run} shows {shown}, so --fmr {fmr:g} cannot be met. Fit with a larger val.")


def _every_pair(probes: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Who the probe is, is the question, so no pair is known to be genuine."""
    everything = np.ones((len(probes), len(references)), bool)
    return ~everything, everything
