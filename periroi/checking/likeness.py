"""Finds, from the eyes' embeddings, photos that look like somebody else and two ids that look like one person.

Eyes are compared only with eyes of their own side, and a score is the mean over the sides that both have.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from periroi.scoring.scorer import unit

_SCORES_AT_ONCE = 2**23
# Two ids are suspect if their photos are more alike than those of this share of people are to each other.
_LEAST_ALIKE_SHARE = 0.25


class Eyes(NamedTuple):
    """Each eye's embedding, and the numbers from 0 of its side, its photo and its person. A photo has one person."""

    vectors: np.ndarray
    sides: np.ndarray
    photos: np.ndarray
    people: np.ndarray


class Lookalikes(NamedTuple):
    """Each suspect's number, the person whom they look like, and by what margin of cosine. The widest comes first."""

    suspects: np.ndarray
    others: np.ndarray
    margins: np.ndarray


class _Means(NamedTuple):
    """The mean embedding of each photo or person, as (items, sides, dimensions), and how many went into it."""

    vectors: np.ndarray
    counts: np.ndarray


def find_lookalikes(eyes: Eyes) -> tuple[Lookalikes, Lookalikes]:
    """Return the suspect photos, and the suspect people. Each pair of people is given once."""
    photos = _photo_means(eyes)
    owners = np.zeros(len(photos.vectors), int)
    owners[eyes.photos] = eyes.people
    people = _means(photos.vectors, photos.counts, owners)
    return _suspect_photos(photos, owners, people), _doubled_people(people)


def _photo_means(eyes: Eyes) -> _Means:
    """What all eyes of a side share is the camera and the light, so it is taken off."""
    vectors = np.zeros((len(eyes.vectors), eyes.sides.max() + 1, eyes.vectors.shape[1]), np.float32)
    counts = np.zeros(vectors.shape[:2], np.float32)
    for side in np.unique(eyes.sides):
        own = eyes.sides == side
        vectors[own, side] = eyes.vectors[own] - eyes.vectors[own].mean(axis=0)
        counts[own, side] = 1
    means = _means(vectors, counts, eyes.photos)
    return _Means(_units(means.vectors), np.minimum(means.counts, 1))


def _suspect_photos(photos: _Means, owners: np.ndarray, people: _Means) -> Lookalikes:
    """A photo is suspect if another person's template fits it better than that of its own person's other photos."""
    others_of_owner = people.vectors[owners] * people.counts[owners, :, None] - photos.vectors
    is_compared = (photos.counts > 0) & (people.counts[owners] > 1)
    cosines = np.einsum("psd,psd->ps", photos.vectors, _units(others_of_owner))
    own_scores = _ratio((cosines * is_compared).sum(axis=1), is_compared.sum(axis=1), otherwise=np.inf)

    templates = _Means(_units(people.vectors), people.counts)
    others, scores = _best_others(photos, templates, owners)
    return _ranked(others, scores - own_scores)


def _doubled_people(people: _Means) -> Lookalikes:
    """The product of two people's means is the mean cosine of their photos, however many each has."""
    pairs = people.counts * (people.counts - 1)
    own_sums = np.einsum("psd,psd->ps", people.vectors, people.vectors) * people.counts**2 - people.counts
    has_pairs = pairs.sum(axis=1) > 0
    own_scores = own_sums.sum(axis=1)[has_pairs] / pairs.sum(axis=1)[has_pairs]
    least = np.quantile(own_scores, _LEAST_ALIKE_SHARE) if has_pairs.any() else np.inf

    everybody = np.arange(len(people.vectors))
    others, scores = _best_others(people, people, everybody)
    is_repeated = (others[others] == everybody) & (others < everybody)
    return _ranked(others, np.where(is_repeated, -np.inf, scores - least))


def _best_others(probes: _Means, people: _Means, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return for each probe the likest person but its owner, and their score."""
    references = people.vectors.reshape(len(people.vectors), -1).T
    has_sides = np.minimum(people.counts, 1).T
    others = np.zeros(len(owners), int)
    best = np.zeros(len(owners), np.float32)
    step = max(1, _SCORES_AT_ONCE // len(people.vectors))
    for start in range(0, len(owners), step):
        rows = slice(start, start + step)
        sums = probes.vectors[rows].reshape(-1, len(references)) @ references
        scores = _ratio(sums, np.minimum(probes.counts[rows], 1) @ has_sides, otherwise=-np.inf)
        scores[np.arange(len(scores)), owners[rows]] = -np.inf
        others[rows] = scores.argmax(axis=1)
        best[rows] = scores.max(axis=1)
    return others, best


def _ranked(others: np.ndarray, margins: np.ndarray) -> Lookalikes:
    order = np.argsort(-margins, kind="stable")
    order = order[margins[order] > 0]
    return Lookalikes(order, others[order], margins[order])


def _means(vectors: np.ndarray, counts: np.ndarray, groups: np.ndarray) -> _Means:
    """Average each side over a group's items. `counts` is 1 where an item has that side, and else 0."""
    members = csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))))
    sums = (members @ vectors.reshape(len(groups), -1)).reshape(-1, *vectors.shape[1:])
    totals = members @ counts
    return _Means(sums / np.maximum(totals, 1)[..., None], totals)


def _units(vectors: np.ndarray) -> np.ndarray:
    return unit(vectors.reshape(-1, vectors.shape[-1])).reshape(vectors.shape)


def _ratio(sums: np.ndarray, counts: np.ndarray, otherwise: float) -> np.ndarray:
    return np.asarray(np.divide(sums, counts, out=np.full(sums.shape, otherwise, np.float32), where=counts > 0))
