"""A stated false match rate holds, or there is no verdict. The people here are drawn, and all women look alike."""

import itertools
import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import cli, contents, rows, save, write_rows
from scenes import read_rgb
from scipy.stats import norm

import periroi
from periroi import PeriroiError
from periroi.evaluation import testing
from periroi.evaluation.methods.runs import RunMethod
from periroi.matchers.interface import Matcher
from periroi.matchers.registry import KINDS, Kind
from periroi.protocols.loading import load_protocol
from periroi.runs.fitting import Fitting
from periroi.runs.run import load_run
from periroi.scoring.cohort import Cohort
from periroi.scoring.decisions import Impostors, decision_at, tail_of
from periroi.scoring.scorer import unit

SKIN = np.array([190, 140, 120])


class Blocks(Matcher):
    def extract(self, crops, left):
        grey = crops[:, 5:100:10, 5::10].mean(axis=3).reshape(len(crops), -1)
        return {"embedding": unit(grey - grey.mean(axis=1, keepdims=True))}


def pattern(*seeds):
    return np.random.default_rng(seeds).normal(size=(12, 16))


def drawn(person, shot, family=0.0):
    """Every fourth person is a woman. A `family` likeness is shared by all who have one."""
    face = pattern(1, person) + 0.5 * pattern(2, person, shot) + 0.8 * (person % 4 == 0) * pattern(3)
    face += family * pattern(4)
    shade = cv2.resize(face / face.std(), (160, 120), interpolation=cv2.INTER_CUBIC)
    return (SKIN + 15 * shade[..., None]).clip(0, 255).astype(np.uint8)


def grey(crop):
    return cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)


def write_set(name, people, change=lambda crop: crop, family=0.0):
    table = []
    for person, shot in itertools.product(people, range(2)):
        path = f"{person}-{shot}-right.bmp"
        save(f"manifests/{name}/{path}", change(drawn(person, shot, family)))
        table.append({"path": path, "subject": person, "side": "right", "gender": "male" if person % 4 else "female"})
    write_rows(f"manifests/{name}/manifest.csv", table)


def crop_of(name, person, shot=0):
    return Path(f"manifests/{name}/{person}-{shot}-right.bmp")


def fit(protocol, out="run"):
    loaded = load_protocol(protocol, Path("manifests"), None, ["train", "val"])
    return Fitting("blocks", loaded, Path(out), {"seed": 0}, workers=1).run(force=False, started=0)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decisions")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(KINDS, "blocks", Kind(f"{__name__}:Blocks", "blocks"))
        patch.chdir(folder)
        write_set("home", range(80))
        write_set("infrared", range(100, 124), grey, family=1)
        periroi.protocol("home", split="10/70/20")
        assert fit("home").calibrated
        yield folder


@pytest.fixture
def project(made, tmp_path):
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)


def test_the_rate_holds_between_women_and_people_are_still_recognised(project):
    women = range(200, 280, 4)
    write_set("women", women)
    pairs = itertools.combinations(women, 2)
    strangers = [periroi.compare("run", crop_of("women", a), crop_of("women", b, 1)) for a, b in pairs]
    assert {found.fmr for found in strangers} == {0.01}
    assert np.mean([found.same for found in strangers]) <= 0.02
    assert all(periroi.compare("run", crop_of("women", a), crop_of("women", a, 1)).same for a in women)

    on_average = json.loads(Path("run/run.json").read_text())["thresholds"][0]["one_eye"]["cosine"]["fmr_0.01"]
    assert np.mean([found.score >= on_average for found in strangers]) > 0.03


def test_a_pair_that_was_taken_alike_is_held_to_more(made):
    """The light changes no embedding here, so only the look can move the threshold."""
    first = save("first-right.png", drawn(301, 0))
    dimmer = save("dimmer-right.png", drawn(301, 0) - 25)
    alike, unlike = (periroi.compare(made / "run", first, other) for other in (first, dimmer))
    assert alike.score == pytest.approx(unlike.score, abs=1e-4)
    assert alike.threshold > unlike.threshold + 0.01
    assert alike.same


