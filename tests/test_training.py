import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import (
    ASTRONAUT,
    HOPPER,
    cli,
    contents,
    invent_photos,
    rows,
    save,
    splits,
    torchrun,
    values,
    write,
    write_rows,
)
from scenes import read_rgb
from sklearn.metrics import balanced_accuracy_score
from test_inspect import Page

import adpr_model
import periroi
from periroi import PeriroiError
from periroi.compute.inference import onnx_session
from periroi.io.outputs import locked
from periroi.matchers.adpr.graphs import weights_with_graph
from periroi.matchers.adpr.in_torch import torch_network
from periroi.matchers.adpr.matcher import Adpr
from periroi.matchers.adpr.stored import GRAPH
from periroi.runs.folder import UNFINISHED, RunPlan, unfinished

TINY = {"backbone": "test_resnet", "weights": "random", "size": [32, 24], "dropped_stages": 2, "batch_size": 16}
TINY |= {"epochs": 2, "augment": 0.2, "precision": "float32"}
TOML = "\n".join(f"{name} = {value!r}" for name, value in TINY.items())


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A folder with the data set a, its open protocol, and an ADPR and a baseline run."""
    folder = tmp_path_factory.mktemp("made")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        periroi.crop("a", **invent_photos("a", range(16)))
        periroi.protocol("a", split="38/37/25")
        periroi.train("a", config=TINY, workers=1)
        periroi.baseline("a", workers=1)
    return folder


@pytest.fixture
def project(made, tmp_path):
    for name in "manifests", "runs":
        shutil.copytree(made / name, tmp_path / name)


def test_a_killed_run_resumes_to_the_same_bytes_without_seeing_test(project, monkeypatch):
    def stop(status):
        if status.task == "end to end" and status.done == 4:
            raise KeyboardInterrupt

    for row in splits("manifests/a/open")["test"]:
        save(Path("manifests/a/open", row["path"]), np.zeros((120, 160, 3), np.uint8))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(adpr_model.training, "SAVE_EVERY", -1)
        periroi.train("a", out="runs/again", config=TINY, workers=1, progress=stop)
    with pytest.raises(PeriroiError, match="Run its command again"):
        periroi.evaluate("runs/again")
    with pytest.raises(PeriroiError, match=r"unfinished run with other settings \(seed 0, now 1\)"):
        periroi.train("a", out="runs/again", config=TINY, seed=1)

    result = cli("train", "a", "--out", "runs/again", "--config", write("tiny.toml", TOML), "--workers", 1)
    assert ("epoch 1" in result.stderr, "epoch 2" in result.stderr) == (False, True)
    assert "Next: periroi evaluate runs/again" in result.stdout
    assert contents("runs/again") == contents("runs/adpr")
    assert periroi.train("a", config=TINY).up_to_date


def test_a_checkpoint_of_other_people_is_not_resumed(tmp_path):
    plan = RunPlan(kind="adpr", world="open", settings={"protocol": "a", "seed": 0, "roi": None}, data="old")
    with pytest.raises(KeyboardInterrupt), unfinished(tmp_path, plan):
        state = write(tmp_path / UNFINISHED / "1/checkpoint.safetensors", "")
        raise KeyboardInterrupt
    assert state.exists()
    with unfinished(tmp_path, plan.replace(data="new")):
        assert not state.exists()


def test_the_report_has_curves_and_attributes_and_leaks_are_refused(project):
    summary = periroi.evaluate("runs/adpr", "runs/baseline", workers=1)
    assert summary.eer < 0.3
    assert all(text in Page(summary.page).text for text in ("Training", "Balanced accuracy"))
    assert {"loss-adpr.pdf", "val-adpr.pdf"} <= {path.name for path in summary.folder.glob("figures/*")}

    test = rows("manifests/a/open/test.csv")
    model = periroi.load_model("runs/adpr")
    male = model(model.prepare(*map(torch.tensor, arrays_of(test, "manifests/a/open")))).attributes["gender"].argmax(1)
    expected = balanced_accuracy_score([row["gender"] == "male" for row in test], male.bool())
    assert summary.attributes["adpr"]["gender"]["balanced_accuracy"] == pytest.approx(expected)
    assert (summary.attributes["adpr"]["gender"]["majority_rate"], summary.attributes["baseline"]) == (0.5, {})

    periroi.protocol("a", split="0/0/100", out="all")
    with pytest.raises(PeriroiError, match="holds 12 people"):
        periroi.evaluate("runs/adpr", on="a/all")


def arrays_of(table, folder):
    crops = np.stack([read_rgb(Path(folder, row["path"])) for row in table])
    return crops, np.array([row["side"] == "left" for row in table])


def test_the_closed_world_scores_by_softmax_with_partly_missing_labels(project):
    table = rows("manifests/a/manifest.csv")
    write_rows(
        "manifests/a/manifest.csv", [row | {"gender": row["gender"] * (int(row["subject"]) > 3)} for row in table]
    )
    periroi.protocol("a", world="closed", where="subject<8")
    options = {"recipe": "paper", "attributes": "Gender, ethnicity", "epochs": [3, 1, 1], "out": "runs/paper"}
    assert periroi.train("a/closed", config=TINY | {"backbone": "test_convnext"}, **options).attributes == ["gender"]
    summary = periroi.evaluate("runs/paper", workers=1)
    assert (list(summary.results["paper"]["one_eye"]), summary.attributes["paper"]["gender"]["eyes"]) == (
        ["cosine", "softmax"],
        8,
    )

    test, model = rows("manifests/a/closed/test.csv"), periroi.load_model("runs/paper")
    logits = model(model.prepare(*map(torch.tensor, arrays_of(test, "manifests/a/closed")))).logits.log_softmax(1)
    classes = json.loads(Path("runs/paper/run.json").read_text())["models"][0]["classes"]
    expected = [logits[n, classes.index(f"a/{row['subject']}/{row['side']}")].item() for n, row in enumerate(test)]
    found = np.loadtxt(summary.folder / "scores/paper/softmax-one_eye/genuine.txt")
    assert sorted(found) == pytest.approx(sorted(expected), abs=1e-4)


def test_networks_of_one_structure_share_a_graph_and_keep_their_own_weights():
    """A ViT has small weights that an export would gladly merge into the graph."""
    recipe = adpr_model.Recipe().changed(backbone="test_vit", weights="random", size=(32, 32), whiten=False)
    crops = np.random.default_rng(0).integers(0, 256, (3, 24, 32, 3), np.uint8)
    left = np.array([True, False, True])
    for _ in range(2):
        model = recipe.build(4)
        weights = weights_with_graph(adpr_model.Embedder(model), (32, 24))
        (in_onnx,) = onnx_session(weights[GRAPH].tobytes(), weights).run(None, {"crops": crops, "left": left})
        assert in_onnx == pytest.approx(torch_network(model, False, "cpu")(crops, left)[0], abs=1e-4)


def test_embed_export_and_torch_agree(project):
    script = "import periroi, sys; periroi.embed('runs/adpr', 'a'); print(bool({'torch', 'onnx'} & {*sys.modules}))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
    table = rows("manifests/a/manifest.csv")
    with np.load("a.npz") as saved:
        assert saved["path"].tolist() == [row["path"] for row in table]
        embeddings = saved["embedding"]
    assert np.linalg.norm(embeddings, axis=1) == pytest.approx(np.ones(128), abs=1e-5)

    crops, left = arrays_of(table, "manifests/a")
    assert "Wrote adpr.onnx" in cli("export", "runs/adpr").stdout
    session = onnxruntime.InferenceSession("adpr.onnx", providers=["CPUExecutionProvider"])
    for count in 1, 128:
        exported = session.run(["embedding"], {"crops": crops[:count], "left": left[:count]})[0]
        assert exported == pytest.approx(embeddings[:count], abs=1e-5)
    assert torch_network(periroi.load_model("runs/adpr"), False, "cpu")(crops, left)[0] == pytest.approx(
        embeddings, abs=1e-4
    )
    assert str(Path(adpr_model.__file__).parent).encode() not in Path("adpr.onnx").read_bytes()

    assert (periroi.export("runs/adpr").size, periroi.embed("runs/adpr", "a").dimensions) == ((160, 120), 512)
    assert periroi.embed("runs/baseline", "manifests/a/open/test.csv", workers=1).file == Path("open-test.npz")
    for refused in lambda: periroi.embed("runs/baseline", "a"), lambda: periroi.export("runs/adpr", out="a.npz"):
        with pytest.raises(PeriroiError, match="holds something else"):
            refused()
    with pytest.raises(PeriroiError, match="no network"):
        periroi.export("runs/baseline")


@pytest.mark.parametrize("run", ["runs/adpr", "runs/baseline"])
def test_compare_takes_photos_and_crops_alike(project, photos, run):
    periroi.crop(photos, name="two")
    crops = [Path("manifests/two", row["path"]) for row in rows("manifests/two/manifest.csv")]
    both = periroi.compare(run, ASTRONAUT, HOPPER)
    each = [periroi.compare(run, crops[side], crops[2 + side]) for side in (0, 1)]
    assert both.score == pytest.approx((each[0].score + each[1].score) / 2, abs=1e-5)
    assert (both.sides, each[1].sides) == (["right", "left"], ["left"])
    loose = periroi.compare(run, shutil.copy(crops[1], "eye.png"), HOPPER)
    assert (loose.sides, loose.score) == (["left"], pytest.approx(each[1].score, abs=1e-5))
    own = Path("manifests/a/open", splits("manifests/a/open")["val"][0]["path"])
    assert "The same person" in cli("compare", run, own, own, "--fmr", 0.1).stdout
    assert "No verdict. The 6 people who set the thresholds are too few" in cli("compare", run, own, own).stdout

    blank = save("blank.png", np.zeros((300, 300), np.uint8))
    for a, options, message in (
        (crops[1], {}, "left eye and .* right one"),
        (blank, {}, "no clear eye"),
        ("absent.jpg", {}, "absent.jpg"),
        (HOPPER, {"fmr": 5}, "fraction"),
        (HOPPER, {"repeat": 2}, "no repeat 2"),
    ):
        with pytest.raises(PeriroiError, match=message):
            periroi.compare(run, a, crops[0], **options)


def test_identify_ranks_first_the_person_whom_a_photo_shows(project):
    test = splits("manifests/a/open")["test"]
    probe = Path("manifests/a/open", test[0]["path"])
    gallery = write_rows("manifests/a/open/gallery.csv", test[2:])
    found = periroi.identify("runs/baseline", probe, gallery=gallery, top=3, workers=1)
    assert (found.candidates[0].subject, found.people, found.photos) == (test[0]["subject"], 4, 15)
    assert len(found.candidates) == 3
    own = periroi.identify("runs/adpr", probe, gallery="a", workers=1).candidates[0]
    assert (own.photo, own.score) == (test[0]["photo"], pytest.approx(1, abs=1e-5))


def test_a_gallery_is_embedded_once_until_it_changes(project, monkeypatch):
    table, counts, extract = rows("manifests/a/manifest.csv"), [], Adpr.extract
    monkeypatch.setattr(Adpr, "extract", lambda self, *eyes: counts.append(len(eyes[0])) or extract(self, *eyes))
    probe = Path("manifests/a", table[0]["path"])
    assert periroi.identify("runs/adpr", probe, gallery="a") == periroi.identify("runs/adpr", probe, gallery="a")
    shutil.copy(probe, Path("manifests/a", table[-2]["path"]))
    found = periroi.identify("runs/adpr", probe, gallery="a", top=2).candidates
    assert ({candidate.subject for candidate in found}, counts) == ({"0", "9"}, [64, 64, 1, 1, 64, 64, 1])


def test_a_run_starts_from_another_on_several_protocols_and_inherits_its_people(project):
    periroi.crop("b", **invent_photos("b", range(20, 25)))
    periroi.protocol("b", split="60/0/40")
    photos = invent_photos("c", range(30, 33))
    for shot in 1, 2, 3:
        Path(f"c/32/{shot}.png").unlink()
    periroi.crop("c", **photos)
    periroi.protocol("c", split="100/0/0")
    still = "--epochs", 1, "--learning-rate", 1e-9, "--workers", 1
    printed = cli("train", "b", "c", "--from", "runs/adpr", "--out", "runs/tuned", *still).stdout
    assert "Left out 1 person with only one photo" in printed

    trained = values(splits("manifests/b/open")["train"])
    classes = json.loads(Path("runs/tuned/run.json").read_text())["models"][0]["classes"]
    assert classes == [*(f"b/{subject}" for subject in sorted(trained)), "c/30", "c/31"]
    assert values(rows("runs/tuned/fitted.csv")) == values(rows("runs/adpr/fitted.csv")) | trained | {"30", "31", "32"}
    before, after = (dict(periroi.load_model(run).named_parameters()) for run in ("runs/adpr", "runs/tuned"))
    assert all(torch.allclose(before[name], after[name], atol=1e-6) for name in before if "softmax" not in name)

    periroi.protocol("a", split="0/0/100", out="all")
    with pytest.raises(PeriroiError, match="holds 12 people"):
        periroi.evaluate("runs/tuned", on="a/all")
    again = {"from_run": "runs/adpr", "out": "runs/tuned", "epochs": 1, "learning_rate": 1e-9}
    assert periroi.train("b", "c", **again).up_to_date
    with pytest.raises(PeriroiError, match="other_protocols"):
        periroi.train("b", **again)


def test_sources_that_leak_or_do_not_fit_are_refused_before_training(project):
    periroi.protocol("a", split="38/37/25", seed=1, out="other")
    periroi.protocol("a", split="0/0/100", out="all")
    periroi.protocol("a", split="38/37/25", repeats=2, out="two")
    for protocols, options, message in (
        (["a", "a/other"], {}, "The test of .*open holds .* that .*other would train"),
        (["a/other"], {"from_run": "runs/adpr"}, "The test of .*other holds .* fitted or validated on.*fitted.csv"),
        (["a", "a/all"], {}, "all has no training split"),
        (["a", "a/two"], {}, "two has 2 repeats"),
        (["a"], {"from_run": "runs/baseline"}, "no ADPR network"),
        (["a"], {"from_run": "runs/adpr", "size": (64, 48)}, "decides the setting size"),
        (["a"], {"from_run": "runs/adpr", "out": "runs/adpr"}, "would be lost"),
    ):
        with pytest.raises(PeriroiError, match=message):
            periroi.train(*protocols, **{"out": "runs/new"} | options)
    assert not Path("runs/new").exists()


def test_a_run_that_learnt_from_frames_takes_close_ups(project):
    periroi.crop("close", extent=(1.2, 0.9), **invent_photos("close", range(20, 23), frame=(130, 40)))
    periroi.protocol("close", split="0/0/100")
    assert periroi.evaluate("runs/adpr", on="close", workers=1).eer < 0.4
    with pytest.raises(PeriroiError, match="would be padding"):
        periroi.evaluate("runs/baseline", on="close", workers=1)


def test_ablate_reports_every_variant(project):
    periroi.protocol("a", split="25/0/25", out="small")
    summary = periroi.ablate("a/small", seeds=2, config=TINY, epochs=1, workers=1)
    pr, _, whole = summary.variants
    assert [variant.name for variant in summary.variants] == ["PR", "JPR (no attribute)", "JPR (gender)"]
    assert [list(variant.accuracies) for variant in summary.variants] == [["gender"], [], ["gender"]]
    changes = np.subtract(whole.eers, pr.eers)
    assert whole.interval == pytest.approx(changes.mean() + np.array([-1, 1]) * 12.706 * np.ptp(changes) / 2, abs=1e-3)
    assert all(text in Page(summary.page).text for text in (summary.verdict, "Before fusion"))
    assert periroi.embed("runs/ablation/seed-1/0-pr", "a").dimensions == 1024
    with pytest.raises(PeriroiError, match="nothing to fuse"):
        periroi.ablate("a", attributes="ethnicity")


def test_dropped_fusion_is_reported_and_gives_an_ablation_no_verdict(project, monkeypatch):
    monkeypatch.setattr(adpr_model.training, "pr_block_is_best", lambda history: True)
    periroi.protocol("a", split="25/0/25", out="small")
    summary = periroi.ablate("a/small", seeds=1, config=TINY, epochs=1, workers=1)
    assert "cannot show whether fusion helps: 2 JPR runs ended as the PR block" in summary.verdict
    report = periroi.evaluate("runs/ablation/seed-0/2-jprgender", workers=1)
    assert "the network is that block alone" in Page(report.page).text


def test_torchrun_has_one_writer(project):
    printed = torchrun(
        "-m", "periroi", "train", "a", "--out", "runs/two", "--config", write("tiny.toml", TOML), "--json"
    )
    one, two = (json.loads(Path(f"runs/{name}/run.json").read_text()) for name in ("adpr", "two"))
    assert json.loads(printed)["val_eer"] == two["val_eer"]
    assert two["models"][0]["history"][0]["loss"] == pytest.approx(one["models"][0]["history"][0]["loss"], rel=0.2)
    assert values(rows("runs/two/fitted.csv")) == values(rows("runs/adpr/fitted.csv"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epocs = 3", "unknown setting 'epocs'"),
        ("[train]\nepochs = 3", "unknown setting 'train'"),
        ("epochs = '3'", "epochs must be a whole number"),
        ("epochs: 3", "not TOML"),
        ("dropout = 1.5", "dropout must be 0 to 0.95"),
        ("learning_rate = nan", "learning_rate must be"),
        ("Batch-Size = 8\nbatch_size = 8", "two spellings"),
        ("recipe = 'best'", "Unknown recipe"),
        ("extent = 'wide'", "width, height"),
        ("attributes = ['hat']", "'hat' is no label"),
        ("backbone = 'resnet19'", "no backbone"),
        ("\ufeffweights = 'none.safetensors'\r\n", "settings.none.safetensors are no"),
    ],
)
def test_bad_settings_are_named(made, text, message):
    with pytest.raises(PeriroiError, match=message):
        periroi.train(made / "manifests/a/open", config=write("settings/mine.toml", text))
    assert not Path("runs/adpr").exists()


def test_an_unreadable_crop_or_a_second_writer_stops_it_before_training(project):
    with locked(Path("runs/adpr")), pytest.raises(PeriroiError, match="Another periroi"):
        periroi.train("a", config=TINY)
    before, seen = contents("runs/adpr"), []
    crop = Path("manifests/a/open", splits("manifests/a/open")["val"][-1]["path"])
    crop.write_bytes(crop.read_bytes()[:500])
    with pytest.raises(PeriroiError, match=crop.name):
        periroi.train("a", config=TINY, progress=lambda status: seen.append(status.task))
    assert (set(seen) <= {"decoding"}, contents("runs/adpr")) == (True, before)
