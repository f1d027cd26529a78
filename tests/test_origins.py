"""Each row knows the data set that cut it, in whatever manifest it ends up."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ASTRONAUT, HOPPER, invent_photos, rows, splits, values, write_rows
from test_training import TINY

import periroi
from periroi import PeriroiError

NARROW = (1.2, 0.9)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """The same photos cropped wide, narrow and small, and other people's close frames."""
    folder = tmp_path_factory.mktemp("made")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        tables = invent_photos("a", range(8))
        for name, options in ("wide", {}), ("narrow", {"extent": NARROW}), ("small", {"size": (80, 60)}):
            periroi.crop("a", name=name, **options, **tables)
        periroi.crop("close", extent=NARROW, **invent_photos("close", range(30, 33), frame=(140, 36)))
        periroi.protocol("close", split="0/0/100")
        periroi.protocol("wide", split="50/25/25")
        periroi.baseline("wide", out="runs/wide", workers=1)
    return folder


@pytest.fixture(autouse=True)
def project(made, tmp_path):
    for name in "manifests", "runs":
        shutil.copytree(made / name, tmp_path / name)


def rows_of(name, columns=None):
    """A data set's rows, with paths from a folder beside it."""
    table = [row | {"path": f"../{name}/{row['path']}"} for row in rows(f"manifests/{name}/manifest.csv")]
    return [{column: row[column] for column in columns or row} for row in table]


def region_of(run):
    return json.loads(Path(run, "run.json").read_text())["settings"]["roi"]


@pytest.mark.parametrize("order", [("wide", "narrow"), ("narrow", "wide")])
@pytest.mark.parametrize("columns", [None, ("path", "subject", "side")], ids=["whole rows", "bare rows"])
def test_one_eye_from_two_regions_has_one_embedding(order, columns):
    write_rows("manifests/joined/manifest.csv", [row for name in order for row in rows_of(name, columns)[:6]])
    with np.load(periroi.embed("runs/wide", "joined", workers=1).file) as saved:
        first, second = np.split(saved["embedding"], 2)
    assert (first * second).sum(1) == pytest.approx(np.ones(6), abs=1e-4)


@pytest.mark.parametrize("columns", [None, ("path", "subject", "side")], ids=["whole rows", "bare rows"])
def test_a_run_on_a_copied_manifest_is_the_run_on_its_data_set(columns):
    write_rows("manifests/copy/manifest.csv", rows_of("narrow", columns))
    periroi.protocol("copy", split="50/25/25")
    run = periroi.baseline("copy", workers=1).run
    assert region_of(run)["extent"] == [1.2, 0.9]

    periroi.crop(shutil.copy(HOPPER, "grace.jpg"), extent=NARROW)
    right_eye = Path("manifests/grace", rows("manifests/grace/manifest.csv")[0]["path"])
    assert periroi.compare(run, HOPPER, right_eye).score == pytest.approx(
        periroi.compare(run, right_eye, right_eye).score
    )


def test_a_run_on_a_copied_manifest_keeps_the_padding_guard():
    write_rows("manifests/copy/manifest.csv", rows_of("wide"))
    periroi.protocol("copy", split="50/25/25")
    with pytest.raises(PeriroiError, match="close's crops would be padding"):
        periroi.evaluate(periroi.baseline("copy", workers=1).run, on="close", workers=1)


@pytest.mark.parametrize("order", [("wide", "close"), ("close", "wide")])
def test_a_run_on_two_regions_takes_the_one_that_both_can_fill(order):
    write_rows("manifests/joined/manifest.csv", [row for name in order for row in rows_of(name)])
    periroi.protocol("joined", split="50/25/25")
    assert region_of(periroi.baseline("joined", workers=1).run)["extent"] == [1.2, 0.9]


def test_each_origin_is_held_to_the_padding_guard_on_its_own():
    write_rows("manifests/joined/manifest.csv", rows_of("wide") + rows_of("close")[:2])
    with pytest.raises(PeriroiError, match="close's crops would be padding"):
        periroi.embed("runs/wide", "joined", workers=1)


def test_bare_rows_keep_a_photographs_two_eyes_together():
    write_rows("manifests/bare/manifest.csv", rows_of("wide", ("path", "subject", "side")))
    parts = splits(periroi.protocol("bare", world="closed").folder)
    assert len(values(parts["test"], "photo")) == len(parts["test"]) / 2
    assert values(parts["test"], "photo").isdisjoint(values(parts["train"], "photo"))


def test_a_run_on_crops_of_unknown_region_takes_any_size_and_cuts_no_photo():
    shutil.copytree("manifests/wide", "manifests/loose", ignore=shutil.ignore_patterns("dataset.json", "open"))
    periroi.protocol("loose", split="50/25/25")
    run = periroi.train("loose", config=TINY | {"epochs": 1}, workers=1).run
    assert region_of(run) is None
    assert periroi.embed(run, "small", workers=1).eyes == 64
    with pytest.raises(PeriroiError, match=r"does not know the region.*--input crops"):
        periroi.compare(run, ASTRONAUT, HOPPER)
