import itertools
import json

import intervals as simulation
import numpy as np
import pytest
from helpers import cli, write, write_rows
from hypothesis import given, strategies as st
from pyeer import eer_stats
from scipy import stats
from scipy.optimize import brentq
from sklearn.metrics import roc_auc_score, roc_curve

import periroi
from periroi.scoring import counting
from periroi.scoring.bins import Bins


def exact_eer(genuine, impostor):
    fmr, tmr, _ = roc_curve(np.arange(len(genuine) + len(impostor)) < len(genuine), np.r_[genuine, impostor])
    return brentq(lambda x: 1 - x - np.interp(x, np.r_[-1e-15, fmr], np.r_[0, tmr]), -1e-15, 1, xtol=1e-12)


def test_a_case_worked_by_hand():
    found = periroi.score_metrics([0.35, 0.45, 0.9], [0.1, 0.2, 0.3, 0.4, 0.5])
    assert (found.eer, found.auc, found.fnmr) == (pytest.approx(1 / 3), pytest.approx(12 / 15), {})
    assert found.d_prime == pytest.approx((17 / 30 - 0.3) / np.sqrt((0.515 / 9 + 0.02) / 2))


def test_extremes():
    assert periroi.score_metrics([2, 3], [0, 1]).eer == 0
    assert periroi.score_metrics([0, 1], [2, 3]).eer == 1
    tied = periroi.score_metrics([1, 1], [1, 1, 1])
    assert (tied.eer, tied.auc, tied.d_prime) == (0.5, 0.5, None)


@given(st.integers(0, 10**6), st.sampled_from([0, 1, 9]), st.integers(1, 400), st.integers(1, 12_000))
def test_metrics_agree_with_scikit_learn_and_pyeer_with_and_without_ties(seed, decimals, genuines, impostors):
    rng = np.random.default_rng(seed)
    genuine, impostor = rng.normal(1.5, 1, genuines).round(decimals), rng.normal(0, 1, impostors).round(decimals)
    found, labels = periroi.score_metrics(genuine, impostor), np.arange(genuines + impostors) < genuines
    assert found.eer == pytest.approx(exact_eer(genuine, impostor), abs=1e-8)
    assert found.auc == pytest.approx(roc_auc_score(labels, np.r_[genuine, impostor]))
    fmr, tmr, _ = roc_curve(labels, np.r_[genuine, impostor], drop_intermediate=False)
    assert found.fnmr == {str(x): pytest.approx(1 - tmr[fmr <= x].max()) for x in (0.01, 0.001) if impostors * x >= 10}

    _, peer_fmr, peer_fnmr = eer_stats.calculate_roc(genuine.tolist(), impostor.tolist())
    if (peer_fmr <= peer_fnmr).any():
        _, low, high, _ = eer_stats.get_eer_values(peer_fmr, peer_fnmr)
        assert low - 1e-9 <= found.eer <= high + 1e-9
    if found.d_prime is not None:
        moments = genuine.mean(), genuine.std(), impostor.mean(), impostor.std()
        assert found.d_prime == pytest.approx(eer_stats.get_decidability_value(*moments), abs=1e-6)


def population(rng, people, photos=6):
    """Embeddings of people who differ in how alike their own photos are."""
    subjects = np.repeat(np.arange(people), photos)
    noise = rng.uniform(0.5, 1.8, (people, 1))[subjects] * rng.normal(size=(len(subjects), 16))
    vectors = rng.normal(size=(people, 16))[subjects] + noise
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), subjects


def all_pairs(vectors, subjects):
    a, b = np.triu_indices(len(vectors), 1)
    return (vectors @ vectors.T)[a, b], subjects[a], subjects[b]


@pytest.mark.parametrize(("most_exact", "tolerance"), [(10**6, 1e-5), (500, 1e-3)])
def test_tiles_give_the_metrics_of_all_pairs(monkeypatch, most_exact, tolerance):
    monkeypatch.setattr(counting, "MOST_EXACT", most_exact)
    vectors, subjects = population(np.random.default_rng(0), 400)
    scores, a, b = all_pairs(vectors, subjects)
    order = np.random.default_rng(1).permutation(len(subjects))
    found = periroi.embedding_metrics(vectors[order], subjects[order])
    assert (found.genuine, found.impostor) == ((a == b).sum(), (a != b).sum())
    assert found.eer == pytest.approx(exact_eer(scores[a == b], scores[a != b]), abs=tolerance)
    assert found.auc == pytest.approx(roc_auc_score(a == b, scores), abs=tolerance)
    assert found == periroi.embedding_metrics(vectors[order], subjects[order], workers=1)


