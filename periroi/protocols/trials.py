"""Trials: which probes are compared with which references, and which of those pairs count.

A sample goes by its row's number. A reference is a template of one or more samples, and goes by the
row of its first. Both are laid out by photo, in arrays of (count, 3) whose columns are the right eye,
the left eye and an eye of unknown side, with ABSENT where there is none.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from periroi.protocols.fusion import Combine, SampleFusion, Scores, as_they_are, fuse_eyes, fuse_samples

ONE, BOTH = VIEWS = ("one_eye", "both_eyes")
RIGHT, LEFT, UNKNOWN = COLUMNS = (0, 1, 2)
SAME_SIDE = tuple((side, side) for side in COLUMNS)
ABSENT = -1
TILE = 384  # Photos on a side of a tile.

Compare = Callable[[np.ndarray, np.ndarray], Scores]  # From the rows of probes and of samples, to matrices.
PairRule = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]  # To masks of genuine and impostor pairs.


class Pairs(NamedTuple):
    """Scored pairs of one kind. In the view of both eyes, a photo goes by its right eye's row."""

    view: str
    genuine: bool
    probes: np.ndarray
    references: np.ndarray
    scores: Scores
    fold: int = 0

    def at(self, places: np.ndarray) -> Pairs:
        scores = {name: values.take(places) for name, values in self.scores.items()}
        return self._replace(probes=self.probes.take(places), references=self.references.take(places), scores=scores)