def masked(crop):
    return np.vstack([crop[:100], np.full((20, 160, 3), (150, 190, 220), np.uint8)])


def grainy(crop):
    return (crop + np.random.default_rng(0).normal(0, 8, (120, 160, 1))).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("change", "side", "reason"),
    [
        (grey, "right", "less colour"),
        (masked, "right", "less skin colour below the eye"),
        (grainy, "right", "more fine detail"),
        (lambda crop: crop // 4, "right", "less light"),
        (np.zeros_like, "right", "less"),
        (np.fliplr, "left", "a left eye"),
    ],
)
def test_another_kind_of_image_gets_a_score_and_a_reason(made, change, side, reason):
    usual = save(f"usual-{side}.png", drawn(300, 0))
    other = save(f"other-{side}.png", change(drawn(300, 1)))
    expected = np.prod(Blocks().extract(np.stack([read_rgb(usual), read_rgb(other)]), None)["embedding"], axis=0).sum()
    for pair in (usual, other), (other, usual):
        found = periroi.compare(made / "run", *pair)
        assert (found.same, found.threshold, found.fmr) == (None, None, None)
        assert found.score == pytest.approx(expected, abs=1e-5)
        assert reason in found.reason
        assert f"periroi calibrate {made / 'run'} NAME" in found.reason


def test_calibrate_brings_verdicts_and_loses_nothing(project):
    write_set("more", range(130, 142), grey, family=1)
    write_set("masks", range(150, 166), masked)
    pair = crop_of("more", 130), crop_of("more", 130, 1)
    assert periroi.compare("run", *pair).same is None
    before = contents("run")

    printed = cli("calibrate", "run", "infrared").stdout
    assert "48 eyes of 24 people" in printed
    assert "gender=female (6)" in printed
    assert printed.splitlines()[-1].startswith("Next: periroi compare run")
    assert json.loads(cli("calibrate", "run", "masks", "--json").stdout)["people"] == 16
    assert periroi.calibrate("run", "infrared").up_to_date
    assert fit("home").up_to_date
    assert before.items() < contents("run").items()

    assert periroi.compare("run", *pair).calibrations == ["on-infrared"]
    assert periroi.compare("run", *pair).same
    pairs = itertools.combinations(range(130, 142), 2)
    verdicts = [periroi.compare("run", crop_of("more", a), crop_of("more", b)).same for a, b in pairs]
    assert verdicts.count(False) >= len(verdicts) - 1
    assert periroi.compare("run", crop_of("home", 1), crop_of("home", 2)).calibrations == ["val"]
    assert periroi.compare("run", pair[0], crop_of("home", 2)).same is None  # No one calibration holds for both.


def test_a_refit_ends_the_old_calibrations(project):
    pair = crop_of("infrared", 100), crop_of("infrared", 101)
    periroi.calibrate("run", "infrared")
    periroi.protocol("home", split="50/0/50", force=True)
    assert not fit("home").calibrated
    assert periroi.compare("run", *pair).same is None
    assert periroi.compare("run", crop_of("home", 1), crop_of("home", 2)).same is None
    assert not periroi.calibrate("run", "infrared").up_to_date
    assert periroi.compare("run", *pair).same is False


def test_calibrate_refuses_what_would_give_a_wrong_rate_or_lose_one(project):
    table = rows("manifests/infrared/manifest.csv")
    write_rows("manifests/infrared/few.csv", table[:28])
    trained = Path("manifests/home/open", rows("manifests/home/open/train.csv")[0]["path"])
    shutil.copy(trained, "manifests/infrared/copy.bmp")
    write_rows("manifests/infrared/renamed.csv", [*table, table[0] | {"path": "copy.bmp", "subject": "alias"}])
    periroi.calibrate("run", "infrared")
    for name, message in (
        ("home", r"holds 8 people .* was fitted on"),
        ("manifests/infrared/renamed.csv", r"holds 1 person \(alias\)"),
        ("manifests/infrared/few.csv", "names 14 people"),
        (shutil.copytree("manifests/infrared", "elsewhere/infrared"), "other settings.*--force"),
    ):
        with pytest.raises(PeriroiError, match=message):
            periroi.calibrate("run", name)