def test_intervals_agree_with_a_plain_jackknife_over_people():
    vectors, subjects = population(np.random.default_rng(0), 40, 5)
    scores, a, b = all_pairs(vectors, subjects)
    left_out = [(a != person) & (b != person) for person in range(40)]
    aucs = np.array([roc_auc_score((a == b)[kept], scores[kept]) for kept in left_out])
    found = periroi.embedding_metrics(vectors, subjects)
    low, high = found.intervals["auc"]
    deviation = np.sqrt(((aucs - found.auc) ** 2).sum())
    assert high - low == pytest.approx(2 * stats.t.ppf(0.975, 39) * deviation, rel=0.1)
    assert found.auc - low > high - found.auc
    assert all(low <= found.figures()[name] <= high for name, (low, high) in found.intervals.items())
    assert set(found.intervals) == set(found.figures())


def test_the_eers_interval_is_steady_with_one_genuine_pair_a_person():
    rng = np.random.default_rng(0)
    tests = [simulation.one_test(rng, simulation.MATCHERS["fair"], np.full(100, 2), 3000) for _ in range(40)]
    widths = np.array([np.ptp(found.intervals["eer"]) for found in tests])
    true_width = 2 * 1.96 * np.std([found.eer for found in tests])
    assert np.percentile(widths, [10, 90]) == pytest.approx([true_width] * 2, rel=0.35)


def test_intervals_hold_the_truth_with_few_people_and_skewed_photo_counts():
    rng = np.random.default_rng(0)
    matcher = simulation.MATCHERS["uneven"]
    truth = simulation.true_figures(rng, matcher, 20, population=40_000)
    held = simulation.coverage(rng, matcher, simulation.PHOTOS["like LFW"], 20, 150, truth)
    assert all(share >= 0.9 for share in held.values()), held
    assert held["eer"] < 1


def test_no_errors_do_not_prove_a_rate_of_zero():
    def perfect(people):
        subjects = np.arange(people).repeat(2)
        return periroi.embedding_metrics(np.eye(people)[subjects], subjects).intervals

    # Each person is one trial, for which Wilson's bound is t² / (n + t²).
    for people in 20, 200:
        t = stats.t.ppf(0.975, people - 1)
        bound = t**2 / (people + t**2)
        intervals = perfect(people)
        assert intervals["eer"] == pytest.approx((0, bound))
        assert intervals["rank1"] == intervals["auc"] == pytest.approx((1 - bound, 1))


def test_embeddings_of_eyes_are_paired_as_in_a_protocol():
    eyes = [(person, photo, side) for person in range(6) for photo in range(4) for side in "LR"]
    subjects, photos, sides = np.array(eyes, str).T
    sessions = photos.astype(int) // 2
    vectors = np.random.default_rng(0).normal(size=(len(eyes), 8))
    scores, *_ = all_pairs(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), subjects)

    def same(column):
        return (column[:, None] == column)[np.triu_indices(len(column), 1)]

    genuine = scores[same(sides) & same(subjects) & ~same(sessions)]
    impostor = scores[same(sides) & ~same(subjects)]
    found = periroi.embedding_metrics(vectors, subjects, sides=sides, photos=photos, sessions=sessions)
    assert (found.genuine, found.impostor) == (len(genuine), len(impostor)) == (48, 480)
    assert found.eer == pytest.approx(exact_eer(genuine, impostor))
    assert periroi.embedding_metrics(vectors, subjects, photos=photos).genuine == 6 * (28 - 4)
    with pytest.raises(periroi.PeriroiError, match="side '0' is unknown"):
        periroi.embedding_metrics(vectors, subjects, sides=photos)
    with pytest.raises(periroi.PeriroiError, match="as many photos"):
        periroi.embedding_metrics(vectors, subjects, photos=[1])


SCORES = {
    "p1": ("ann", 0.9, 0.2, 0.1),
    "p2": ("bob", 0.7, 0.5, 0.1),
    "p3": ("cat", 0.3, 0.1, 0.3),
    "p4": ("ann", 0.8, 0, 0),
}
TABLE = [
    {"probe_template_id": probe, "probe_subject_id": who, "bio_ref_subject_id": other, "score": score}
    for probe, (who, *scores) in SCORES.items()
    for other, score in zip(("ann", "bob", "cat"), scores, strict=True)
]


