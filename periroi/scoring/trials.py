"""Which crops are compared with which, as tiles that are scored one at a time."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from periroi.errors import PeriroiError
from periroi.protocols.groups import keys_of, lots
from periroi.protocols.pairs import occasion, open_pairs
from periroi.scoring import Arrays

ONE, BOTH = VIEWS = ("one_eye", "both_eyes")
MAX_GENUINE = 20_000_000
_TILE = 384  # Photographs on a side.

Compare = Callable[[np.ndarray, np.ndarray], Arrays]


class Pairs(NamedTuple):
    """Scored pairs of rows `a` and `b`. In the view of both eyes, a photograph goes by its right eye's row."""

    view: str
    genuine: bool
    a: np.ndarray
    b: np.ndarray
    scores: Arrays
    fold: int = 0


class Tile(NamedTuple):
    """Some comparisons. Only a `near` tile can hold genuine pairs."""

    near: bool
    run: Callable[[Compare], Iterator[Pairs]]


class Trials(NamedTuple):
    """The comparisons among `rows`.

    `gallery` marks the rows that probes are ranked against. `group` numbers rows that stand for one
    another: a closed world's class, which its first training row represents.
    """

    rows: pl.DataFrame
    person: np.ndarray
    gallery: np.ndarray
    group: np.ndarray
    tiles: list[Tile]


