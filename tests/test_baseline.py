import json
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import peer_match
import pytest
from helpers import (
    astronaut,
    cli,
    contents,
    invent_photos,
    rows,
    save,
    splits,
    values,
    write,
    write_rows,
)
from hypothesis import given, strategies as st
from sklearn.neural_network import MLPRegressor
from test_inspect import Page

import periroi
from periroi import PeriroiError
from periroi.matchers.baseline import descriptors, fusion, matcher, sift


@pytest.mark.parametrize("zoom", [1, 5])
def test_descriptors_agree_with_scikit_image(zoom):
    crop = cv2.resize(astronaut()[50:, 170:], None, fx=zoom, fy=zoom)[40 * zoom - 40 :, :160][:120]
    ours = descriptors.describe(crop)
    assert [part.shape for part in ours[:2]] == [(6 * 8 * 8,), (6 * 8 * 32,)]
    assert len(ours.sift) > 2
    for part, expected in zip(ours, peer_match.describe(save("a.png", crop)), strict=True):
        assert part == pytest.approx(expected, abs=1e-6)


@given(st.integers(0, 10**6))
def test_sift_scores_agree_with_bfmatcher_and_are_symmetric(seed):
    rng = np.random.default_rng(seed)
    common = rng.integers(0, 60, (200, 128))
    counts = [0, 1, 2, 200, *rng.integers(0, 90, 6)]
    crops = [np.uint8(rng.permutation(common)[:count] + rng.integers(0, 40, (count, 128))) for count in counts]
    expected = np.array([[peer_match.sift_score(np.float32(a), np.float32(b)) for b in crops] for a in crops])
    assert sift.match_scores(crops, crops) == pytest.approx(expected, abs=1e-6)
    assert sift.match_scores(crops[:4], crops[2:]) == pytest.approx(expected[:4, 2:], abs=1e-6)
    assert expected[3, 4:].any()


def test_a_blank_crop_has_no_keypoints():
    assert descriptors.describe(np.zeros((120, 160, 3), np.uint8)).sift.shape == (0, 128)


