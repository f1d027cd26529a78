"""Nothing is lost: reruns, changed settings, stops and full disks."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from helpers import HOPPER, astronaut, cli, contents, rows, save, values, write
from PIL import Image

import periroi
from periroi.cropping import job
from periroi.cropping.ledger import open_ledger


def many(count):
    for number in range(count):
        Path(f"many/{number % 7}").mkdir(parents=True, exist_ok=True)
        shutil.copy(HOPPER, f"many/{number % 7}/{number}.jpg")


def assert_whole(folder):
    crops = {path.relative_to(folder).as_posix() for path in (folder / "crops").rglob("*") if path.is_file()}
    assert crops == values(rows(folder / "manifest.csv"), "path")
    assert not list(folder.rglob("*.partial"))


def test_the_bytes_do_not_depend_on_the_workers():
    many(30)
    one, three = (periroi.crop("many", manifests=f"out{n}", workers=n) for n in (1, 3))
    assert one.eyes == 60
    assert contents(one.folder) == contents(three.folder)


def test_a_rerun_does_only_what_changed_and_equals_a_fresh_run(photos):
    periroi.crop(photos)
    assert periroi.crop(photos).processed == 0
    save(photos / "007/a.png", astronaut()[:, ::-1])
    shutil.copy(HOPPER, photos / "007/a.jpg")
    before = contents(photos)
    assert periroi.crop(photos).processed == 2
    assert contents(photos) == before

    shutil.rmtree(photos / "grace")
    Path("manifests/photos", rows("manifests/photos/manifest.csv")[0]["path"]).write_bytes(b"")
    summary = periroi.crop(photos)
    assert summary.processed == 1
    fresh = periroi.crop(photos, manifests="fresh")
    # dataset.json keeps what the first run saw of the source.
    assert contents(summary.folder) | {"dataset.json": b""} == contents(fresh.folder) | {"dataset.json": b""}
    assert summary.removed == 1


def test_photos_out_of_reach_keep_their_rows_and_crops(photos):
    (photos / "grace").rename("disk")
    (photos / "grace").symlink_to(Path("disk").resolve())
    before = contents(periroi.crop(photos).folder)
    Path("disk").rename("unmounted")
    summary = periroi.crop(photos)
    assert (summary.out_of_reach, summary.removed) == (1, 0)
    assert contents(summary.folder) == before


def test_a_large_removal_needs_force(photos):
    for shot in range(5):
        shutil.copy(HOPPER, photos / f"grace/{shot}.jpg")
    folder = periroi.crop(photos).folder
    before = contents(folder / "crops"), rows(folder / "manifest.csv")
    shutil.rmtree(photos / "grace")
    with pytest.raises(periroi.PeriroiError, match="6 of the 7 photos"):
        periroi.crop(photos)
    assert (contents(folder / "crops"), rows(folder / "manifest.csv")) == before
    assert periroi.crop(photos, force=True).removed == 6
    assert_whole(folder)


def test_a_renamed_folder_keeps_its_people(photos):
    before = rows(periroi.crop(photos).manifest)
    summary = periroi.crop(photos.rename("renamed"), name="photos", force=True)
    assert (summary.processed, rows(summary.manifest)) == (0, before)


def test_touched_photos_and_new_labels_need_no_detection(photos, monkeypatch):
    periroi.crop(photos)
    os.utime(photos / "007/a.png", (1, 1))
    monkeypatch.setattr(job, "locate", None)
    summary = periroi.crop(photos, labels=write("labels.csv", "subject,gender\n007,F\n"))
    assert [row["gender"] for row in rows(summary.manifest)] == ["female", "female", "", ""]
    with pytest.raises(periroi.PeriroiError, match="would lose them"):
        periroi.crop(photos)


def test_other_settings_or_photos_need_force(photos):
    folder = periroi.crop(photos).folder
    before = contents(folder)
    shutil.copytree(photos, "other/photos")
    for arguments in [photos, "--size", "80x60"], [photos, "--no-level"], ["other/photos"]:
        result = cli("crop", *arguments)
        assert (result.exit_code, "--force" in result.stderr, contents(folder)) == (1, True, before)
    note = write(folder / "crops/notes.txt", "mine")
    periroi.crop(photos, size=(80, 60), force=True)
    note.unlink()
    assert_whole(folder)
    with Image.open(folder / rows(folder / "manifest.csv")[0]["path"]) as crop:
        assert crop.size == (80, 60)


def test_edited_and_foreign_manifests_are_not_overwritten(photos):
    manifest = periroi.crop(photos).manifest
    manifest.write_text(manifest.read_text().replace(",grace,", ",hopper,"))
    with pytest.raises(periroi.PeriroiError, match="edited"):
        periroi.crop(photos)
    write("manifests/mine/manifest.csv", "path,subject\n")
    with pytest.raises(periroi.PeriroiError, match="did not write"):
        periroi.crop(photos, name="mine")


def test_a_newer_format_is_refused(photos):
    path = periroi.crop(photos).folder / "dataset.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    with pytest.raises(periroi.PeriroiError, match="newer periroi"):
        periroi.crop(photos)


def test_our_output_is_never_input(photos):
    for name in "first", "second":
        assert periroi.crop(photos, name=name, manifests=photos / "manifests").photos == 2
    with pytest.raises(periroi.PeriroiError, match="own output"):
        periroi.crop(photos / "manifests/first/crops")
    for options in {"manifests": photos.parent}, {"manifests": photos, "name": "007", "force": True}:
        with pytest.raises(periroi.PeriroiError, match="holds source photos"):
            periroi.crop(photos, **options)
    with pytest.raises(periroi.PeriroiError, match="cannot name"):
        periroi.crop(photos, name="../photos")


def test_a_moved_data_set_still_reads_and_updates(photos):
    periroi.crop(photos)
    shutil.move("manifests", "elsewhere")
    assert periroi.check("photos", manifests="elsewhere").ok
    assert periroi.crop(photos, manifests="elsewhere").processed == 0


def test_a_full_disk_leaves_the_old_data_set_standing(photos, monkeypatch):
    folder = periroi.crop(photos).folder
    before, real_write = contents(folder), Path.write_bytes

    def write_half(path, data):
        if "grace" in path.parts:
            real_write(path, data[:100])
            raise OSError(errno.ENOSPC, "No space left on device")
        return real_write(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_half)
        result = cli("crop", photos, "--no-level", "--force")
    assert (result.exit_code, "No space left" in result.stderr) == (1, True)
    assert before.items() <= contents(folder).items()
    assert not list(folder.rglob("*.partial"))
    assert periroi.crop(photos, level=False, force=True).eyes == 4
    assert_whole(folder)


def test_a_second_writer_is_turned_away(photos):
    with open_ledger(periroi.crop(photos).folder), pytest.raises(periroi.PeriroiError, match="Another periroi"):
        periroi.crop(photos)


@pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
@pytest.mark.parametrize("stop", ["ctrl-c", "kill"])
def test_a_stopped_run_carries_on_to_the_same_bytes(stop):
    many(400)
    folder = Path("manifests/many")
    command = [sys.executable, "-m", "periroi", "crop", "many", "--workers", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        while len(list(folder.glob("crops/*/*.png"))) < 160:
            assert process.poll() is None
            time.sleep(0.01)
        workers = psutil.Process(process.pid).children()
        os.killpg(process.pid, signal.SIGINT) if stop == "ctrl-c" else process.kill()
        messages = process.communicate(timeout=30)[1]
    assert all(not w.is_running() or w.status() == "zombie" for w in psutil.wait_procs(workers, 1)[1])
    if stop == "ctrl-c":
        assert (process.returncode, messages.strip()) == (130, "Stopped. Run the same command to carry on.")
    assert not (folder / "manifest.csv").exists()
    half_way = contents(folder / "crops")

    assert 0 < periroi.crop("many").processed < 400
    assert_whole(folder)
    fresh = periroi.crop("many", manifests="fresh").folder
    assert contents(folder) == contents(fresh)
    assert half_way.items() <= contents(fresh / "crops").items()
