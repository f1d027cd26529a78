"""Accuracy against annotated landmarks, on people whom the locator never saw."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import scenes
from helpers import corners, rows, splits, values
from test_how_to import DOCS, follow

import periroi


def corner_error(cases):
    errors = []
    for image, truth in cases:
        found = scenes.corners_of(periroi.find_eyes(image))
        errors.append(abs(found - truth).mean() / abs(np.subtract(*truth.mean(1))) if len(found) == 2 else np.inf)
    return 100 * np.array(errors)


def cases(data, name):
    return [(scenes.read_rgb(path), truth) for path, truth in scenes.annotated_photos(data, name, 0).items()]


@pytest.mark.parametrize(("name", "most"), [("london", 2.0), ("imm", 4.8)])
def test_corners_are_exact_with_and_without_a_mask(data, name, most):
    photos, rng = cases(data, name), np.random.default_rng(1)
    plain = corner_error(photos).mean()
    masked = corner_error((scenes.masked(image, truth, rng), truth) for image, truth in photos)
    assert plain < most
    assert (masked < 25).mean() >= 0.98
    assert masked[masked < 25].mean() < 1.25 * plain


def test_sharp_close_ups_are_located(data):
    rng, errors = np.random.default_rng(1), []
    for image, pair in cases(data, "london"):
        for side, eye in zip(("right", "left"), pair, strict=True):
            picture, truth = scenes.closeup(image, eye, rng)
            found = periroi.find_eyes(picture, input="eyes")
            if [crop.eye.side for crop in found] == [side]:
                errors.append(abs(scenes.corners_of(found) - truth).mean() / abs(truth[0] - truth[1]))
    assert len(errors) >= 102
    assert np.mean(errors) < 0.07


def test_lfw_gives_the_central_face(data):
    for person in sorted((data / "lfw").iterdir())[::8]:
        shutil.copytree(person, f"in/{person.name}", copy_function=shutil.copyfile)
    summary = periroi.crop("in", labels=data / "lfw-labels.csv")
    table = rows(summary.manifest)
    assert (summary.layout, values(table, "population")) == ("lfw", {"lfw"})
    assert values(table, "gender") == {"male", "female"}
    assert summary.eyes >= 0.98 * 2 * summary.photos
    assert (abs(corners(table)[:, 1] - (125 + 113j)) > 45).sum() <= 2


def against_truth(summary, truth_file):
    """Return each true eye's row, and the error of its corners in eye widths."""
    found, truth = {(row["source"], row["side"]): row for row in rows(summary.manifest)}, rows(truth_file)
    table = [found[row["source"], row["side"]] for row in truth]
    assert [row["subject"] for row in table] == [row["person"] for row in truth]
    expected = corners(truth)
    return table, truth, abs(corners(table) - expected).mean(1) / abs(expected[:, 0] - expected[:, 1])


def test_frgc_from_photos_to_protocols(trees):
    summary = periroi.crop(trees / "frgc")
    assert (summary.layout, summary.photos, summary.eyes, summary.subjects) == ("frgc", 816, 1632, 102)
    table, truth, errors = against_truth(summary, trees / "frgc-truth.csv")
    assert [row["gender"] for row in table] == [row["gender"] for row in truth]
    assert values(table, "ethnicity") == {"White", "Asian", "Asian-Middle-Eastern", "Black-or-African-American", ""}
    assert errors.max() < 0.2

    test = splits(periroi.protocol("frgc").folder)["test"]
    assert (len(test), values(test, "side"), values(test, "day")) == (68 * 4, {"right"}, {"2002-269", "2002-317"})
    closed = splits(periroi.protocol("frgc", world="closed").folder)
    assert {season for part in closed.values() for season in values(part, "season")} == {"Spring2004"}
    assert periroi.protocol("frgc", out="all", all_photos=True).splits["test"].eyes == 1632
    assert periroi.protocol("frgc", out="late", where="season=Spring2004").splits["test"].eyes == 408
    assert periroi.check("frgc").ok


def test_ubipr_and_ubiris_from_photos_to_protocols(trees):
    table, truth, errors = against_truth(periroi.crop(trees / "ubipr"), trees / "ubipr-truth.csv")
    assert (errors.max(), values(table, "landmarks"), values(table, "mended")) == (0, {"annotated"}, {""})
    assert values(table, "pose") == {"-30", "0", "30"}
    genders = {row["person"]: row["gender"] for row in truth}
    table, _, errors = against_truth(periroi.crop(trees / "ubiris"), trees / "ubiris-truth.csv")
    assert errors[[int(row["subject"]) % 2 == 0 for row in table]].mean() < 0.12

    ubipr = splits(periroi.protocol("ubipr").folder)
    assert [len(values(part)) for part in ubipr.values()] == [18, 3, 9]
    summary = periroi.protocol("ubiris", exclude="ubipr-subjects")
    test = splits(summary.folder)["test"]
    assert (summary.excluded, summary.remaining) == (21, 19)
    assert values(test).isdisjoint(values(ubipr["train"] + ubipr["val"]))
    assert all(row["gender"] == genders.get(row["subject"], "") for row in test)
    assert periroi.check().ok

    first = splits(periroi.protocol("ubiris", split="0/0/35", force=True).folder)["test"]
    then = splits(periroi.protocol("ubipr", exclude="ubiris:test", force=True).folder)
    assert len(values(first)) == 14
    assert all(values(first).isdisjoint(values(part)) for part in then.values())
    assert periroi.check().ok


def test_a_papers_whole_design(trees):
    Path("UBIPr").symlink_to(trees / "ubipr")
    assert "significant" in follow("a-papers-experiment")
    stored = json.loads(Path("paper/metrics.json").read_text())
    assert [*stored["runs"]] == ["resnet", "mobilenet", "fusion"]
    assert all(run["leak_checked"] for run in stored["runs"].values()) and stored["auc"] > 0.75
    assert len(stored["differences"]) == 3
    assert {*stored["matrix"]["cells"]["fusion"]["4"]} == {"5", "6", "7", "8"}
    page = (DOCS / "a-papers-experiment.md").read_text("utf-8")
    assert all(Path("paper", name).is_file() for name in re.findall(r"`([\w/-]+\.(?:tex|pdf|json|html))`", page))
