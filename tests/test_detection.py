import cmath

import cv2
import numpy as np
import pytest
import scenes
import skimage.data
from helpers import ASTRONAUT, ASTRONAUT_CORNERS, HOPPER, astronaut, corners, reasons, rows, save, values, write

import periroi


def error(image, truth, **options):
    """The worst corner's error, in eye distances."""
    found = scenes.corners_of(periroi.find_eyes(image, **options))
    assert found.shape == (2, 2)
    return abs(found - truth).max() / abs(truth[0].mean() - truth[1].mean())


def in_sunglasses(image):
    for centre in ASTRONAUT_CORNERS.mean(1):
        cv2.ellipse(image, (int(centre.real), int(centre.imag) + 2), (18, 13), 3, 0, 360, (18, 15, 20), -1, cv2.LINE_AA)
    return image


def with_bystander(subject, size=300):
    """The astronaut's face in the middle, and Grace Hopper's at the left edge."""
    scene = np.full((400, 800, 3), 120, np.uint8)
    scene[80:336, 300:500] = subject[:256, 125:325]
    scene[20 : 20 + size, : size * 2 // 3] = cv2.resize(scenes.read_rgb(HOPPER)[:450, 115:415], (size * 2 // 3, size))
    return scene


def test_one_call_gives_both_eyes_with_the_subjects_own_sides():
    right, left = periroi.find_eyes(ASTRONAUT)
    assert (right.eye.side, left.eye.side) == ("right", "left")
    across = [right.eye.outer, right.eye.inner, left.eye.inner, left.eye.outer]
    assert across == sorted(across)
    assert error(astronaut(), ASTRONAUT_CORNERS) < 0.07
    for crop in right, left:
        assert abs(complex(*crop.eye.iris) - crop.eye.centre) < 4
        assert crop.eye.iris_radius / crop.eye.width == pytest.approx(0.215, abs=0.065)
        assert np.array_equal(crop.pixels, periroi.cut_roi(astronaut(), crop.eye))


@pytest.mark.parametrize("degrees", [25, 90, 180, 270, 320])
def test_turned_faces_are_found_and_cropped_upright(degrees):
    image, truth = scenes.moved(
        astronaut(), ASTRONAUT_CORNERS, cmath.rect(1, np.radians(degrees)), 225 + 130j, (420, 360)
    )
    assert error(image, truth) < 0.1
    assert np.abs(periroi.find_eyes(image)[0].pixels.astype(int) - periroi.find_eyes(astronaut())[0].pixels).mean() < 10


def test_a_small_face_in_a_large_photo_is_found():
    scene = np.full((1500, 2000, 3), 90, np.uint8)
    scene[1100:1356, 400:656] = cv2.resize(astronaut(), (256, 256), interpolation=cv2.INTER_AREA)
    assert error(scene, ASTRONAUT_CORNERS / 2 + (400 + 1100j)) < 0.15


@pytest.mark.parametrize(
    ("left", "top", "right", "bottom"), [(188, 80, 512, 512), (0, 0, 264, 300), (180, 70, 272, 170)]
)
def test_faces_at_the_border_or_filling_the_frame_are_found(left, top, right, bottom):
    assert error(astronaut()[top:bottom, left:right], ASTRONAUT_CORNERS - complex(left, top)) < 0.1


def test_masked_faces_are_found():
    rng = np.random.default_rng(0)
    for _ in range(8):
        assert error(scenes.masked(astronaut(), ASTRONAUT_CORNERS, rng), ASTRONAUT_CORNERS) < 0.1


def test_photos_without_a_face_are_rejected_beside_those_with_one():
    save("in/astronaut.png", astronaut())
    save("in/coffee.png", skimage.data.coffee())
    save("in/blank.png", np.zeros((90, 300, 3), np.uint8))
    save("in/dot.png", np.zeros((1, 1), np.uint8))
    save("in/line.png", np.zeros((3, 5000), np.uint8))
    save("in/eye.png", cv2.resize(astronaut()[87:117, 184:224], (400, 300), interpolation=cv2.INTER_CUBIC))
    summary = periroi.crop("in", input="faces")
    assert values(rows(summary.manifest), "source") == {"astronaut.png"}
    expected = {"coffee": "no_face", "blank": "no_face", "eye": "no_face", "dot": "too_small", "line": "too_small"}
    assert reasons(summary) == {(f"{name}.png", ""): reason for name, reason in expected.items()}


def test_the_central_face_beats_a_larger_one_at_the_edge():
    assert error(with_bystander(astronaut()), ASTRONAUT_CORNERS + (175 + 80j)) < 0.1


def test_a_subject_in_sunglasses_is_rejected_not_replaced_by_a_bystander():
    summary = periroi.crop(save("a.png", with_bystander(in_sunglasses(astronaut()))))
    assert reasons(summary) == {("a.png", "right"): "low_confidence", ("a.png", "left"): "low_confidence"}
    assert summary.eyes == 0


def test_a_covered_eye_is_rejected_and_the_other_kept():
    image = astronaut()
    image[90:118, 230:266] = cv2.resize(image[120:135, 238:256], (36, 28))
    summary = periroi.crop(save("a.png", image))
    assert reasons(summary) == {("a.png", "left"): "low_confidence"}
    assert abs(corners(rows(summary.manifest)) - ASTRONAUT_CORNERS[0]).max() < 3


def test_bystanders_are_kept_without_the_subjects_labels():
    save("in/eileen/a.png", with_bystander(astronaut()))
    labels = write("labels.csv", "subject,gender,job\neileen,F,pilot\n")
    table = rows(periroi.crop("in", faces="all", labels=labels).manifest)
    assert [(row["face"], row["faces"], row["subject"], row["gender"], row["job"]) for row in table] == [
        *[("0", "2", "eileen", "female", "pilot")] * 2,
        *[("1", "2", "", "", "")] * 2,
    ]
    assert corners(table)[:2].real.min() > 300
    assert corners(table)[2:].real.max() < 300


def test_one_eye_gets_its_side_from_the_picture_even_against_its_name():
    right = cv2.resize(astronaut()[87:117, 184:224], (400, 300), interpolation=cv2.INTER_CUBIC)
    save("in/a.png", right)
    save("in/b.png", right[:, ::-1])
    save("in/c_L.png", right)
    save("in/wall.png", np.full((300, 400), 150, np.uint8))
    summary = periroi.crop("in", input="eyes")
    table = rows(summary.manifest)
    assert [(row["source"], row["side"], row["roll"]) for row in table] == [
        ("a.png", "right", "0.0"),
        ("b.png", "left", "0.0"),
        ("c_L.png", "right", "0.0"),
    ]
    assert abs(corners(table)[0] - 10 * (ASTRONAUT_CORNERS[0] - (183.55 + 86.55j))).max() < 30
    assert [row["mended"] for row in table] == ["", "", "side"]
    assert summary.rejected == {"low_confidence": 1}


@pytest.mark.parametrize("kind", ["faces", "eyes"])
def test_a_strip_gives_both_eyes(kind):
    strip, truth = scenes.moved(astronaut(), ASTRONAUT_CORNERS, 4 + 0j, 225 + 101j, (380, 130))
    assert error(strip, truth, input=kind) < 0.1
