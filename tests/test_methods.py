"""Anybody's method in `evaluate`, and the report that compares several."""

import json
import re
import shutil
from pathlib import Path

import matplotlib.figure
import numpy as np
import onnx
import pytest
import torch
from browsers import chromium, find_chromium
from helpers import cli, invent_photos, rows, splits, write, write_rows
from onnx import TensorProto, helper
from scenes import read_rgb
from sklearn.linear_model import LogisticRegression
from test_inspect import Page
from test_metrics import exact_eer

import periroi
from periroi import PeriroiError
from periroi.matchers.onnx_network import OnnxNetwork


@pytest.fixture(scope="module")
def cropped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("methods")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        periroi.crop("a", size=(32, 24), **invent_photos("a", range(16)))
        table = rows("manifests/a/manifest.csv")
        # A person's invented photos are so alike that some would be taken for copies.
        write_rows(
            "manifests/a/manifest.csv",
            [row | {"fingerprint": "", "camera": "xy"[int(row["source"][-5]) % 2]} for row in table],
        )
        periroi.protocol("a", split="25/25/50")
    return folder / "manifests"


@pytest.fixture
def manifest(cropped):
    shutil.copytree(cropped, "manifests")
    return rows("manifests/a/manifest.csv")


def invented_vectors(table, noise, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(16, 12))[[int(row["subject"]) for row in table]] + noise * rng.normal(size=(len(table), 12))


def npz(name, table, vectors):
    np.savez(name, path=[row["path"] for row in table], embedding=vectors)
    return name


def cosines(table, vectors, split="manifests/a/open/test.csv"):
    """Return the cosine and the truth of each pair of a split."""
    unit = dict(zip((row["path"] for row in table), vectors / np.linalg.norm(vectors, axis=1)[:, None], strict=True))
    eyes = [(unit[row["path"].lstrip("./")], row["subject"], row["side"]) for row in rows(split)]
    pairs = [(a[0] @ b[0], a[1] == b[1]) for n, a in enumerate(eyes) for b in eyes[:n] if a[2] == b[2]]
    return np.array([score for score, _ in pairs]), np.array([same for _, same in pairs])


def eer_of(scores, same):
    return pytest.approx(exact_eer(scores[same], scores[~same]), abs=1e-6)


def pooling_onnx(path, shape, channels_last=False):
    """A network that averages each 2x2 pixels and takes away a half."""
    nodes = [
        helper.make_node("Transpose", ["x"], ["first"], perm=[0, 3, 1, 2] if channels_last else [0, 1, 2, 3]),
        helper.make_node("AveragePool", ["first"], ["pooled"], kernel_shape=[2, 2], strides=[2, 2]),
        helper.make_node("Sub", ["pooled", "half"], ["y"]),
    ]
    ends = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, own)] for name, own in (("x", shape), ("y", None)))
    graph = helper.make_graph(nodes, "pool", *ends, [helper.make_tensor("half", TensorProto.FLOAT, [], [0.5])])
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)]), path)
    return path


