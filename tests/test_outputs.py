"""The policy for outputs that are already there, stored records, and caches."""

import json
import os
import time
from pathlib import Path

import cv2
import pytest
from helpers import invent_photos, write

import periroi
from periroi import PeriroiError
from periroi.io.caches import Cache
from periroi.io.outputs import Existing, claim

SETTINGS = {"seed": 0}


@pytest.mark.parametrize(
    ("existing", "without_force", "with_force"),
    [
        (None, True, True),
        (Existing(settings=SETTINGS, inputs="same"), False, False),
        (Existing(settings=SETTINGS, inputs="older"), True, True),
        (Existing(settings=SETTINGS), True, True),
        (Existing(settings={"seed": 1}, inputs="same"), r"other settings \(seed 1, now 0\)", True),
        (Existing(settings=SETTINGS, inputs="same", loss="has edits"), "has edits. Pass --force", True),
        (Existing(loss="is yours"), "is yours. Pass --force", True),
    ],
)
def test_the_policy(existing, without_force, with_force):
    assert claim(Path("out"), existing, SETTINGS, "same", force=True) == with_force
    if isinstance(without_force, str):
        with pytest.raises(PeriroiError, match=without_force):
            claim(Path("out"), existing, SETTINGS, "same", force=False)
    else:
        assert claim(Path("out"), existing, SETTINGS, "same", force=False) == without_force


@pytest.fixture
def tables():
    tables = invent_photos("a", range(6))
    periroi.crop("a", **tables)
    periroi.protocol("a", split="34/33/33")
    return tables


def test_each_record_names_the_versions_that_shaped_it(tables):
    report = periroi.evaluate(periroi.baseline("a", workers=1).run, workers=1)
    records = "manifests/a/dataset.json", "manifests/a/open/protocol.json", "runs/baseline/run.json", report.metrics
    versions = [json.loads(Path(record).read_text())["versions"] for record in records]
    assert [found["periroi"] for found in versions] == [periroi.__version__] * 4
    assert versions[0]["cv2"] == versions[2]["cv2"] == cv2.__version__

    record = json.loads(Path("runs/baseline/run.json").read_text())
    record["settings"]["roi"]["size"] = "large"
    Path("runs/baseline/run.json").write_text(json.dumps(record))
    with pytest.raises(PeriroiError, match=r"run\.json is damaged .*roi\.size"):
        periroi.evaluate("runs/baseline")


def test_a_data_set_that_cannot_be_written_is_cached_elsewhere_until_a_crop_goes(tables, monkeypatch):
    monkeypatch.setattr("periroi.io.caches.user_cache", lambda: Path("user").resolve())
    write("manifests/a/.cache", "")  # No user can make the folder now, not even root.
    periroi.evaluate(periroi.baseline("a", extent=(1.2, 0.9), workers=1).run, workers=1)
    assert {path.name.split("-")[0] for path in Path("user").glob("datasets/*/*")} == {"crops", "descriptors"}

    periroi.crop("a", **tables)
    assert any(Path("user").glob("datasets/*/*"))
    os.remove("a/0/0.png")
    periroi.crop("a", **tables)
    assert not any(Path("user").glob("datasets/*/*"))


def test_entries_that_nobody_used_for_a_month_are_pruned():
    Path("a").mkdir()
    for name in "used", "idle", "folder/idle":
        write(f"a/.cache/{name}", "")
    month_ago = time.time() - 31 * 24 * 3600
    for name in "idle", "folder":
        os.utime(f"a/.cache/{name}", (month_ago, month_ago))
    os.utime("a/.cache/used", (month_ago + 2 * 24 * 3600,) * 2)
    assert Cache(Path("a")).entry("used").stat().st_mtime > time.time() - 60
    assert os.listdir("a/.cache") == ["used"]