class Templates:
    """The samples of each template. `template` gives for each row the first row of its template."""

    def __init__(self, template: np.ndarray, fusion: SampleFusion) -> None:
        self._fusion = fusion
        self._samples = np.argsort(template, kind="stable")
        self._sizes = np.bincount(template)
        self._starts = self._sizes.cumsum() - self._sizes

    def compare(self, compare: Compare, probes: np.ndarray, references: np.ndarray) -> Scores:
        """Score probes against every sample of some templates, and fuse each template's scores."""
        samples, sizes = self.samples_of(references)
        return fuse_samples(compare(probes, samples), sizes, self._fusion)

    def samples_of(self, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the samples of some templates, one template after another, and how many each has."""
        sizes = self._sizes[references]
        within_template = np.arange(sizes.sum()) - (sizes.cumsum() - sizes).repeat(sizes)
        return self._samples[self._starts[references].repeat(sizes) + within_template], sizes


@dataclass(frozen=True)
class Tile:
    """Some probes against some references, few enough to score at once.

    Attributes:
        probes: Their rows, by photo.
        references: Their rows, likewise.
        rule: Says which pairs are genuine and which impostor. Any other pair does not count.
        has_genuine: False where no pair can be genuine.
        sides: The columns of `probes` and of `references` that meet.
        templates: None where each reference is one sample.
        fold: The part of a pair list that the pairs belong to.
    """

    probes: np.ndarray
    references: np.ndarray
    rule: PairRule
    has_genuine: bool
    sides: Sequence[tuple[int, int]] = SAME_SIDE
    templates: Templates | None = None
    fold: int = 0

    def meetings(self) -> Iterator[tuple[tuple[int, int], np.ndarray, np.ndarray]]:
        """Yield each two sides that meet, with the rows of their probes and of their references."""
        for probe_side, reference_side in self.sides:
            probes = _present(self.probes[:, probe_side])
            references = _present(self.references[:, reference_side])
            if len(probes) and len(references):
                yield (probe_side, reference_side), probes, references

    def score(self, compare: Compare, combine: Combine = as_they_are) -> list[Pairs]:
        """Score each eye against each template, `combine` those scores, and then fuse the eyes where there are both."""
        pairs: list[Pairs] = []
        by_sides = {}
        for sides, probes, references in self.meetings():
            by_sides[sides] = combine(self._compare(compare, probes, references))
            pairs += self._counted(ONE, probes, references, by_sides[sides])

        whole_probes = _has_both(self.probes)
        whole_references = _has_both(self.references)

        def of_whole_photos(side: int) -> Scores:
            rows = whole_probes[self.probes[:, side] != ABSENT]
            columns = whole_references[self.references[:, side] != ABSENT]
            return {name: matrix[np.ix_(rows, columns)] for name, matrix in by_sides[side, side].items()}

        if whole_probes.any() and whole_references.any():
            fused = fuse_eyes(of_whole_photos(RIGHT), of_whole_photos(LEFT))
            pairs += self._counted(
                BOTH, self.probes[whole_probes, RIGHT], self.references[whole_references, RIGHT], fused
            )
        return pairs

    def _compare(self, compare: Compare, probes: np.ndarray, references: np.ndarray) -> Scores:
        return self.templates.compare(compare, probes, references) if self.templates else compare(probes, references)

    def _counted(self, view: str, probes: np.ndarray, references: np.ndarray, scores: Scores) -> Iterator[Pairs]:
        """Yield the genuine and then the impostor pairs of a matrix of scores."""
        for genuine, mask in zip((True, False), self.rule(probes, references), strict=True):
            if mask.any():
                probe_rows = np.broadcast_to(probes[:, None], mask.shape)[mask]
                reference_rows = np.broadcast_to(references, mask.shape)[mask]
                kept = {name: matrix[mask] for name, matrix in scores.items()}
                yield Pairs(view, genuine, probe_rows, reference_rows, kept, self.fold)


@dataclass(frozen=True)
class Trials:
    """All the comparisons among some rows.

    Attributes:
        tiles: The comparisons, each once.
        person: Each row's person, from 0.
        template: For each row, the first row of the template that it is a sample of.
        gallery: Marks the templates that probes are ranked against.
        is_probe: Marks the rows that probe. The others are only enrolled.
        enrolled_classes: In a closed world, the class of each of the first rows, which are train's.
    """

    tiles: list[Tile]
    person: np.ndarray
    template: np.ndarray
    gallery: np.ndarray
    is_probe: np.ndarray
    enrolled_classes: Sequence[str] = ()

    @property
    def has_templates(self) -> bool:
        """Whether some reference has several samples."""
        return bool((self.template != np.arange(len(self.template))).any())

    @property
    def averages_templates(self) -> bool:
        """Whether a template is the mean of its samples. In a closed world, its best sample counts."""
        return self.has_templates and not self.enrolled_classes

    def unscored(self) -> Iterator[Pairs]:
        """Yield the pairs of one eye, without scores."""
        for tile in self.tiles:
            yield from (pairs for pairs in tile.score(lambda probes, references: {}) if pairs.view == ONE)

    @property
    def in_gallery(self) -> np.ndarray:
        """Marks every sample of the gallery's templates."""
        return np.asarray(self.gallery[self.template])


def tiles_between(
    probes: np.ndarray,
    references: np.ndarray,
    rule: PairRule,
    person: np.ndarray,
    length: int,
    sides: Sequence[tuple[int, int]] = SAME_SIDE,
    templates: Templates | None = None,
) -> list[Tile]:
    """Return tiles in which every probe meets every reference."""
    tiles = []
    for some_probes, some_references in itertools.product(in_parts(probes, length), in_parts(references, length)):
        has_genuine = bool(np.isin(person[any_row(some_probes)], person[any_row(some_references)]).any())
        tiles.append(Tile(some_probes, some_references, rule, has_genuine, sides, templates))
    return tiles


def by_photo(keys: pl.DataFrame) -> np.ndarray:
    """Lay rows out by photo, in the order of their people. An eye that is listed twice opens a further photo."""
    keys = keys.with_columns(copy=pl.int_range(pl.len()).over("photo", "side"))
    place = keys.select(pl.struct("photo", "copy").rank("dense") - 1).to_series().to_numpy()
    photos = np.full((int(place.max(initial=0)) + 1, len(COLUMNS)), ABSENT, np.int32)
    photos[place, side_columns(keys)] = keys["row"].to_numpy()
    return photos


def side_columns(keys: pl.DataFrame) -> np.ndarray:
    """Turn the side's bits 1, 2 and 4 into RIGHT, LEFT and UNKNOWN."""
    return (keys["side"] // 2).to_numpy()


def any_row(photos: np.ndarray) -> np.ndarray:
    """Return one row of each photo."""
    return np.asarray(photos.max(axis=1))


def in_parts(photos: np.ndarray, length: int) -> list[np.ndarray]:
    return [photos[start : start + length] for start in range(0, len(photos), length)]


def _present(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows[rows != ABSENT])


def _has_both(photos: np.ndarray) -> np.ndarray:
    return np.asarray((photos[:, RIGHT] != ABSENT) & (photos[:, LEFT] != ABSENT))
