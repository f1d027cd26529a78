"""Measure how often the 95% intervals hold the true figure, on simulated tests.

Usage: python benchmarks/intervals.py [--people 20 50] [--tests 1000] [--impostors N]

A person is a random vector, and a photo of them is that vector plus noise. People differ in how noisy their
photos are, and so do one person's photos. The true figures come from 200,000 further people.
"""

import argparse
from collections import defaultdict
from typing import NamedTuple

import numpy as np

import periroi
from periroi.scoring.tally import Tally

DIMENSIONS = 24
FIGURES = ("eer", "auc", "d_prime", "rank1", "fnmr@0.01")


class Matcher(NamedTuple):
    """The noise, and the deviation of its logarithm between people and between a person's photos."""

    noise: float
    between_people: float
    between_photos: float


MATCHERS = {
    "fair": Matcher(0.95, 0.2, 0.2),
    "uneven": Matcher(0.9, 0.4, 0.1),
    "good": Matcher(0.55, 0.2, 0.15),
}
# Photos a person. LFW's people with two or more have 2 to 40 here, with a mean near 5.
PHOTOS = {
    "2 each": lambda rng, people: np.full(people, 2),
    "4 each": lambda rng, people: np.full(people, 4),
    "like LFW": lambda rng, people: (2 + 2 * rng.pareto(1.4, people)).clip(max=40).astype(int),
    "skewed": lambda rng, people: (2 + 2 * rng.pareto(1.0, people)).clip(max=100).astype(int),
}


def photographs(rng, matcher, counts):
    """Return unit vectors, and the person of each."""
    person = np.repeat(np.arange(len(counts)), counts)
    noise = matcher.noise * rng.lognormal(0, matcher.between_people, len(counts))[person]
    noise *= rng.lognormal(0, matcher.between_photos, len(person))
    vectors = rng.normal(size=(len(counts), DIMENSIONS))[person]
    vectors += noise[:, None] * rng.normal(size=vectors.shape)
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32), person


def true_figures(rng, matcher, people, population=200_000):
    """Return the figures of the whole population. Rank 1 is that of a gallery of `people`."""
    vectors, _ = photographs(rng, matcher, np.full(population // people * people, 2))
    probes = vectors[::2]
    references = vectors[1::2]
    genuine = (probes * references).sum(axis=1)
    impostor = [(probes * np.roll(references, shift, axis=0)).sum(axis=1) for shift in range(1, 6)]
    galleries = zip(*(part.reshape(-1, people, DIMENSIONS) for part in (probes, references)), strict=True)
    rank1 = np.mean([(some @ gallery.T).argmax(axis=1) == np.arange(people) for some, gallery in galleries])
    return periroi.score_metrics(genuine, impostor).figures() | {"rank1": rank1}


def pairs_of(rng, counts, impostors):
    """Return the two photos of all pairs or, to save time, of all genuine and about `impostors` other pairs."""
    if not impostors:
        return np.triu_indices(counts.sum(), 1)
    person = np.repeat(np.arange(len(counts)), counts)
    drawn = rng.integers(0, len(person), (2, impostors))
    starts = np.cumsum(counts) - counts
    own = {count: np.array(np.triu_indices(count, 1)) for count in set(counts)}
    genuine = [start + own[count] for start, count in zip(starts, counts, strict=True)]
    return np.hstack([*genuine, drawn[:, person[drawn[0]] != person[drawn[1]]]])


def one_test(rng, matcher, counts, impostors):
    vectors, person = photographs(rng, matcher, counts)
    return result_of(vectors, person, pairs_of(rng, counts, impostors)).metrics


def result_of(vectors, person, pairs):
    """Score some pairs. Each person's first photo is their reference in the gallery."""
    counts = np.bincount(person)
    first, second = pairs
    scores = np.einsum("ij,ij->i", vectors[first], vectors[second])
    same = person[first] == person[second]
    tally = Tally(scores[same], scores[~same], person[first[same]], len(counts))
    tally.add(scores[~same], person[first[~same]], person[second[~same]])

    gallery = np.cumsum(counts) - counts
    probes = np.delete(np.arange(len(person)), gallery)
    cosines = vectors[probes] @ vectors[gallery].T
    ranks = (cosines >= np.take_along_axis(cosines, person[probes, None], axis=1)).sum(axis=1)
    return tally.result(ranks=ranks, rank_owners=person[probes])


def coverage(rng, matcher, photos, people, tests, truth, impostors=None):
    """Return, for each figure, the share of the tests whose interval holds the truth."""
    held = defaultdict(list)
    for _ in range(tests):
        found = one_test(rng, matcher, photos(rng, people), impostors)
        for name, (low, high) in found.intervals.items():
            held[name].append(low <= truth[name] <= high)
    return {name: np.mean(outcomes) for name, outcomes in held.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--people", type=int, nargs="+", default=[20, 50])
    parser.add_argument("--tests", type=int, default=1000)
    parser.add_argument("--impostors", type=int, help="Draw this many impostor pairs for a test, instead of all.")
    arguments = parser.parse_args()
    print("people", "matcher", "true EER", "photos", *FIGURES, sep="\t")
    for people in arguments.people:
        for name, matcher in MATCHERS.items():
            rng = np.random.default_rng(people)
            truth = true_figures(rng, matcher, people)
            for shape, photos in PHOTOS.items():
                held = coverage(rng, matcher, photos, people, arguments.tests, truth, arguments.impostors)
                shares = (f"{100 * held.get(figure, np.nan):.1f}" for figure in FIGURES)
                print(people, name, f"{truth['eer']:.1%}", shape, *shares, sep="\t", flush=True)


if __name__ == "__main__":
    main()
