"""`crop` with no options, on each kind of source."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import scenes
from helpers import ASTRONAUT_CORNERS, astronaut, cli, corners, rows, save, values, write
from scenes import read_rgb

import periroi

RIGHT = ASTRONAUT_CORNERS[0]


def right_eyes(name, share, size=(400, 300), number=6):
    """Save close-ups in which the eye takes a share of the width, and return where their corners are."""
    found = []
    for shot in range(number):
        factor = complex(size[0] * share / abs(RIGHT[0] - RIGHT[1]))
        image, points = scenes.moved(astronaut(), RIGHT, factor, RIGHT.mean() + 0.2 * shot, size)
        save(name.format(shot), image)
        found.append(points)
    return np.array(found)


@pytest.mark.parametrize(("share", "extent"), [(0.38, (2.4, 1.8)), (0.55, (1.8, 1.35)), (0.75, (1.2, 0.9))])
def test_single_eyes_get_the_widest_extent_that_they_fill(share, extent):
    truth = right_eyes("eyes/ann/{}.png", share, number=3)
    summary = periroi.crop("eyes")
    assert (summary.input, summary.extent, summary.padded) == ("eyes", extent, 0)
    assert abs(corners(rows(summary.manifest)) - truth).mean() < 0.12 * 400 * share
    assert json.loads((summary.folder / "dataset.json").read_text())["settings"]["input"] == "eyes"


def test_a_mixed_source_gives_the_eyes_of_both_kinds(photos):
    right_eyes("photos/007/eye{}.png", 0.4, number=2)
    summary = periroi.crop(photos)
    assert (summary.input, summary.cropped, summary.eyes) == ("auto", 4, 6)


def test_ready_made_crops_keep_their_pixels():
    right_eyes("ready/ann/{}.png", 0.42, size=(128, 96))
    summary = periroi.crop("ready")
    assert (summary.input, summary.eyes) == ("crops", 6)
    for row in rows(summary.manifest):
        assert np.array_equal(read_rgb(summary.folder / row["path"]), read_rgb(Path("ready", row["source"])))


def test_sides_that_the_pictures_contradict_are_mended_and_recorded():
    truth = right_eyes("eyes/ann/{}_L.png", 0.4, number=8)
    table = rows(periroi.crop("eyes").manifest)
    assert {(row["side"], row["mended"]) for row in table} == {("right", "side")}
    assert abs(corners(table) - truth).mean() < 20


def test_twelve_bit_photos_share_one_scale():
    grey = cv2.cvtColor(astronaut(), cv2.COLOR_RGB2GRAY).astype(np.uint16) * 4
    save("deep/ann/1023.png", grey)
    grey[-1, -1] = 1024
    save("deep/ann/1024.png", grey)
    summary = periroi.crop("deep")
    first, _, second, _ = (read_rgb(summary.folder / row["path"]).mean() for row in rows(summary.manifest))
    assert first == pytest.approx(second, abs=1)


def test_every_other_file_is_counted_and_nobody_vanishes(photos):
    write("photos/cem/clip.mp4", "")
    write("photos/dev/all.zip", "")
    save("photos/eve/blank.png", np.zeros((99, 99), np.uint8))
    output = cli("crop", photos).output
    assert all(text in output for text in ("1 .mp4", "1 .zip", "no photo: cem, dev", "no crop: eve"))
    assert values(rows("manifests/photos/manifest.csv")) == {"007", "grace"}


def test_cropping_nothing_exits_1_and_says_what_to_try():
    save("blank/a.png", np.zeros((99, 99), np.uint8))
    result = cli("crop", "blank")
    assert result.exit_code == 1
    assert "100% of the photos gave no crop" in result.output