def test_people_who_were_trained_on_set_no_threshold_and_are_no_gallery(project):
    write_set("known", range(600, 616))
    table = rows("manifests/known/manifest.csv")
    for row in table:
        save(f"manifests/known/again-{row['path']}", drawn(int(row["subject"]), 2 + int(row["path"][4])))
    write_rows("manifests/known/manifest.csv", table + [row | {"path": f"again-{row['path']}"} for row in table])
    periroi.protocol("known", world="closed", split="50/25/25")
    closed = fit("known/closed", out="closed")
    assert (bool(closed.val_eer), closed.calibrated) == (True, False)
    assert "no calibration" in periroi.compare("closed", crop_of("home", 1), crop_of("home", 2)).reason

    found = periroi.identify("run", crop_of("home", 1), gallery="home")
    assert (found.subject, found.fmr, found.candidates[0].subject) == (None, None, "1")
    assert "trained on 8 people of the gallery" in found.reason


def test_identify_checks_against_its_gallery(project):
    """To val these relatives are ordinary images, and they pass its threshold."""
    write_set("family", range(401, 520, 4), family=1.2)
    table = rows("manifests/family/manifest.csv")
    gallery = write_rows("manifests/family/gallery.csv", table[:20:2])
    files = [Path("manifests/family", row["path"]) for row in table]
    assert np.mean([periroi.compare("run", files[0], file).same for file in files[20:30]]) > 0.5

    refused = periroi.identify("run", files[20], gallery=gallery)
    assert (refused.subject, refused.fmr) == (None, None)
    assert "match each other too often for val to hold" in refused.reason

    write_rows(gallery, table[:48:2])
    strangers = [periroi.identify("run", file, gallery=gallery) for file in files[48:]]
    assert all(found.subject is None and found.fmr <= 0.01 for found in strangers)
    assert "Identified: 401" in cli("identify", "run", files[1], "--gallery", gallery).stdout


def test_a_small_gallery_of_the_usual_kind_decides_by_val(project):
    write_set("few", range(701, 704))
    gallery = write_rows("manifests/few/gallery.csv", rows("manifests/few/manifest.csv")[:4:2])
    known, stranger = (periroi.identify("run", crop_of("few", person, 1), gallery=gallery) for person in (702, 703))
    assert (known.subject, known.calibrations, known.fmr) == ("702", ["val", "gallery"], 0.01)
    assert (stranger.subject, stranger.reason) == (None, None)

    for person in 701, 702:
        save(crop_of("few", person), grey(drawn(person, 0)))
    assert "The gallery is unlike" in periroi.identify("run", crop_of("few", 702, 1), gallery=gallery).reason


def test_a_gallery_of_another_kind_decides_only_if_it_is_large_enough(project):
    table = rows("manifests/infrared/manifest.csv")
    gallery = write_rows("manifests/infrared/gallery.csv", table[::2])
    probe = crop_of("infrared", 101, 1)
    found = periroi.identify("run", probe, gallery=gallery)
    assert (found.subject, found.calibrations) == ("101", ["gallery"])
    assert "more colour" in periroi.identify("run", crop_of("home", 1), gallery=gallery).reason

    write_rows(gallery, table[:12:2])
    assert "6 people who set the thresholds are too few" in periroi.identify("run", probe, gallery=gallery).reason
    write_rows(gallery, table[2:3])
    assert "less colour" in periroi.identify("run", probe, gallery=gallery).reason