class Pooling(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.dropout = torch.nn.Dropout(0.9)

    def forward(self, pixels):
        return self.dropout(torch.nn.functional.avg_pool2d(pixels, 2) - 0.5)


def pooled(crops):
    return crops.reshape(len(crops), 12, 2, 16, 2, 3).mean(axis=(2, 4)).reshape(len(crops), -1) / 255 - 0.5


def test_one_method_in_every_form_gets_the_same_figures(manifest):
    vectors = pooled(np.stack([read_rgb(Path("manifests/a", row["path"])) for row in manifest]))
    unit = dict(zip((row["path"] for row in manifest), vectors / np.linalg.norm(vectors, axis=1)[:, None], strict=True))
    periroi.protocol("a", list_pairs="pairs.csv")
    turned = [
        {
            "Reference": row["probe"],
            "Probe": row["reference"],
            "Distance": 1 - unit[row["probe"]] @ unit[row["reference"]],
        }
        for row in rows("pairs.csv")
    ]
    module = Pooling()
    summary = periroi.evaluate(
        npz("mine.npz", manifest[::-1], 1e25 * vectors[::-1]),
        pooling_onnx("mine.onnx", ["n", 3, "h", "w"]),
        f"fixed={pooling_onnx('fixed.onnx', [5, 24, 32, 3], channels_last=True)}",
        write_rows("scores.csv", turned),
        pooled,
        {"torch": module, "bound": module.forward},
        on="a",
        workers=1,
    )
    assert (
        [*summary.results]
        == summary.unchecked
        == ["mine.npz", "mine.onnx", "fixed", "scores", "pooled", "torch", "bound"]
    )
    scores, same = cosines(manifest, vectors)
    for name, views in summary.results.items():
        (figures,) = views["one_eye"].values()
        assert figures["eer"] == eer_of(scores, same), name
        assert summary.transfers[name].set_on == "the val of a/open"
        assert len(rows(next(summary.folder.glob(f"scores/{name}/*/bob.csv")))) == len(scores)
    assert module.dropout.training
    assert "No leak check was possible for mine.npz" in Page(summary.page).text
    assert len(summary.differences) == 21 and not any(own.significant for own in summary.differences)


def test_a_networks_pixels_and_sides_are_as_the_user_says(manifest):
    given = {}

    class Spy(torch.nn.Module):
        def forward(self, pixels, left):
            given.setdefault("module", (pixels[0].numpy(), bool(left[0])))
            return pixels

    def function(crops, left):
        given.setdefault("function", (crops[0], bool(left[0])))
        return crops

    periroi.protocol("a", split="0/0/100", out="all")
    periroi.evaluate(Spy(), function, on="a/all", pixels="Spy=imagenet", workers=1, scores="none")
    crop = read_rgb(Path("manifests/a", manifest[0]["path"]))
    assert np.array_equal(given["function"][0], crop)
    expected = (crop / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    assert given["module"][0] == pytest.approx(expected.transpose(2, 0, 1), abs=1e-5)
    assert given["module"][1] == given["function"][1] == (manifest[0]["side"] == "left")


def test_broken_methods_are_refused_with_their_rows(manifest):
    vectors = invented_vectors(manifest, 1)
    tested = next(
        n for n, row in enumerate(manifest) if "../" + row["path"] == rows("manifests/a/open/test.csv")[3]["path"]
    )
    crop = re.escape(manifest[tested]["path"])
    periroi.protocol("a", list_pairs="pairs.csv")
    pairs = [row | {"score": row["genuine"]} for row in rows("pairs.csv")]
    np.savez("pickled.npz", path=np.array([row["path"] for row in manifest], object), embedding=vectors)
    is_tested = np.arange(len(manifest))[:, None] == tested
    for method, message in [
        (
            npz("short.npz", manifest[:tested] + manifest[tested + 1 :], np.delete(vectors, tested, 0)),
            f"1 crop.*{crop}",
        ),
        (npz("nan.npz", manifest, np.where(is_tested, np.nan, vectors)), f"NaN.*1 crop.*{crop}"),
        (npz("zero.npz", manifest, np.where(is_tested, 0, vectors)), f"all zeros for 1 crop.*{crop}"),
        (
            npz("twice.npz", [*manifest, manifest[tested]], np.r_[vectors, vectors[:1] + 1]),
            f"two embeddings for {crop}",
        ),
        (npz("shape.npz", manifest, vectors[1:]), "a row of numbers for each path"),
        ("pickled.npz", "pickled"),
        (write("text.npz", "text"), "no .npz file"),
        (write("text.onnx", "text"), "cannot be loaded as ONNX"),
        (pooling_onnx("odd.onnx", ["n", 5, 24, 32]), "one batch of images"),
        (write("model.pt", ""), "takes the loaded module"),
        ("absent.npz", "no file absent.npz"),
        (write_rows("few.csv", pairs[:-1]), f"no score for 1 pair.*{re.escape(pairs[-1]['probe'])}.*--list-pairs"),
        (write_rows("empty.csv", [*pairs[:-1], pairs[-1] | {"score": ""}]), "no score for 1 pair"),
        (write_rows("two.csv", [*pairs, pairs[-1] | {"score": 5}]), "two scores"),
        (write_rows("low.csv", [row | {"score": -int(row["score"])} for row in pairs]), "distance if lower"),
        ("pairs.csv", "probe, reference and score"),
        (lambda crops: np.ones(len(crops)), "a vector for each crop"),
        (lambda crops: {"embedding": crops}, "gave a dict"),
        (lambda crops: np.full((len(crops), 2), np.inf), "infinity"),
    ]:
        with pytest.raises(PeriroiError, match=message):
            periroi.evaluate(method, on="a", workers=1)
    assert not [*Path("reports").glob("*/*")]


def test_stated_training_people_are_checked_for_leaks(manifest):
    mine = npz("mine.npz", manifest, invented_vectors(manifest, 1))
    assert periroi.evaluate(mine, on="a", trained_on="a:train").unchecked == []
    tested = splits("manifests/a/open")["test"][0]["subject"]
    for who, message in [
        ("a", "holds 8 people"),
        ({"mine": write("ids.txt", f"subject\n{tested}\n")}, rf"holds 1 person \({tested}\)"),
        ("vggface2", "names nobody"),
        ("a/open:test", "holds 8 people"),
        ("other=a:train", "the methods are: mine"),
    ]:
        with pytest.raises(PeriroiError, match=message):
            periroi.evaluate(mine, on="a", trained_on=who)
    periroi.protocol("a", world="closed")
    assert periroi.evaluate(mine, on="a/closed", trained_on="manifests/a/closed/train.csv").rank1 > 0.25
    with pytest.raises(PeriroiError, match=r"holds \d+ photos"):
        periroi.evaluate(mine, on="a/closed", trained_on="a")


def test_fusion_is_fitted_on_val_and_differences_are_reported_everywhere(manifest):
    methods = {"good_1": invented_vectors(manifest, 0.6), "poor": invented_vectors(manifest, 3, seed=1)}
    files = [npz(f"{name}.npz", manifest, vectors) for name, vectors in methods.items()]
    printed = cli("evaluate", *files, "--on", "a", "--fuse", "--out", "out").stdout
    stored = json.loads(Path("out/metrics.json").read_text())

    val, same = zip(*(cosines(manifest, own, "manifests/a/open/val.csv") for own in methods.values()), strict=True)
    test, truth = zip(*(cosines(manifest, own) for own in methods.values()), strict=True)
    val, test = np.array(val).T, np.array(test).T
    model = LogisticRegression(class_weight="balanced").fit((val - val.mean(0)) / val.std(0), same[0])
    fused = model.decision_function((test - val.mean(0)) / val.std(0))
    assert stored["runs"]["fusion"]["one_eye"]["logistic"]["eer"] == eer_of(fused, truth[0])

    first, *others = stored["differences"]
    assert [(own["first"], own["second"]) for own in others] == [("good_1", "fusion"), ("poor", "fusion")]
    eers = [stored["runs"][name]["one_eye"]["cosine"]["eer"] for name in methods]
    assert first["difference"] == pytest.approx(eers[0] - eers[1])
    assert first["interval"][0] < first["difference"] < first["interval"][1] < 0 and first["significant"]
    points = f"{-100 * first['difference']:.2f}"
    assert f"good_1 - poor: -{points} (" in printed
    assert rf"good\_1 $-$ poor & $-${points}{{*}}" in Path("out/table.tex").read_text()
    assert f"\u2212{points}*" in Page(Path("out/report.html")).text
    assert stored["verdict"] in Page(Path("out/report.html")).text

    periroi.protocol("a", split="0/0/100", out="all")
    with pytest.raises(PeriroiError, match="has no val"):
        periroi.evaluate(*files, on="a/all", fuse=True)
    test_rows = rows("manifests/a/open/test.csv")
    with pytest.raises(PeriroiError, match="lacks crops of the val"):
        periroi.evaluate(files[0], npz("part.npz", test_rows, invented_vectors(test_rows, 1)), on="a", fuse=True)


def test_several_tests_share_a_report_and_never_one_anothers_embeddings(manifest):
    shutil.copytree("manifests/a", "manifests/b")
    periroi.protocol("b", split="0/0/100", force=True)
    periroi.protocol("a", enrol="camera=x", templates=2, split="25/25/50", out="cross")
    vectors = {name: invented_vectors(manifest, 1.5, seed) for seed, name in enumerate("ab")}
    for name, own in vectors.items():
        npz(f"{name}.npz", manifest, own)
    with pytest.raises(PeriroiError, match=r"could be .*\{dataset\}"):
        periroi.evaluate("a.npz", on=["a", "b"])

    assert (
        cli(
            "evaluate", "m={dataset}.npz", "--on", "a", "--on", "b", "--on", "a/cross", "--on", "a/open", "--out", "o"
        ).exit_code
        == 0
    )
    stored = json.loads(Path("o/metrics.json").read_text())
    assert [*stored["tests"]] == ["a/open", "b/open", "a/cross"]
    for name, own in vectors.items():
        assert stored["tests"][f"{name}/open"]["eer"] == eer_of(
            *cosines(manifest, own, f"manifests/{name}/open/test.csv")
        )
    assert stored["eer"] == stored["tests"]["a/open"]["eer"]
    assert stored["tests"]["a/cross"]["runs"]["m"]["one_eye"]["cosine"]["repeats"][0]["genuine"] == 8 * 2 * 2
    assert re.findall(r"textit\{(.*?)\}", Path("o/table.tex").read_text()) == [*stored["tests"]]
    assert all(Path("o", part, "b-open").is_dir() for part in ("figures", "tables", "scores", "bob"))


def test_each_fold_takes_its_own_file_and_groups_count_everybody(manifest):
    periroi.protocol("a", folds=4, matrix="camera", out="folds", list_pairs="pairs.csv")
    by_fold = [invented_vectors(manifest, 1.5, seed) for seed in range(4)]
    for number, vectors in enumerate(by_fold, 1):
        npz(f"fold{number}.npz", manifest, vectors)
    place = {row["path"]: number for number, row in enumerate(manifest)}

    def cosine(row):
        a, b = (by_fold[int(row["repeat"]) - 1][place[row[end]]] for end in ("probe", "reference"))
        return a @ b / np.linalg.norm(a) / np.linalg.norm(b)

    table = write_rows("table.csv", [row | {"score": cosine(row)} for row in rows("pairs.csv")])
    summary = periroi.evaluate("fold{repeat}.npz", table, on="a/folds", by="gender", fmr=0.1, quality="eye_width:low")
    tests = (f"manifests/a/folds/repeat-{number}/test.csv" for number in range(1, 5))
    eers = [eer_of(*cosines(manifest, *own)).expected for own in zip(by_fold, tests, strict=True)]
    assert (summary.eer, summary.deviation["eer"]) == pytest.approx((np.mean(eers), np.std(eers, ddof=1)))
    low, high = summary.intervals["fold"]["one_eye"]["cosine"]["eer"]  # Four people alone would have none.
    assert low < summary.eer < high
    assert summary.differences[0].difference == pytest.approx(0)
    assert summary.matrix["fold"]["x"] == pytest.approx(summary.matrix["table"]["x"])
    assert summary.matrix["fold"]["x"]["y"] == summary.matrix["fold"]["y"]["x"]

    stored = json.loads(summary.metrics.read_text())
    women, men = (group["figures"] for group in stored["covariates"]["gender"] if group["run"] == "fold")
    measures = stored["differentials"]["gender"]["fold"]
    assert measures["fnmr"]["gini"] == pytest.approx(abs(women["fnmr"] - men["fnmr"]) / (women["fnmr"] + men["fnmr"]))
    assert measures["fmr_between"]["male"]["male"] == pytest.approx(men["fmr"])
    assert men["intervals"]["fmr"][0] <= men["fmr"] < men["intervals"]["fmr"][1]
    assert len(stored["discards"]["fnmr"]["table"]["eye_width"]) == len(stored["discards"]["shares"])
    assert f"female & 8 & {8 * 6 * 2} & {4 * 16 * 2} &" in (summary.folder / "tables/groups-gender.tex").read_text()


def test_the_user_chooses_the_rows_and_no_legend_covers_data(manifest, monkeypatch):
    periroi.baseline("a", out="park", workers=1)
    mine = {"../<b>&": npz("mine.npz", manifest, invented_vectors(manifest, 1))}

    def labels(**options):
        table = periroi.evaluate("park", mine, on="a", workers=1, **options).table.read_text()
        return re.findall(r"(?m)^([^ %\\].*?) &", table.replace(r"\textless{}b\textgreater{}\&", "mine"))

    assert labels(show=["park:hog", "sift"], figures="rank1") == [
        *("Method", "park: hog", "park: sift", "../mine", "park: mlp $-$ ../mine")
    ]
    for wrong in {"show": "park:cosine"}, {"figures": "speed"}, {"quality": "gender"}, {"fmr": 1}:
        with pytest.raises(PeriroiError):
            labels(**wrong)

    legends = []

    def check(figure, path, **options):
        if path.endswith(".png"):
            legend, plot = figure.legends[0].get_window_extent(), figure.axes[0].xaxis.get_tightbbox()
            legends.append(0 <= legend.x0 < legend.x1 <= figure.bbox.x1 and 0 <= legend.y0 < legend.y1 <= plot.y0)
        Path(path).touch()

    monkeypatch.setattr(matplotlib.figure.Figure, "savefig", check)
    assert labels() == ["Method", "park", "../mine", "park $-$ ../mine"]
    assert len(legends) > 10 and all(legends)


def test_a_frozen_backbone_is_whitened_on_train_and_exports(manifest):
    summary = periroi.baseline("a", features="test_resnet", weights="random", size=(64, 48), workers=1)
    assert summary.run == Path("runs/test_resnet")
    assert periroi.baseline("a", features="test_resnet", weights="random", size=(64, 48)).up_to_date
    with np.load(periroi.embed(summary.run, "a", workers=1).file) as stored:
        vectors = stored["embedding"]
    periroi.export(summary.run, out="frozen.onnx")
    tested = periroi.evaluate(summary.run, "frozen.onnx", workers=1, scores="none")
    for views in tested.results.values():
        assert views["one_eye"]["cosine"]["eer"] == eer_of(*cosines(manifest, vectors))
    assert (tested.eer < 0.4, tested.unchecked) == (True, ["frozen"])
    periroi.protocol("a", split="25/25/50", templates=2, force=True)  # Other pairs need other thresholds.
    assert not periroi.baseline("a", features="test_resnet", weights="random", size=(64, 48), workers=1).up_to_date
    assert OnnxNetwork(Path("frozen.onnx"), None).roi == periroi.Roi(size=(32, 24))
    with pytest.raises(PeriroiError, match="timm has no backbone"):
        periroi.baseline("a", features="resnet19")
    with pytest.raises(PeriroiError, match="Name it with --features"):
        periroi.baseline("a", size=(64, 48))


def test_in_a_closed_world_each_method_finds_its_best_sample_before_they_are_fused(manifest):
    periroi.protocol("a", world="closed", split="50/25/25")
    files = [npz(f"m{seed}.npz", manifest, invented_vectors(manifest, 1.5, seed)) for seed in range(2)]
    folder = periroi.evaluate(files, on="a/closed", fuse=True).folder
    one, other, fused = (
        np.loadtxt(next(folder.glob(f"scores/{name}/*/impostor.txt"))) for name in ("m0", "m1", "fusion")
    )
    _, residual, *_ = np.linalg.lstsq(np.c_[one, other, np.ones(len(one))], fused)
    assert residual < 1e-6


def test_scores_that_crowd_together_stay_apart(manifest):
    periroi.protocol("a", list_pairs="pairs.csv")
    pairs = rows("pairs.csv")
    scores = np.random.default_rng(0).normal(size=len(pairs)) + [2 * int(row["genuine"]) for row in pairs]
    tables = {"plain": scores, "crowded": 1 + 1e-10 * scores, "huge": np.exp(25 * scores)}
    files = [
        write_rows(f"{name}.csv", [row | {"score": score} for row, score in zip(pairs, own, strict=True)])
        for name, own in tables.items()
    ]
    plain, *others = (views["one_eye"]["score"] for views in periroi.evaluate(files, on="a").results.values())
    for other in others:
        assert all(other[key] == pytest.approx(plain[key]) for key in ("eer", "auc", "rank1"))


@pytest.mark.drawn
@pytest.mark.skipif(not find_chromium(), reason="needs chromium on the PATH")
def test_the_report_opens_with_its_finding_and_is_whole_in_a_browser(manifest):
    periroi.protocol("a", folds=2, matrix="camera", out="folds")
    methods = {"<b>one": npz("one.npz", manifest, invented_vectors(manifest, 1)), "other": lambda crops: crops}
    summary = periroi.evaluate(methods, on="a/folds", by="gender", quality="sharpness", scores="none", workers=1)
    with chromium() as browser:
        for width in 1280, 820:
            page = browser.new_page(viewport={"width": width, "height": 720})
            page.goto(summary.page.resolve().as_uri())
            assert page.locator("h1 + p").inner_text() == summary.verdict
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate(
                "document.images.length > 10 && [...document.images].every(image => image.naturalWidth)"
            )
            assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
            columns = "row => [...row.cells].reduce((sum, cell) => sum + cell.colSpan, 0)"
            assert page.evaluate(
                f"[...document.querySelectorAll('table')].every(t => new Set([...t.rows].map({columns})).size == 1)"
            )
