"""Cross-condition tests, templates, open-set searches and folds, against plain loops."""

import itertools
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import cli, contents, invent, rows, splits, values, write_rows
from hypothesis import given, settings, strategies as st
from test_trials import assert_same, embedded, invented, scored

import periroi
from periroi import PeriroiError
from periroi.data.keys import keys_of
from periroi.protocols.cross_world import CrossWorld, MatrixWorld
from periroi.protocols.open_world import open_trials
from periroi.protocols.settings import Conditions
from periroi.scoring.assessment import assess
from periroi.scoring.scorer import Scorer, cosine_scorer, template_means


def cross_pairs(table, enrols, probes):
    """Each (probe, reference) once. Genuine pairs cross sessions where the person's chosen rows have several."""
    chosen = [n for n, row in enumerate(table) if enrols(row) or probes(row)]
    sessions = {
        row["subject"]: {table[n]["session"] for n in chosen if table[n]["subject"] == row["subject"]} for row in table
    }
    pairs = {}
    for p, r in itertools.permutations(chosen, 2):
        a, b = table[p], table[r]
        same = a["subject"] == b["subject"]
        too_close = same and len(sessions[a["subject"]]) > 1 and a["session"] == b["session"]
        if probes(a) and enrols(b) and a["side"] == b["side"] and not too_close:
            pairs.setdefault(frozenset((p, r)), (p, r, same))
    return list(pairs.values())


@settings(max_examples=15)
@given(
    st.integers(0, 10**6),
    st.sampled_from(
        [
            (Conditions(("pose=a",), ("pose=b",)), lambda r: r["pose"] == "a", lambda r: r["pose"] == "b"),
            (Conditions(enrol=("pose=b",)), lambda r: r["pose"] == "b", lambda r: r["pose"] != "b"),
            (
                Conditions(("distance<25",), ("distance>=10", "distance<35")),
                lambda r: int(r["distance"]) < 25,
                lambda r: 10 <= int(r["distance"]) < 35,
            ),
        ]
    ),
)
def test_every_pair_joins_the_two_conditions(seed, case):
    conditions, enrols, probes = case
    world = CrossWorld("eye", conditions)
    everything = invented(seed)
    table, trials = world.trials({"test": everything}, "test", seed)
    found, matrix, table = scored(table, trials, seed)
    pairs = cross_pairs(table, enrols, probes)
    one = found.results["one_eye"]["cosine"]
    assert len(table) == sum(enrols(row) or probes(row) for row in everything.to_dicts())
    assert_same(one, [(matrix[p, r], same) for p, r, same in pairs])
    assert world.count_open_pairs(everything, keys_of(everything), seed) == (one.metrics.genuine, one.metrics.impostor)

    gallery = np.flatnonzero(trials.gallery)
    assert all(enrols(table[g]) for g in gallery)
    mated = {frozenset((p, r)) for p, r, same in pairs if same}
    ranks = [
        sum(matrix[p, g] >= matrix[p, mate] for g in gallery if table[g]["side"] == table[p]["side"])
        for p, mate in itertools.product(range(len(table)), gallery)
        if probes(table[p]) and frozenset((p, mate)) in mated
    ]
    assert one.metrics.rank1 == pytest.approx(np.mean(np.array(ranks) == 1))