def test_evaluate_sets_thresholds_on_the_other_val_and_says_when_one_did_not_transfer(project):
    periroi.calibrate("run", "infrared")  # These are the test's people, so it must go unused.
    periroi.protocol("infrared", split="0/0/100", out="all")
    printed = cli("evaluate", "run", "--on", "infrared/all", "--scores", "none").stdout
    assert "set on the run's own val" in printed
    assert "did not transfer" in printed

    write_set("large", range(500, 540), grey, family=1)
    periroi.protocol("large", split="0/60/40")
    protocol = load_protocol("large", Path("manifests"), None, ["test"])
    (result,) = testing.Tester({"run": RunMethod(load_run("run"))}, protocol).evaluate(workers=1).methods
    assert (result.first.transfer.set_on, result.first.transfer.val_fmr) == ("the val of large/open", 0.01)
    val = rows("manifests/large/open/val.csv")
    vectors = Blocks().extract(np.stack([read_rgb(Path("manifests/large/open", row["path"])) for row in val]), None)
    pairs = [(a, b) for a, b in itertools.combinations(range(len(val)), 2) if val[a]["subject"] != val[b]["subject"]]
    impostor = np.array([vectors["embedding"][a] @ vectors["embedding"][b] for a, b in pairs])
    point = result.first.assessment.results["one_eye"]["cosine"].metrics.at_thresholds["fmr_0.01"]
    assert (impostor >= point.threshold).mean() == pytest.approx(0.008, abs=0.003)


def all_pairs(people, photos, rng):
    person = np.arange(people).repeat(photos)
    probes, references = np.nonzero(person[:, None] < person)
    return Impostors(rng.normal(size=len(probes)), probes, references), person


def test_a_tail_holds_in_its_worst_group_and_beyond_its_highest_score():
    impostors, person = all_pairs(200, 2, np.random.default_rng(0))
    group = person < 50
    impostors.scores[group[impostors.probes] & group[impostors.references]] += 1
    tail = tail_of(impostors, person, [group])
    assert 0.003 < norm.sf(decision_at(tail, 0.01).threshold - 1) < 0.01
    least = tail[0]
    assert least.fmr < 1 / len(impostors.scores)
    assert norm.sf(least.threshold - 1) / 16 + norm.sf(least.threshold) < least.fmr
    assert sorted(tail, key=lambda decision: -decision.threshold) == tail


def test_many_photos_do_not_make_up_for_few_people():
    assert tail_of(*all_pairs(6, 50, np.random.default_rng(0)))[0].fmr == 1 / 16


def test_a_cohort_meets_its_own_people_as_strangers():
    person = np.arange(20).repeat(2)
    embeddings = unit(np.random.default_rng(0).normal(size=(40, 8)))
    left = np.tile([False, True], 20)
    found = Cohort.of(embeddings, person, left).nearness_as_strangers(embeddings, person)
    for row, other in itertools.product(range(4), range(2, 20)):
        kept = (person != person[row]) & (person != other)
        without = Cohort.of(embeddings[kept], np.arange(18).repeat(2), left[kept])
        assert found[row, other] == pytest.approx(without.nearness(embeddings[[row]]).item(), abs=1e-5)


def test_real_photos_of_another_kind_get_no_verdict(data, made):
    for person in sorted(data.glob("lfw/*"))[:20]:
        Path("lfw", person.name).mkdir(parents=True)
        for photo in sorted(person.iterdir())[:2]:
            shutil.copy(photo, Path("lfw", person.name))
    periroi.crop("lfw", workers=1)
    periroi.protocol("lfw", split="10/80/10")
    fit("lfw")
    unseen = [Path("lfw", row["source"]) for row in rows("manifests/lfw/open/test.csv")]
    assert periroi.compare("run", unseen[0], unseen[-1]).same is False
    for folder, reason in ("london/001", "larger eyes"), ("imm/01", "larger eyes"), ("infrared/faces", "less colour"):
        assert reason in periroi.compare("run", *sorted((data / folder).iterdir())[:2]).reason
