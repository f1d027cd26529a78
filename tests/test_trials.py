"""Tiled scoring against a plain loop over the pairs."""

import itertools
import random

import numpy as np
import polars as pl
import pytest
from hypothesis import given, strategies as st
from test_metrics import exact_eer

from periroi.evaluation.groups import Grouping
from periroi.protocols.closed_world import closed_trials
from periroi.protocols.listed_world import listed_trials
from periroi.protocols.open_world import open_trials
from periroi.scoring.assessment import assess
from periroi.scoring.scorer import Scorer, unit


def invented(seed, shots=range(6)):
    rng = random.Random(seed)
    table = [
        {"subject": f"p{person}", "photo": f"{person}/{shot}", "side": side, "session": "xy"[shot % 2 * (person % 2)]}
        | {"path": f"{person}/{shot}/{side}", "pose": "ab"[shot // 2 % 2], "distance": str(rng.randrange(40))}
        for person in range(7)
        for shot in shots
        for side in (["right", "left"] if shot in (0, 1, 6) else rng.choice([["right"], ["left"], ["right", "left"]]))
    ]
    rng.shuffle(table)
    empty = ("population", "source_hash", "gender", "ethnicity")
    return pl.DataFrame(table).with_columns(pl.lit("").alias(name) for name in empty)


def embedded(rows, seed):
    """Coarse vectors, so that scores tie."""
    rng = np.random.default_rng(seed)
    return unit(
        rng.integers(-1, 2, (7, 4))[[int(s[1:]) for s in rows["subject"]]] + rng.integers(-1, 2, (rows.height, 4))
    )


def groups_of(rows, trials, by):
    return Grouping([(rows, trials)], by).of_repeats[0]


def assert_same(result, pairs):
    genuine, impostor = ([score for score, same in pairs if same == kind] for kind in (True, False))
    assert (result.metrics.genuine, result.metrics.impostor) == (len(genuine), len(impostor))
    assert result.metrics.eer == pytest.approx(exact_eer(genuine, impostor), abs=1e-7)
    for point in result.metrics.at_thresholds.values():
        assert point.fmr == pytest.approx(np.mean(np.array(impostor) >= point.threshold))
        assert point.fnmr == pytest.approx(np.mean(np.array(genuine) < point.threshold))


def scored(rows, trials, seed, **options):
    vectors = embedded(rows, seed)
    matrix = (vectors @ vectors.T * 7.3).round()
    scorer = Scorer(("cosine",), lambda probes, references: {"cosine": matrix[np.ix_(probes, references)]})
    thresholds = {"one_eye": {"cosine": {"eer": 3.0}}}
    return assess(trials, scorer, thresholds=thresholds, **options), matrix, rows.to_dicts()


@given(st.integers(0, 10**6), st.sampled_from([3, 10, 400]))
def test_the_open_world(seed, tile):
    table = invented(seed)
    trials = open_trials(table, seed, tile)
    found, matrix, rows = scored(table, trials, seed, groups=groups_of(table, trials, ["pose"]))
    at = {(row["photo"], row["side"]): number for number, row in enumerate(rows)}

    def compared(i, j):
        a, b = rows[i], rows[j]
        crosses = a["subject"] != b["subject"] or int(a["subject"][1:]) % 2 == 0 or a["session"] != b["session"]
        return i != j and a["side"] == b["side"] and crosses

    pairs = [
        (i, j, rows[i]["subject"] == rows[j]["subject"])
        for i, j in itertools.combinations(at.values(), 2)
        if compared(i, j)
    ]
    one = found.results["one_eye"]["cosine"]
    assert_same(one, [(matrix[i, j], same) for i, j, same in pairs])
    assert_same(
        found.groups["pose", "a"], [(matrix[i, j], s) for i, j, s in pairs if rows[i]["pose"] == rows[j]["pose"] == "a"]
    )
    left = {n: at.get((row["photo"], "left")) for n, row in enumerate(rows) if row["side"] == "right"}
    both = [
        ((matrix[i, j] + matrix[left[i], left[j]]) / 2, s)
        for i, j, s in pairs
        if None not in (left.get(i), left.get(j))
    ]
    assert_same(found.results["both_eyes"]["cosine"], both)
    assert [m.score for m in found.highest_impostor] == sorted(
        (matrix[i, j] for i, j, s in pairs if not s), reverse=True
    )[:12]
    assert [m.score for m in found.lowest_genuine] == sorted(matrix[i, j] for i, j, s in pairs if s)[:12]

    gallery = np.flatnonzero(trials.gallery)
    assert sorted((rows[g]["subject"], rows[g]["side"]) for g in gallery) == sorted(
        {(r["subject"], r["side"]) for r in rows}
    )
    ranks = [
        sum(matrix[probe, g] >= matrix[probe, mate] for g in gallery if rows[g]["side"] == rows[probe]["side"])
        for probe, mate in itertools.product(range(len(rows)), gallery)
        if rows[probe]["subject"] == rows[mate]["subject"] and compared(probe, mate)
    ]
    assert one.metrics.cmc == pytest.approx([np.mean(np.array(ranks) <= k) for k in range(1, max(ranks) + 1)])


@pytest.mark.parametrize("tile", [4, 400])
@pytest.mark.parametrize("classes", ["eye", "person"])
@pytest.mark.parametrize("seed", range(3))
def test_the_closed_world(seed, classes, tile):
    train, test = invented(seed), invented(seed, range(6, 10))
    both_splits = pl.concat([train, test])
    found, matrix, rows = scored(both_splits, closed_trials(both_splits, train.height, classes, tile), seed)
    people, probes = sorted(set(train["subject"])), range(train.height, len(rows))

    def best(probe, subject, side):
        own = (n for n in range(train.height) if rows[n]["subject"] == subject and side in (rows[n]["side"], None))
        return max(matrix[probe, n] for n in own)

    sides = ["right", "left"] if classes == "eye" else [None]
    table = [
        [
            (best(p, who, side), who == rows[p]["subject"] and side in (rows[p]["side"], None))
            for who in people
            for side in sides
        ]
        for p in probes
    ]
    one = found.results["one_eye"]["cosine"]
    assert_same(one, [pair for line in table for pair in line])
    assert one.metrics.rank1 == pytest.approx(np.mean([max(line, key=lambda p: (p[0], not p[1]))[1] for line in table]))
    both = [
        ((best(r, who, sides[0]) + best(k, who, sides[-1])) / 2, who == rows[r]["subject"])
        for r, k in itertools.product(probes, probes)
        if rows[r]["photo"] == rows[k]["photo"] and (rows[r]["side"], rows[k]["side"]) == ("right", "left")
        for who in people
    ]
    assert_same(found.results["both_eyes"]["cosine"], both)


def test_a_closed_worlds_probes_are_grouped_by_what_varies_between_photos():
    train = invented(0).with_columns(pose=pl.lit("a"))
    table = pl.concat([train, invented(0, range(6, 10))])
    trials = closed_trials(table, train.height, "person")
    found, _, rows = scored(table, trials, 0, groups=groups_of(table, trials, ["pose"]))
    probes = sum(row["pose"] == "b" for row in rows)
    assert (found.groups["pose", "b"].metrics.genuine, found.groups["pose", "b"].metrics.impostor) == (
        probes,
        6 * probes,
    )


def test_a_pair_list_and_its_folds():
    rng = random.Random(0)
    pairs = [(n % 2 + 1, n % 7, rng.randrange(3), (n + n // 2 % 2) % 7, rng.randrange(3, 6)) for n in range(80)]
    names = ["fold", "subject_a", "photo_a", "subject_b", "photo_b", "usable"]
    listed = [(str(fold), f"p{a}", f"{a}/{i}", f"p{b}", f"{b}/{j}", True) for fold, a, i, b, j in pairs]
    found, matrix, rows = scored(invented(0), listed_trials(invented(0), pl.DataFrame(listed, names, orient="row")), 0)
    at = {row["path"]: number for number, row in enumerate(rows)}
    folds = {1: [], 2: []}
    for (fold, a, i, b, j), side in itertools.product(pairs, ("right", "left")):
        if f"{a}/{i}/{side}" in at and f"{b}/{j}/{side}" in at:
            folds[fold].append((matrix[at[f"{a}/{i}/{side}"], at[f"{b}/{j}/{side}"]], a == b))
    assert_same(found.results["one_eye"]["cosine"], folds[1] + folds[2])

    def accuracy(fold, threshold):
        return np.mean([(score >= threshold) == same for score, same in folds[fold]])

    thresholds = [
        max(sorted(s for s, same in folds[other] if same), key=lambda t: accuracy(other, t)) for other in (2, 1)
    ]
    assert found.folds["one_eye"]["cosine"] == pytest.approx([accuracy(1, thresholds[0]), accuracy(2, thresholds[1])])


def test_groups_of_numbers_and_of_occlusion():
    rows = invented(0).with_columns(
        hair_occlusion=pl.lit("No"), glasses=pl.col("pose").replace({"a": "Yes", "b": "No"})
    )
    groups = groups_of(rows, open_trials(rows, 0), [])
    bands = [value for column, value in groups if column == "distance"]
    assert len(bands) == 4
    for band in bands:
        low, high = map(int, band.split(" to "))
        assert groups["distance", band].tolist() == [low <= int(value) <= high for value in rows["distance"]]
    assert groups["occlusion", "yes"].tolist() == (rows["pose"] == "a").to_list()