def test_a_matrix_cell_is_that_cross_condition_test():
    table = invented(3)
    matrix = MatrixWorld("eye", "pose").matrix(table, 3)
    assert list(matrix.cells) == [("a", "a"), ("a", "b"), ("b", "b")]
    for (one, other), trials in matrix.cells.items():
        found, scores, listed = scored(table, trials, 3)
        pairs = cross_pairs(listed, lambda r, one=one: r["pose"] == one, lambda r, other=other: r["pose"] == other)
        assert_same(found.results["one_eye"]["cosine"], [(scores[p, r], same) for p, r, same in pairs])


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(1, 4), st.sampled_from([(), ("pose=a",)]))
def test_a_template_is_the_unit_mean_of_photographs_that_never_probe(seed, photos, enrol):
    world = CrossWorld("eye", Conditions(enrol, templates=photos))
    everything = invented(seed)
    table, trials = world.trials({"test": everything}, "test", seed)
    vectors = np.random.default_rng(seed).normal(size=(table.height, 8)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    enrolled = table.with_row_index().filter(~trials.is_probe)
    probing = table.with_row_index().filter(trials.is_probe)

    for (subject,), own in enrolled.group_by("subject"):
        assert 1 <= own["photo"].n_unique() <= photos
        theirs = probing.filter(subject=subject)
        assert theirs.height and set(theirs["photo"]).isdisjoint(own["photo"])
        if int(subject[1:]) % 2:  # These have two sessions.
            assert set(theirs["session"]).isdisjoint(own["session"])
        else:
            assert own["photo"].n_unique() == photos

    by_embedding, by_score = [], []
    for probe, ((subject, side), own) in itertools.product(probing.to_dicts(), enrolled.group_by("subject", "side")):
        if side == probe["side"]:
            mean = vectors[own["index"]].mean(axis=0)
            by_embedding.append((vectors[probe["index"]] @ mean / np.linalg.norm(mean), subject == probe["subject"]))
            by_score.append((vectors[probe["index"]] @ mean, subject == probe["subject"]))
    with_means = cosine_scorer(vectors, template_means(vectors, trials.template))
    for scorer, pairs in (with_means, by_embedding), (cosine_scorer(vectors), by_score):
        result = assess(trials, scorer).results["one_eye"]["cosine"]
        assert_same(result, pairs)
    counts = world.count_open_pairs(everything, keys_of(everything), seed)
    assert counts == (result.metrics.genuine, result.metrics.impostor)


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_open_set_rates_are_those_of_searches_with_and_without_the_mate(seed):
    table = invented(seed, range(16)).with_columns(session=pl.lit(""))
    trials = open_trials(table, seed, tile=20)
    vectors = embedded(table, seed)
    matrix = (vectors @ vectors.T * 7.3).round() + np.float32(0)
    scorer = Scorer(("s",), lambda probes, references: {"s": matrix[np.ix_(probes, references)]})
    result = assess(trials, scorer).results["one_eye"]["s"]

    listed = table.to_dicts()
    mates, rivals = [], []
    for probe in np.flatnonzero(~trials.gallery):
        met = [g for g in np.flatnonzero(trials.gallery) if listed[g]["side"] == listed[probe]["side"]]
        mates += [matrix[probe, g] for g in met if listed[g]["subject"] == listed[probe]["subject"]]
        rivals.append(max(matrix[probe, g] for g in met if listed[g]["subject"] != listed[probe]["subject"]))
    mates, rivals = np.array(mates), np.array(rivals)
    for threshold, fpir, fnir in zip(*result.open_set, strict=True):
        assert fpir == pytest.approx(np.mean(rivals >= threshold))
        assert fnir == pytest.approx(np.mean((mates <= rivals) | (mates < threshold)))
    cut = np.sort(rivals)[-int(0.1 * len(rivals)) - 1]
    assert result.metrics.fnir == {"0.1": pytest.approx(np.mean((mates <= rivals) | (mates <= cut)))}
    low, high = result.metrics.intervals["fnir@0.1"]
    assert low <= result.metrics.fnir["0.1"] <= high


def test_conditions_keep_the_open_split_and_all_of_train():
    invent("a")
    plain = periroi.protocol("a")
    crossed = periroi.protocol("a", enrol="Distance = 4", probe="distance=7", out="far")
    assert splits(crossed.folder) == splits(plain.folder)
    assert (crossed.splits["test"].genuine, crossed.splits["test"].impostor) == (4 * 2, 4 * 3 * 2)
    assert crossed.pair_rule.startswith("probes with distance=7 against references with distance=4")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"enrol": "camera=a"}, "names no column"),
        ({"enrol": "distance=99"}, "No row has distance=99"),
        ({"enrol": "side=left", "probe": "side=right"}, "the same eye in a photograph to enrol"),
        ({"enrol": "distance=4", "world": "closed"}, "Leave out --world closed"),
        ({"matrix": "photo"}, "2 to 12 values"),
        ({"matrix": "distance", "templates": 2}, "tests every condition"),
        ({"templates": 0}, "1 or more"),
        ({"folds": 1}, "2 to 100"),
        ({"folds": 11}, "cannot fill 11 folds"),
        ({"folds": 2, "repeats": 2}, "not both"),
        ({"folds": 2, "world": "closed"}, "pass --repeats"),
    ],
)
def test_a_test_that_makes_no_sense_is_refused(options, message):
    invent("a")
    with pytest.raises(PeriroiError, match=message):
        periroi.protocol("a", **options)
    assert [*contents("manifests/a")] == ["manifest.csv"]


