"""Errors by group and by quality, and paired differences, against hand computations."""

import itertools

import differences as simulation
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from intervals import MATCHERS, PHOTOS
from scipy import stats
from sklearn.metrics import roc_auc_score
from test_trials import groups_of, invented, scored

from periroi.evaluation.pooling import mean_curve
from periroi.protocols.open_world import open_trials
from periroi.scoring.curves import Rates
from periroi.scoring.differentials import GroupPairs, gini, worst_over_mean
from periroi.scoring.discards import discard_curve
from periroi.scoring.errors import Ends, ErrorFinder, Errors
from periroi.scoring.intervals import difference_of, intervals_of, mean_of
from periroi.scoring.jackknife import rate_estimate


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([0.001, 0.05, 0.3]))
def test_group_rates_share_the_lowest_threshold_with_the_stated_fmr(seed, fmr):
    table = invented(seed)
    trials = open_trials(table, seed, tile=7)
    counted = GroupPairs(trials, groups_of(table, trials, ["pose"]))
    finder = ErrorFinder("cosine", int(fmr * counted.impostors))
    _, matrix, rows = scored(table, trials, seed, watch=finder.add)
    errors = finder.errors()
    rates = counted.rates(errors)

    pairs = [
        (p, r, pairs.genuine)
        for pairs in trials.unscored()
        for p, r in zip(pairs.probes, pairs.references, strict=True)
    ]
    impostor = np.array([matrix[p, r] for p, r, same in pairs if not same])
    assert len(impostor) == counted.impostors
    assert (
        np.mean(impostor >= errors.threshold)
        <= fmr
        < np.mean(impostor >= np.nextafter(np.float32(errors.threshold), -np.inf))
    )
    for poses in itertools.product("ab", repeat=2):
        inside = [
            (matrix[p, r], same) for p, r, same in pairs if sorted(poses) == sorted([rows[p]["pose"], rows[r]["pose"]])
        ]
        expected = np.mean([score >= errors.threshold for score, same in inside if not same])
        assert rates.between["pose", *poses] == pytest.approx(expected)
        if poses[0] == poses[1]:
            within = rates.within["pose", poses[0]]
            assert within["fmr"].value == pytest.approx(expected)
            assert within["fnmr"].value == pytest.approx(np.mean([s < errors.threshold for s, same in inside if same]))


def test_the_differential_measures_by_hand():
    assert worst_over_mean([0.01, 0.04]) == pytest.approx(2)
    assert worst_over_mean([0.001, 0.01, 0.1]) == pytest.approx(10)
    assert gini([0.01, 0.03]) == pytest.approx(0.5)
    assert (gini([0.2, 0.2, 0.2]), gini([0, 0, 0.3])) == pytest.approx((0, 1))
    assert (worst_over_mean([0, 0.1]), worst_over_mean([0.1]), gini([0, 0])) == (None, None, None)


def test_error_against_discard_by_hand():
    # Each of ten pairs joins a row to the best one. The first, the third and the last are errors.
    quality = np.array([0, 1, 2, 2, 4, 5, 6, 7, 8, 9, 99])
    genuine = Ends(np.arange(10), np.full(10, 10))
    errors = Errors(0.5, genuine, genuine, np.isin(np.arange(10), [0, 2, 9]))
    assert discard_curve(errors, quality)[::10] == pytest.approx([3 / 10, 2 / 9, 2 / 8, 1.5 / 7, 1 / 6, 1 / 5])


def test_a_paired_interval_agrees_with_leaving_each_person_out_of_both():
    rng = np.random.default_rng(0)
    counts = np.full(60, 4)
    methods, person = simulation.two_methods(rng, MATCHERS["fair"], counts, kinship=0.8, handicap=1.2)
    a, b = np.triu_indices(len(person), 1)
    scores = [(vectors[a] * vectors[b]).sum(axis=1) for vectors in methods]

    def gap(kept):
        return np.subtract(*(roc_auc_score((person[a] == person[b])[kept], own[kept]) for own in scores))

    shifts = np.array([gap((person[a] != p) & (person[b] != p)) for p in range(60)]) - gap(a >= 0)
    one, other = (simulation.result_of(vectors, person, (a, b)).estimates["auc"] for vectors in methods)
    difference, (low, high) = difference_of(one, other)
    assert difference == pytest.approx(gap(a >= 0))
    assert (high - low) / 2 == pytest.approx(2.03 * np.sqrt(shifts @ shifts), rel=0.08)
    unpaired = np.hypot(np.linalg.norm(one.shifts), np.linalg.norm(other.shifts))
    assert low > 0 and high - low < 2 * 1.96 * unpaired
    assert difference_of(one, one)[1][0] < 0 < difference_of(one, one)[1][1] < 0.001


def test_equal_methods_are_seldom_told_apart_and_unequal_ones_are():
    setting = np.random.default_rng(0), MATCHERS["fair"], PHOTOS["4 each"], 25, 0.9
    assert simulation.alarms(*setting, tests=100)["eer"] <= 0.08
    assert simulation.alarms(*setting, tests=20, handicap=1.5)["eer"] >= 0.8


def test_the_mean_over_folds_has_the_interval_of_all_their_people():
    rng = np.random.default_rng(0)
    errors = rng.binomial(50, rng.beta(4, 12, 200))
    folds = [rate_estimate(errors * own, 50 * own, ends=1) for own in np.arange(200) % 5 == np.arange(5)[:, None]]
    expected = stats.t.interval(0.95, 199, errors.mean() / 50, stats.sem(errors / 50))
    assert intervals_of({"rate": mean_of(folds)})["rate"] == pytest.approx(expected, abs=0.002)
    # The same people, tested again, show nothing new.
    assert intervals_of({"rate": mean_of([folds[0]] * 5)})["rate"] == pytest.approx(
        intervals_of({"rate": folds[0]})["rate"]
    )


def test_the_mean_curve_takes_each_curves_best_point_within_a_rate():
    perfect = Rates(np.array([1, 0.5, 0, 0]), np.array([0, 0, 0, 1]))
    poor = Rates(np.array([1, 0.25, 0.25, 0, 0]), np.array([0, 0, 0.4, 0.4, 1]))
    false_positive, false_negative = mean_curve([perfect, poor])
    assert false_negative[:-1] == pytest.approx(np.where(false_positive[:-1] >= 0.25, 0, 0.2))
