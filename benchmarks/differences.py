"""Measure how often a paired difference is called significant, on simulated tests.

Usage: python benchmarks/differences.py [--people 20 50] [--tests 1000] [--impostors N] [--seed 0]

The people are those of intervals.py. Two methods of equal merit should be told apart in 5% of the tests. The last
column gives the second method 15% more noise, and shows how often that is found by the EER.
"""

import argparse
from collections import defaultdict

import numpy as np
from intervals import DIMENSIONS, MATCHERS, PHOTOS, pairs_of, result_of

from periroi.scoring.intervals import difference_of

FIGURES = ("eer", "auc", "rank1", "fnmr@0.01")
# The correlation between what two methods see, and between whom they find hard.
KINSHIPS = {"unrelated": 0.0, "akin": 0.9}


def two_methods(rng, matcher, counts, kinship, handicap=1.0):
    """Return each method's unit vectors, and the person of each row."""
    person = np.repeat(np.arange(len(counts)), counts)

    def related(*shape):
        return np.sqrt(kinship) * rng.normal(size=shape) + np.sqrt(1 - kinship) * rng.normal(size=(2, *shape))

    hardness = matcher.between_people * related(len(counts))[:, person] + matcher.between_photos * related(len(person))
    noise = matcher.noise * np.exp(hardness) * np.array([[1], [handicap]])
    vectors = related(len(counts), DIMENSIONS)[:, person] + noise[..., None] * related(len(person), DIMENSIONS)
    return (vectors / np.linalg.norm(vectors, axis=2, keepdims=True)).astype(np.float32), person


def alarms(rng, matcher, photos, people, kinship, tests, impostors=None, handicap=1.0):
    """Return, for each figure, the share of the tests whose interval leaves out 0."""
    raised = defaultdict(list)
    for _ in range(tests):
        counts = photos(rng, people)
        methods, person = two_methods(rng, matcher, counts, kinship, handicap)
        pairs = pairs_of(rng, counts, impostors)
        one, other = (result_of(vectors, person, pairs).estimates for vectors in methods)
        for name in filter(one.__contains__, FIGURES):
            low, high = difference_of(one[name], other[name])[1]
            raised[name].append(not low <= 0 <= high)
    return {name: np.mean(outcomes) for name, outcomes in raised.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--people", type=int, nargs="+", default=[20, 50])
    parser.add_argument("--tests", type=int, default=1000)
    parser.add_argument("--impostors", type=int, help="Draw this many impostor pairs for a test, instead of all.")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print("people", "matcher", "photos", "methods", *FIGURES, "found", sep="\t")
    for people in arguments.people:
        rng = np.random.default_rng([arguments.seed, people])
        for name, shape in ("fair", "2 each"), ("fair", "4 each"), ("uneven", "like LFW"), ("good", "skewed"):
            for relation, kinship in KINSHIPS.items():
                setting = rng, MATCHERS[name], PHOTOS[shape], people, kinship
                false = alarms(*setting, arguments.tests, arguments.impostors)
                true = alarms(*setting, arguments.tests // 4, arguments.impostors, handicap=1.15)
                shares = (f"{100 * share:.1f}" for share in (*(false.get(key, np.nan) for key in FIGURES), true["eer"]))
                print(people, name, shape, relation, *shares, sep="\t", flush=True)


if __name__ == "__main__":
    main()