def test_folds_test_everybody_once_and_keep_them_when_people_join():
    invent("a", people=22)
    assert "first of 5 folds" in cli("protocol", "a", "--folds", 5).stdout

    def folds():
        return [splits(f"manifests/a/open/repeat-{number}") for number in range(1, 6)]

    before = folds()
    assert Counter(person for fold in before for person in values(fold["test"])) == Counter(
        f"{n:03}" for n in range(22)
    )
    for fold in before:
        people = [values(part) for part in fold.values()]
        assert sum(map(len, people)) == len(set.union(*people)) == 22
        assert len(people[2]) in (4, 5) and values(fold["test"], "gender") == {"male", "female"}

    invent("a", people=30)
    periroi.protocol("a", folds=5)
    for old, new in zip(before, folds(), strict=True):
        assert len(values(new["test"])) == 6
        assert all(values(old[split]) <= values(new[split]) for split in old)


def elsewhere(table, **changes):
    """The same photos as another holder has them: below another folder, in another order, without sessions."""
    return [
        row
        | {"population": "theirs", "session": "", "source": f"top/{row['source']}", "photo": f"top/{row['photo']}"}
        | changes
        for row in table[::-1]
    ]


def eyes_of(folder):
    found = {path.relative_to(folder): rows(path) for path in Path(folder).rglob("*.csv")}
    return {
        name: {(r["path"].lstrip("./"), r["subject"], r["session"]) for r in table} for name, table in found.items()
    }


@pytest.mark.parametrize(
    "options",
    [{"folds": 3, "seed": 4}, {"world": "closed", "classes": "person"}, {"enrol": "distance<6", "templates": 2}],
)
def test_a_shared_protocol_is_rebuilt_exactly_under_any_folder(options):
    table = invent("a")
    ours = periroi.protocol("a", exclude="003", share="splits.csv", **options)
    assert not {"gender", "fingerprint", "path"} & rows("splits.csv")[0].keys()
    write_rows("manifests/b/manifest.csv", elsewhere(table, distance=""))
    theirs = periroi.protocol("b", from_="splits.csv")
    assert (theirs.rebuilt.exact, theirs.splits, theirs.pair_rule) == (True, ours.splits, ours.pair_rule)
    assert eyes_of(theirs.folder) == eyes_of(ours.folder)