def open_trials(rows: pl.DataFrame, seed: int, tile: int = _TILE) -> Trials:
    """Compare every two eyes of one side from different photographs. Genuine pairs cross sessions."""
    keys = keys_of(rows).with_columns(occasion=occasion())
    if (genuine := open_pairs(keys)[0]) > MAX_GENUINE:
        raise PeriroiError(
            f"There are {genuine:,} genuine pairs; the limit is {MAX_GENUINE:,}. Use fewer photos a person."
        )
    photos = _photos(keys)
    person, photograph, when = (_numbered(keys[name]) for name in ("person", "photograph", "occasion"))
    place = np.zeros(len(person) + 1, np.int32)
    place[photos] = np.arange(len(photos))[:, None]

    def kinds(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        valid = (place[a, None] < place[b]) & (photograph[a, None] != photograph[b])
        same = person[a, None] == person[b]
        return valid & same & (when[a, None] != when[b]), valid & ~same

    parts = [photos[start : start + tile] for start in range(0, len(photos), tile)]
    tiles = [
        Tile(
            bool(person[first[-1].max()] >= person[second[0].max()]), functools.partial(_by_side, first, second, kinds)
        )
        for first, second in itertools.combinations_with_replacement(parts, 2)
    ]
    # Each class enrols one photo, by lot, and one with both eyes where there is one.
    order = lots(len(photos), seed) + (photos[:, :2] < 0).any(1)
    first = keys.with_columns(lot=order[place[:-1]]).select(pl.col("lot").rank("ordinal").over("person", "side") == 1)
    return Trials(rows, person, first.to_series().to_numpy(), np.arange(len(person)), tiles)


def closed_trials(train: pl.DataFrame, probes: pl.DataFrame, classes: str) -> Trials:
    """Compare each probe with each class, by its best match among the class's training crops."""
    rows = pl.concat([train, probes], how="diagonal").fill_null("")
    keys = keys_of(rows)
    person, side = _numbered(keys["person"]), keys["side"].to_numpy()
    label = person.astype(np.int64) * 8 + (side if classes == "eye" else 0)
    enrolled = np.argsort(label[: train.height], kind="stable")
    heads = enrolled[np.unique(label[enrolled], return_index=True)[1]]

    def run(photos: np.ndarray, members: np.ndarray, compare: Compare) -> Iterator[Pairs]:
        a, starts = photos[photos >= 0], np.unique(label[members], return_index=True)[1]
        b = members[starts]
        best = {name: np.maximum.reduceat(scores, starts, 1) for name, scores in compare(a, members).items()}
        same = label[a, None] == label[b]
        yield from _flat(ONE, a, b, best, same, ~same)

        at = np.cumsum(photos >= 0).reshape(photos.shape) - 1
        right, left = at[(photos[:, :2] >= 0).all(1), :2].T
        rights = lefts = np.arange(len(b))
        if classes == "eye":
            rights = np.flatnonzero((side[b[:-1]] == 1) & (label[b[1:]] == label[b[:-1]] + 1))
            lefts = rights + 1
        fused = {name: (s[np.ix_(right, rights)] + s[np.ix_(left, lefts)]) / 2 for name, s in best.items()}
        same = same[np.ix_(right, rights)]
        yield from _flat(BOTH, a[right], b[rights], fused, same, ~same)

    photos = _photos(keys.slice(train.height))
    firsts = np.unique(person[enrolled], return_index=True)[1]
    galleries = np.split(enrolled, firsts[np.unique(firsts // _TILE, return_index=True)[1]][1:])
    tiles = [
        Tile(bool(np.isin(person[part.max(1)], person[members]).any()), functools.partial(run, part, members))
        for part in np.split(photos, range(_TILE, len(photos), _TILE))
        for members in galleries
    ]
    group = np.r_[heads[np.searchsorted(label[heads], label[: train.height])], train.height : rows.height]
    return Trials(rows, person, np.isin(np.arange(rows.height), heads), group, tiles)


def listed_trials(rows: pl.DataFrame, listed: pl.DataFrame) -> Trials:
    """Compare the photos of each listed pair, side by side."""
    keys = keys_of(rows)
    photos, person = _photos(keys), _numbered(keys["person"])
    by_name = dict(zip(rows.select("subject", "photo")[photos.max(1)].iter_rows(), photos, strict=True))

    def run(fold: int, pairs: np.ndarray, compare: Compare) -> Iterator[Pairs]:
        present, scores = pairs.min(1) >= 0, {}
        for side in np.flatnonzero(present.any(0)).tolist():
            a, b = pairs[present[:, side], :, side].T
            scores[side] = {name: matrix.diagonal() for name, matrix in compare(a, b).items()}
            yield from _listed(ONE, a, b, scores[side], person[a] == person[b], fold)
        if (both := present[:, 0] & present[:, 1]).any():
            right, left = (both[present[:, side]] for side in (0, 1))
            a, b = pairs[both, :, 0].T
            fused = {name: (scores[0][name][right] + scores[1][name][left]) / 2 for name in scores[0]}
            yield from _listed(BOTH, a, b, fused, person[a] == person[b], fold)

    tiles = []
    for (fold,), part in listed.filter("usable").group_by("fold", maintain_order=True):
        ends = zip(*(part.select(f"subject_{end}", f"photo_{end}").iter_rows() for end in "ab"), strict=True)
        pairs = np.array([(by_name[a], by_name[b]) for a, b in ends])
        tiles += [
            Tile(True, functools.partial(run, int(str(fold)), pairs[n : n + 16])) for n in range(0, len(pairs), 16)
        ]
    return Trials(rows, person, np.zeros(rows.height, bool), np.arange(rows.height), tiles)


def _photos(keys: pl.DataFrame) -> np.ndarray:
    """Return a row for each photo, by person, of the rows of its right, left and sideless eye; -1 where absent."""
    keys = keys.with_columns(copy=pl.int_range(pl.len()).over("photo", "side"))
    place = keys.select(pl.struct("photo", "copy").rank("dense") - 1).to_series().to_numpy()
    photos = np.full((int(place.max(initial=0)) + 1, 3), -1, np.int32)
    photos[place, keys["side"].to_numpy() // 2] = keys["row"].to_numpy()
    return photos


def _numbered(column: pl.Series) -> np.ndarray:
    return np.asarray(column.rank("dense").to_numpy() - 1, np.int32)


def _by_side(
    first: np.ndarray,
    second: np.ndarray,
    kinds: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
    compare: Compare,
) -> Iterator[Pairs]:
    scores = {}
    for side in range(3):
        a, b = (photos[photos[:, side] >= 0, side] for photos in (first, second))
        if len(a) and len(b):
            scores[side] = compare(a, b)
            yield from _flat(ONE, a, b, scores[side], *kinds(a, b))
    whole = [photos[:, :2].min(1) >= 0 for photos in (first, second)]
    if all(map(np.any, whole)):
        right, left = (np.ix_(whole[0][first[:, side] >= 0], whole[1][second[:, side] >= 0]) for side in (0, 1))
        a, b = first[whole[0], 0], second[whole[1], 0]
        yield from _flat(
            BOTH, a, b, {n: (scores[0][n][right] + scores[1][n][left]) / 2 for n in scores[0]}, *kinds(a, b)
        )


def _flat(view: str, a: np.ndarray, b: np.ndarray, scores: Arrays, *masks: np.ndarray) -> Iterator[Pairs]:
    for genuine, mask in zip((True, False), masks, strict=True):
        if mask.any():
            ends = (np.broadcast_to(end, mask.shape)[mask] for end in (a[:, None], b))
            yield Pairs(view, genuine, next(ends), next(ends), {name: matrix[mask] for name, matrix in scores.items()})


def _listed(view: str, a: np.ndarray, b: np.ndarray, scores: Arrays, same: np.ndarray, fold: int) -> Iterator[Pairs]:
    for genuine, mask in (True, same), (False, ~same):
        if mask.any():
            yield Pairs(view, genuine, a[mask], b[mask], {name: values[mask] for name, values in scores.items()}, fold)
