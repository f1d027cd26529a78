"""What 0.1.0 stored still opens, gives the same numbers, and is left alone by a rerun."""

import dataclasses
import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from helpers import contents, rows, values
from scenes import read_rgb

import periroi
from periroi.cropping import crop, job

ARCHIVE = Path(__file__).parent / "format1/stored.tar.xz"
RUNS = "baseline", "baseline-people", "baseline-pairs", "adpr", "adpr-closed"
DATASET = Path("manifests/drawn")


@pytest.fixture
def expected(tmp_path):
    """Unpack the archive here, and return its commands and their numbers."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    record = DATASET / "dataset.json"
    record.write_text(record.read_text().replace("@ROOT@", json.dumps(str(tmp_path.resolve()))[1:-1]))
    return json.loads(Path("expected.json").read_text())


@pytest.fixture
def another_locator(monkeypatch):
    """A later release: it has another version, and its locator must not be asked about the old photos."""
    monkeypatch.setattr(periroi, "__version__", "9.9.9")
    monkeypatch.setattr(crop, "file_hash", lambda path: "f" * 64)
    locate = job.locate
    asked = []

    def counting(photo, *arguments):
        asked.append(photo)
        return locate(photo, *arguments)

    monkeypatch.setattr(job, "locate", counting)
    monkeypatch.setattr(crop, "FEW", 100)  # Workers would not see these patches.
    return asked


def crop_again(expected):
    _, arguments, options = expected["commands"][0]
    return periroi.crop(*arguments, **options)


def assert_holds(found, stored, where=""):
    """Every stored number is found again, give or take another CPU's rounding. Later releases may add keys."""
    if isinstance(stored, dict):
        for key in stored.keys() - {"intervals", "files"}:  # 0.1.0's intervals were too narrow, and it exported less.
            assert_holds(found[key], stored[key], f"{where}/{key}")
    elif isinstance(stored, list):
        assert len(found) == len(stored), where
        for number, pair in enumerate(zip(found, stored, strict=True)):
            assert_holds(*pair, f"{where}/{number}")
    else:
        assert found == (pytest.approx(stored, rel=1e-3, abs=1e-4) if isinstance(stored, float) else stored), where


@pytest.mark.parametrize("run", RUNS)
def test_a_run_gives_the_same_numbers(expected, run):
    stored = expected["runs"][run]
    summary = periroi.evaluate(f"runs/{run}", out=f"reports/{run}", workers=1)
    assert_holds(json.loads(summary.metrics.read_text()), stored["metrics"])

    # The scores stand. But 0.1.0 kept nothing of the images that set its thresholds, so they give no verdict.
    compared = periroi.compare(f"runs/{run}", *stored["crops"])
    assert_holds(dataclasses.asdict(compared), stored["compare"] | {"same": None, "threshold": None, "fmr": None})
    found = periroi.identify(f"runs/{run}", stored["crops"][0], gallery="drawn", workers=1)
    ranked = [candidate | {"threshold": None, "match": None} for candidate in stored["identify"]["candidates"]]
    assert_holds(dataclasses.asdict(found), stored["identify"] | {"subject": None, "fmr": None, "candidates": ranked})
    assert all(f"periroi calibrate {Path('runs', run)} NAME" in answer.reason for answer in (compared, found))


def test_embeddings_and_networks_are_the_same(expected):
    with np.load("test.npz") as stored:
        embeddings = stored["embedding"]
    with np.load(periroi.embed("runs/adpr", DATASET / "open/test.csv", out="test.npz").file) as found:
        assert found["embedding"] == pytest.approx(embeddings, abs=1e-4)
    assert periroi.export("runs/adpr-closed").outputs == ["embedding", "attribute:gender", "classes"]
    assert periroi.load_model("runs/adpr").attributes == {"gender": 2}


def test_a_later_release_changes_nothing_on_a_rerun(expected, another_locator):
    before = contents("manifests") | contents("runs")
    for name, arguments, options in expected["commands"]:
        summary = getattr(periroi, name)(*arguments, **options)
        assert getattr(summary, "up_to_date", True), name
    after = contents("manifests") | contents("runs")
    assert {name: after[name] for name in before} == before
    assert another_locator == []
    assert periroi.check("drawn").ok
    assert periroi.inspect("drawn").eyes == 96


def test_an_ablations_record_opens(expected):
    from periroi.evaluation.ablation import AblationRecord

    record = AblationRecord.read(Path("ablation/ablation.json"))
    assert [variant.name for variant in record.variants] == ["PR", "JPR (no attribute)", "JPR (gender)"]


@pytest.mark.parametrize("lose_ledger", [False, True])
def test_landmarks_outlive_their_locator_their_crops_and_the_ledger(expected, another_locator, lose_ledger):
    table = rows(DATASET / "manifest.csv")
    lost = DATASET / table[5]["path"]
    pixels = read_rgb(lost).astype(int)
    lost.unlink()
    if lose_ledger:
        (DATASET / ".ledger.sqlite").unlink()
    crop_again(expected)
    assert rows(DATASET / "manifest.csv") == table
    assert abs(read_rgb(lost) - pixels).max() <= 2  # OpenCV's versions round a warp differently.
    assert len(another_locator) == lose_ledger  # Only the ledger knows that the blank photo is still the same.


def test_new_photos_join_an_old_data_set(expected, another_locator):
    table = rows(DATASET / "manifest.csv")
    shutil.copy("drawn/03/0.jpg", "drawn/03/new.jpg")
    summary = crop_again(expected)
    assert len(another_locator) == 1
    now = rows(summary.manifest)
    assert [{name: row[name] for name in table[0]} for row in now if row["source"] != "03/new.jpg"] == table
    assert "03/new.jpg" in values(now + rows(DATASET / "rejected.csv"), "source")