def test_a_rebuilt_protocol_names_what_is_lacking_or_differs():
    table = invent("a")
    periroi.protocol("a", split="50/20/30")
    before = contents("manifests/a")
    periroi.protocol("a", share="splits.csv")
    periroi.protocol("a/open", share="again.csv")
    assert (contents("manifests/a"), rows("again.csv")) == (before, rows("splits.csv"))

    # A spreadsheet drops the ids' zeros, and sorts the rows.
    write_rows("splits.csv", [row | {"subject": str(int(row["subject"]))} for row in rows("splits.csv")[::-1]])
    held = [row | {"source_hash": "other"} if row["source"] == "top/005/1.jpg" else row for row in elsewhere(table)]
    write_rows("manifests/b/manifest.csv", [row for row in held if row["source"] != "top/007/2.jpg"])
    rebuilt = periroi.protocol("b", from_="splits.csv").rebuilt
    assert (rebuilt.exact, rebuilt.by_name, sorted(rebuilt.lacking)) == (
        False,
        2,
        ["007/2.jpg left", "007/2.jpg right"],
    )
    assert set(periroi.read_manifest("b/open/test.csv")["subject"]) == values(splits("manifests/a/open")["test"])
    assert "You lack 2 of its 200 eyes" in cli("protocol", "b", "--from", "splits.csv").stdout


def test_a_shared_file_that_cannot_serve_is_refused():
    table = invent("a")
    periroi.protocol("a", share="splits.csv")
    shared = rows("splits.csv")
    invent("b", first=50)
    with pytest.raises(PeriroiError, match=r"No photo of splits\.csv"):
        periroi.protocol("b", from_="splits.csv")
    with pytest.raises(PeriroiError, match="leave out the others"):
        periroi.protocol("a", from_="splits.csv", seed=3)
    with pytest.raises(PeriroiError, match="holds something else"):
        periroi.protocol("a", share=write_rows("mine.csv", table))
    with pytest.raises(PeriroiError, match="200 rows and has 199"):
        periroi.protocol("a", from_=write_rows("short.csv", shared[:-1]), out="c")
    with pytest.raises(PeriroiError, match="People in both train and test"):
        periroi.protocol("a", from_=write_rows("leaky.csv", [shared[0] | {"split": "test"}, *shared[1:]]), out="c")


def test_the_sharers_ids_replace_others_spellings_whole():
    table = invent("a")
    write_rows(
        "manifests/a/manifest.csv",
        [table[0] | {"subject": "002"}, table[1] | {"subject": "002", "gender": "male"}, *table[2:]],
    )
    write_rows("manifests/b/manifest.csv", [row | {"subject": str(int(row["subject"]))} for row in elsewhere(table)])
    for name in "ab":
        write_rows(
            f"manifests/{name}/manifest.csv",
            [row | {"ethnicity": ""} for row in rows(f"manifests/{name}/manifest.csv")],
        )
    ours = periroi.protocol("a", share="splits.csv")
    theirs = periroi.protocol("b", from_="splits.csv")
    assert (theirs.rebuilt.exact, theirs.splits) == (True, ours.splits)


def test_exporting_only_reads_a_protocol_even_an_edited_one_or_a_users_own():
    invent("a")
    periroi.protocol("a", enrol="distance=4", out="far")
    write_rows("manifests/a/far/test.csv", rows("manifests/a/far/test.csv")[10:])
    write_rows(
        "mine/test.csv",
        [row | {"path": "../manifests/a/" + row["path"]} for row in rows("manifests/a/manifest.csv")[:20]],
    )
    before = contents("manifests")
    assert periroi.protocol("a/far", list_pairs="far.csv", share="s.csv", force=True).splits["test"].people == 3
    assert periroi.protocol("mine", list_pairs="mine.csv").splits["test"].impostor == 2 * 5 * 5
    assert sum(row["genuine"] == "0" for row in rows("mine.csv")) == 2 * 5 * 5
    with pytest.raises(PeriroiError, match="a part of the protocol"):
        periroi.protocol("a/far", list_pairs="manifests/a/far/pairs.csv")
    assert contents("manifests") == before
    assert periroi.protocol("a", from_="s.csv").rebuilt.exact


def test_a_new_cross_condition_test_follows_the_open_split_after_people_have_joined():
    invent("a", people=14)
    periroi.protocol("a")
    invent("a", people=25)
    assert splits(periroi.protocol("a").folder) == splits(periroi.protocol("a", templates=2, out="two").folder)
    assert periroi.protocol("a", exclude="a/two:test", out="rest").excluded == 5