def test_a_score_file_with_ranks_by_hand():
    found = json.loads(cli("metrics", write_rows("scores.csv", TABLE), "--json").stdout)
    assert (found["genuine"], found["impostor"], found["rank1"], found["cmc"]) == (4, 8, 0.5, [0.5, 1])
    assert found["eer"] == pytest.approx(exact_eer([0.9, 0.5, 0.3, 0.8], [0.2, 0.1, 0.7, 0.1, 0.3, 0.1, 0, 0]))


def test_probes_that_meet_different_galleries_get_no_ranks():
    """With each pair once, the last person's probes meet only their own subject, however many rows they have."""
    samples = [(f"{person}-{shot}", person) for person in "abcd" for shot in range(5)]
    lines = [
        f"{probe},{person},{other},{int(person == other)}\n"
        for (probe, person), (_, other) in itertools.combinations(samples, 2)
        if probe[-1] < "3"
    ]
    path = write("scores.csv", "probe_key,probe_subject_id,bio_ref_subject_id,score\n" + "".join(lines))
    assert periroi.metrics(path).rank1 is None
    assert "No ranks" in cli("metrics", path).stdout


def test_zeros_lost_in_one_column_of_scores_are_restored():
    header = "probe_subject_id,bio_ref_subject_id,score\n"
    lost = "".join(f"{a:02},{b},\u2212{int(a != b)}\n" for a in range(8, 12) for b in range(8, 12))
    found = periroi.metrics(write("lost.csv", header + lost))
    assert (found.genuine, found.impostor, found.eer) == (4, 12, 0)
    two_people = periroi.metrics(write("two.csv", header + "07,07,1\n7,7,1\n07,7,0\n"))
    assert (two_people.genuine, two_people.impostor) == (2, 1)


def test_a_score_file_reads_the_same_as_excel_saves_it_or_as_distances():
    expected = periroi.metrics(write_rows("scores.csv", TABLE))
    lines = [";".join(str(cell).replace(".", ",") for cell in row.values()) for row in TABLE]
    text = "My scores\r\n" + ";".join(TABLE[0]).upper() + "\r\n" + "\r\n".join(lines) + "\r\n;;;\r\np5;ann;ann;\r\n"
    assert vars(periroi.metrics(write("excel.csv", text))) == vars(expected) | {"failed": 1}
    write_rows("distances.csv", [row | {"score": -row["score"]} for row in TABLE])
    assert periroi.metrics("distances.csv", distances=True) == expected
    assert "--distances" in cli("metrics", "distances.csv").stdout


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("a,a,1\n", "no impostor pair"),
        ("a,b,1\n", "no genuine pair"),
        ("07,07,1\n7,07,1\n", "row 3: the ids '07' and '7' may be one person"),
        ("", "no genuine pair"),
        ("ann,Ann,1\nann,ann,1\n", "differ only in case"),
        ("a,a,\na,b,\n", "empty in every row"),
        ("a,a,high\n", "row 2: score is 'high'"),
        ("a,a,1\n,b,0\n", "row 3 has no subject"),
        ("a,a,0,5\n", "more cells"),
    ],
)
def test_bad_score_files_are_explained(lines, message):
    with pytest.raises(periroi.PeriroiError, match=message):
        periroi.metrics(write("scores.csv", "probe_subject_id,bio_ref_subject_id,score\n" + lines))


@given(
    st.lists(st.floats(width=32, allow_nan=False, min_value=-(2.0**100), max_value=2.0**100), min_size=1),
    st.integers(0, 99),
)
def test_the_table_of_bins_agrees_with_a_search(values, seed):
    values = np.array(values, np.float32)
    edges = np.unique(np.r_[values, np.nextafter(values, np.inf), -np.inf, np.inf].astype(np.float32))
    drawn = np.random.default_rng(seed).uniform(values.min() - 1, values.max() + 1, 1000)
    scores = np.r_[edges[1:-1], np.nextafter(values, -np.inf), drawn].astype(np.float32)
    assert np.array_equal(Bins(edges).of(scores), np.searchsorted(edges, scores, "right") - 1)