@pytest.mark.parametrize("seed", range(4))
def test_the_mlp_fits_and_rises_with_every_score_far_past_its_training_range(seed):
    rng, genuine = np.random.default_rng(seed), np.repeat([1, 0], 300)
    scores = rng.normal(size=(600, 3)) + np.outer(genuine, [1.5, 1, 0.5])
    weights = fusion.fit_fusions(scores, genuine, seed)
    peer = MLPRegressor(hidden_layer_sizes=(3,), activation="logistic", random_state=0, learning_rate_init=0.02)
    errors = (fusion.fused(scores, weights)["mlp"], peer.fit(scores, genuine).predict(scores)) - genuine[None]
    assert np.square(errors[0]).mean() < 1.1 * np.square(errors[1]).mean()
    scores[:, 2] = scores[:, 0] - 1.5 * genuine  # Now the best fit would subtract this score.
    weights = fusion.fit_fusions(scores, genuine, seed)
    low = rng.uniform(-5, 100, (1000, 3))
    high = low + rng.uniform(0.1, 5, (1000, 1)) * np.eye(3)[rng.integers(0, 3, 1000)]
    assert (fusion.fused(high, weights)["mlp"] > fusion.fused(low, weights)["mlp"]).all()


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A folder with the data set a, its open protocol, and a run fitted on that."""
    folder = tmp_path_factory.mktemp("made")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        periroi.crop("a", population="x", **invent_photos("a", range(16)))
        periroi.protocol("a", split="38/12/50")
        periroi.baseline("manifests/a/open", out="runs/park", workers=1)
    return folder


@pytest.fixture
def project(made, tmp_path):
    for name in "manifests", "runs":
        shutil.copytree(made / name, tmp_path / name)


def test_a_run_describes_itself_and_knows_only_train_and_val(project):
    parts, seen = splits("manifests/a/open"), rows("runs/park/fitted.csv")
    assert values(seen, "source_hash") == values(parts["train"] + parts["val"], "source_hash")
    run = json.loads(Path("runs/park/run.json").read_text())
    assert run["settings"]["roi"]["extent"] == [2.4, 1.8]
    assert set(run["thresholds"][0]["one_eye"]) == {"hog", "lbp", "sift", "linear", "mlp"}

    before = contents("runs/park")
    for row in parts["test"]:
        save(Path("manifests/a/open", row["path"]), np.zeros((120, 160, 3), np.uint8))
    assert periroi.baseline("a", out="runs/park").up_to_date
    shutil.rmtree("runs/park")
    periroi.baseline("a", out="runs/park", workers=1)
    assert contents("runs/park") == before
    with pytest.raises(PeriroiError, match="seed 0, now 1"):
        periroi.baseline("a", out="runs/park", seed=1)


@pytest.mark.drawn
def test_evaluate_writes_a_whole_report(project, monkeypatch):
    summary = json.loads(cli("evaluate", "runs/park", "--json", "--workers", 1).stdout)
    folder = Path(summary["folder"])
    assert (folder, summary["genuine"], summary["impostor"]) == (Path("runs/park/report"), 96, 896)
    assert summary["eer"] < 0.1 < 0.8 < summary["rank1"]

    exported = periroi.metrics(folder / "scores/park/mlp-one_eye/bob.csv")
    assert (exported.eer, exported.auc, exported.genuine) == pytest.approx((summary["eer"], summary["auc"], 96))
    genuine, impostor = (
        np.loadtxt(folder / f"scores/park/mlp-one_eye/{kind}.txt", np.float32) for kind in ("genuine", "impostor")
    )
    stored = json.loads((folder / "metrics.json").read_text())
    point = stored["runs"]["park"]["one_eye"]["mlp"]["repeats"][0]["at_thresholds"]["eer"]
    assert (
        point["threshold"]
        == json.loads(Path("runs/park/run.json").read_text())["thresholds"][0]["one_eye"]["mlp"]["eer"]
    )
    assert (point["fmr"], point["fnmr"]) == pytest.approx(
        ((impostor >= point["threshold"]).mean(), (genuine < point["threshold"]).mean())
    )
    assert [(g["value"], g["people"], g["result"]["impostor"]) for g in stored["covariates"]["gender"]] == [
        ("female", 4, 192),
        ("male", 4, 192),
    ]

    page = Page(folder / "report.html")
    assert all(text in page.text for text in ("<i>$site_1%", "_$b^", "Both eyes", "highest impostor"))
    assert all(image["src"].startswith("data:image") for image in page.all("img"))
    assert not page.all("i")
    assert (
        {path.stem for path in folder.glob("figures/*.pdf")}
        == {path.stem for path in folder.glob("figures/*.png")}
        > {"det-one_eye"}
    )
    assert f"mlp & {100 * summary['eer']:.2f} & " in (folder / "table.tex").read_text()
    enrolled, probing = (rows(folder / f"bob/default/eval/for_{use}.csv") for use in ("enrolling", "probing"))
    assert (len(enrolled), len(probing)) == (16, 48)
    assert all(Path("manifests/a", row["path"]).is_file() for row in enrolled + probing)
    eye_of = {row["template_id"]: row["subject_id"] for row in probing}
    matching = rows(folder / "bob/default/eval/for_matching.csv")
    met = [(eye_of[row["probe_template_id"]], row["enroll_template_id"]) for row in matching]
    assert len(met) == 48 * 8
    assert all(probe.split("-")[1] == reference.split("-")[1] for probe, reference in met)

    before = contents(folder)
    monkeypatch.setattr(matcher, "describe", None)  # Everything now comes from the cache.
    periroi.evaluate("runs/park", workers=1)
    assert contents(folder) == before


def test_closed_world_repeats_give_a_mean_and_a_deviation(project):
    periroi.protocol("a", world="closed", repeats=2, where="gender=F")
    periroi.baseline("a/closed", out="runs/my_run", workers=1)
    shutil.copytree("runs/my_run", "runs/twin")
    summary = periroi.evaluate("runs/my_run", "runs/twin", workers=1, scores="all")
    stored = json.loads(summary.metrics.read_text())["runs"]
    aucs = [repeat["auc"] for repeat in stored["twin"]["one_eye"]["sift"]["repeats"]]
    assert (
        stored["twin"]["one_eye"]["sift"]["auc"],
        stored["twin"]["one_eye"]["sift"]["deviation"]["auc"],
    ) == pytest.approx((np.mean(aucs), np.std(aucs, ddof=1)))
    assert stored["twin"] == stored["my_run"]
    assert (summary.genuine, summary.impostor, len(aucs)) == (16, 16 * 15, 2)
    assert periroi.metrics(summary.folder / "scores/twin/repeat-1/sift-one_eye/bob.csv").auc == pytest.approx(aucs[0])
    assert re.search(r"my\\_run & [\d.]+ \$\\pm\$", (summary.folder / "table.tex").read_text())
    with pytest.raises(PeriroiError, match="different protocols"):
        periroi.evaluate("runs/my_run", "runs/park")


def test_fitted_people_are_refused_across_data_sets_and_the_remedy_works(project):
    periroi.crop("b", population="x", **invent_photos("b", range(12, 19), seed=1))
    periroi.protocol("b", split="0/0/100")
    with pytest.raises(PeriroiError, match=r"holds \d (person|people) .* --exclude a-subjects"):
        periroi.evaluate("runs/park", on="manifests/b/open")
    with pytest.raises(PeriroiError, match=r"periroi evaluate runs/baseline --on manifests.b.open"):
        periroi.baseline("b")
    assert sorted(contents("runs/park")) == ["calibrations/1/val.json", "fitted.csv", "run.json", "weights.safetensors"]
    periroi.protocol("b", split="0/0/100", exclude="a-subjects", force=True)
    assert periroi.evaluate("runs/park", on="b", workers=1).folder.name == "report-on-b-open"


def test_fitted_photos_are_refused_under_any_name_and_in_the_closed_world(project):
    periroi.protocol("a", world="closed")
    with pytest.raises(PeriroiError, match=r"holds 8 photos .* --exclude runs.park.fitted\.csv"):
        periroi.evaluate("runs/park", on="a/closed")

    table = rows("manifests/a/manifest.csv")
    for number, row in enumerate(table):
        shutil.copy(Path("manifests/a", row["path"]), write(f"mine/{number}.png", ""))
    write_rows(
        "mine/manifest.csv",
        [{"path": f"{n}.png", "subject": "q" + r["subject"], "side": r["side"]} for n, r in enumerate(table)],
    )
    with pytest.raises(PeriroiError, match="64 photos"):
        periroi.evaluate("runs/park", on=periroi.protocol("mine", split="0/0/100").folder)
    clean = periroi.protocol("mine", split="0/0/100", exclude="runs/park/fitted.csv", force=True)
    assert periroi.evaluate("runs/park", on=clean.folder, workers=1).genuine == 96


def test_a_second_visit_is_refused_until_its_population_is_stated(project):
    tables = invent_photos("visit", range(16), frame=(300, 130), seed=1, looks=100)
    periroi.crop("visit", **tables)
    periroi.protocol("visit", split="0/0/100")
    with pytest.raises(PeriroiError, match=r"8 ids .* --population x --force.* --population visit\."):
        periroi.evaluate("runs/park", on="visit")
    periroi.crop("visit", population="visit", **tables)
    assert periroi.evaluate("runs/park", on="visit", workers=1).genuine == 192


def test_a_copy_with_other_bytes_is_refused_under_any_population(project):
    periroi.crop("copy", population="copy", **invent_photos("copy", range(16), seed=1))
    periroi.protocol("copy", split="0/0/100")
    with pytest.raises(PeriroiError, match=r"holds 8 people .* --exclude a-subjects"):
        periroi.evaluate("runs/park", on="copy")
    assert periroi.protocol("copy", split="0/0/100", exclude="a-subjects", force=True).excluded == 8
    assert periroi.evaluate("runs/park", on="copy", workers=1).genuine == 96


def test_a_protocol_older_than_its_manifest_is_refused(project):
    write_rows("manifests/a/manifest.csv", [row | {"gender": "male"} for row in rows("manifests/a/manifest.csv")])
    for command in (lambda: periroi.baseline("a"), lambda: periroi.evaluate("runs/park")):
        with pytest.raises(PeriroiError, match=r"older than manifests.a.manifest\.csv"):
            command()


def test_other_roi_settings_are_cut_again_unless_that_is_padding(project):
    tables = invent_photos("b", range(20, 24))
    results = []
    for name, extent in ("same", None), ("narrow", (1.2, 0.9)):
        periroi.crop("b", name=name, extent=extent, **tables)
        periroi.protocol(name, split="0/0/100")
        results.append(periroi.evaluate("runs/park", on=name, workers=1))
    assert [summary.cut_again for summary in results] == [[], ["park"]]
    assert results[0].results == results[1].results

    periroi.crop("close", extent=(1.2, 0.9), **invent_photos("close", range(30, 33), frame=(140, 36)))
    periroi.protocol("close", split="0/0/100")
    with pytest.raises(PeriroiError, match=r"would be padding.* periroi baseline manifests/a/open --extent 1\.2x0\.9"):
        periroi.evaluate("runs/park", on="close", workers=1)
    periroi.baseline("manifests/a/open", extent=(1.2, 0.9), out="runs/narrow", workers=1)
    assert periroi.evaluate("runs/narrow", on="close", workers=1).cut_again == []

    shutil.move("b", "moved")
    with pytest.raises(PeriroiError, match="--photos DIR"):
        periroi.evaluate("runs/park", on="narrow", workers=1)


def test_damage_is_named(project):
    with pytest.raises(PeriroiError, match="names no column"):
        periroi.evaluate("runs/park", by="colour")
    with pytest.raises(PeriroiError, match="holds other files"):
        periroi.evaluate("runs/park", out="manifests")
    train, _, test = splits("manifests/a/open").values()
    write(Path("manifests/a/open", test[0]["path"]), "no picture")
    with pytest.raises(PeriroiError, match=re.escape(Path(test[0]["path"]).name)):
        periroi.evaluate("runs/park", workers=1)
    write_rows("manifests/a/open/train.csv", [*train, test[1]])
    with pytest.raises(PeriroiError, match="both train and test"):
        periroi.baseline("a")
    write_rows("manifests/a/open/train.csv", train)
    write_rows("runs/park/fitted.csv", rows("runs/park/fitted.csv")[1:])
    with pytest.raises(PeriroiError, match="was changed"):
        periroi.evaluate("runs/park")


def test_splits_that_a_user_wrote_are_traced_to_their_data_set(project):
    def by_hand(name, table):
        write_rows(
            f"{name}/test.csv",
            [{"path": "../manifests/a/" + r["path"][3:], "subject": r["subject"], "side": r["side"]} for r in table],
        )

    parts = splits("manifests/a/open")
    by_hand("leaky", parts["train"])
    with pytest.raises(PeriroiError, match="holds 6 people"):
        periroi.evaluate("runs/park", on="leaky")
    for number in range(len(parts["train"])):
        save(f"foreign/{number}.png", np.full((120, 160), number, np.uint8))
    write_rows(
        "foreign/test.csv", [{"path": f"{n}.png", "subject": row["subject"]} for n, row in enumerate(parts["train"])]
    )
    with pytest.raises(PeriroiError, match="number them apart"):
        periroi.evaluate("runs/park", on="foreign")

    periroi.crop("b", extent=(1.2, 0.9), name="a", manifests="other", **invent_photos("b", range(20, 23)))
    table = rows("other/a/manifest.csv")
    write_rows(
        "mine/test.csv",
        [{"path": "../other/a/" + row["path"], "subject": row["subject"], "side": row["side"]} for row in table],
    )
    assert periroi.evaluate("runs/park", on="mine", workers=1).cut_again == ["park"]


def test_a_pair_list_after_excel(project):
    a, b, c = sorted(values(splits("manifests/a/open")["test"]))[:3]
    text = f"2 1\n{a} 0 1\n{a} 0 {b} 1\n{b} 2 3\n{b} 0 {c} 9\n"
    pairs = periroi.protocol("a", pairs=write("pairs.txt", text)).folder / "pairs.csv"
    pairs.write_text(pairs.read_text().replace("true", "TRUE"))
    summary = periroi.evaluate("runs/park", on="a/pairs", workers=1)
    assert (summary.genuine, summary.impostor, summary.failed_to_acquire["listed_pairs_without_crops"]) == (4, 2, 1)
    with pytest.raises(PeriroiError, match="scores main, now none"):
        periroi.evaluate("runs/park", on="a/pairs", scores="none")
