"""Pictures other than plain portraits: single eyes, infrared, masks, covers, darkness, bystanders and non-eyes."""

import cv2
import numpy as np
import pytest
import scenes
import skimage.data
from helpers import ASTRONAUT_CORNERS, astronaut

import periroi
from periroi.cropping.eyes import locate, recognise
from periroi.cropping.faults import close_up_fault
from periroi.cropping.settings import CropSettings
from periroi.errors import Rejected
from periroi.geometry import SIDES, opposite
from periroi.io.photos import Photo
from periroi.locate.closeups import CloseUp
from periroi.locate.eyes import Sighting
from periroi.locate.hints import Annotation, Hints
from periroi.locate.nets import load_nets


@pytest.fixture(scope="module")
def london(data):
    """Twelve people whom the locator never saw: each photo at half its size, and its corners."""
    photos = list(scenes.annotated_photos(data, "london", 0).items())[:12]
    return [scenes.moved(scenes.read_rgb(path), corners, 0.5 + 0j, 675 + 675j, (500, 600)) for path, corners in photos]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def located(image, hints=None, **settings):
    return locate(Photo.from_array(image), hints or Hints(), CropSettings(**settings), load_nets())


def recognised(image):
    return recognise(Photo.from_array(image), load_nets())


def worst_error(crops, corners):
    """The worst corner's error, in eye widths."""
    found = scenes.corners_of(crops)
    assert found.shape == corners.shape
    return abs(found - corners).max() / abs(corners[0, 0] - corners[0, 1])


def right_eye():
    return cv2.resize(astronaut()[87:117, 184:224], (400, 300), interpolation=cv2.INTER_CUBIC)


def strip():
    return scenes.moved(astronaut(), ASTRONAUT_CORNERS, 4 + 0j, 225 + 101j, (380, 130))[0]


def sighting(**changes):
    return Sighting("right", 10 + 50j, 90 + 50j, 50 + 50j, 16, 9, 0, 0.04, 0.05)._replace(**changes)


@pytest.mark.parametrize(
    ("image", "kind", "sides"),
    [
        (astronaut, "face", ["right", "left"]),
        (strip, "strip", ["right", "left"]),
        (right_eye, "eye", ["right"]),
        (skimage.data.coffee, "nothing", []),
    ],
)
def test_an_image_is_recognised_and_cropped_as_what_it_is(image, kind, sides):
    scene = recognised(image())
    assert scene.kind == kind
    assert [eye.side for eye in scene.eyes] == sides
    assert scene.pictured_side == ("right" if kind == "eye" else None)
    assert [crop.eye for crop in periroi.find_eyes(image(), input="auto")] == scene.eyes
    assert located(image(), input="auto")[1] == int(kind == "face")


def test_a_lone_eye_is_no_face():
    assert periroi.find_eyes(right_eye(), input="faces") == []


@pytest.mark.parametrize("input", ["eyes", "auto"])
def test_close_ups_are_cropped_with_their_own_side(london, rng, input):
    for image, corners in london:
        for side, eye in zip(SIDES, corners, strict=True):
            picture, truth = scenes.closeup(image, eye, rng)
            crops = periroi.find_eyes(picture, input=input)
            assert [crop.eye.side for crop in crops] == [side]
            assert worst_error(crops, truth[None]) < 0.2


def test_an_iris_frame_gives_the_iris_and_not_the_pupil(london, rng):
    ratios = []
    for image, corners in london:
        for crop, eye in zip(periroi.find_eyes(image), corners, strict=True):
            iris = complex(*crop.eye.iris)
            points = np.array([*eye, iris, iris + crop.eye.iris_radius])
            picture, points = scenes.closeup(image, points, rng, shares=(1, 1.3))
            radius = abs(points[3] - points[2])
            crops = periroi.find_eyes(scenes.in_infrared(picture, points[2], radius, rng), input="eyes")
            ratios += [crop.eye.iris_radius / radius for crop in crops]
    assert len(ratios) >= 18
    assert abs(np.array(ratios) - 1).max() < 0.25


def test_a_cut_off_eye_of_doubtful_size_is_rejected_for_its_corners():
    photo = Photo.from_array(np.zeros((100, 100), np.uint8))
    assert close_up_fault(photo, sighting(outer=-15 + 50j), 0.5) is None
    assert close_up_fault(photo, sighting(outer=-15 + 50j, radius_error=0.3), 0.5).reason == "corners_out_of_frame"


def test_most_real_infrared_eyes_and_faces_are_cropped(data):
    eyes = [len(periroi.find_eyes(path, input="auto")) for path in data.glob("infrared/eyes/*.jpg")]
    faces = [len(periroi.find_eyes(path, input="auto")) for path in data.glob("infrared/faces/*.jpg")]
    assert eyes.count(1) >= 13
    assert faces.count(2) >= 9


@pytest.mark.parametrize("input", ["faces", "auto"])
def test_tight_masked_faces_give_both_eyes(london, rng, input):
    for image, corners in london:
        picture, truth = scenes.tight_face(scenes.masked(image, corners, rng), corners, rng)
        assert worst_error(periroi.find_eyes(picture, input=input), truth) < 0.25


def test_eyes_are_found_where_mtcnn_sees_nothing():
    nets = load_nets()
    blind = nets._replace(pnet=lambda patches: 0 * nets.pnet(patches))
    eyes, faces = locate(Photo.from_array(astronaut()[75:185, 180:272]), Hints(), CropSettings(input="faces"), blind)
    assert worst_error(eyes, ASTRONAUT_CORNERS - (180 + 75j)) < 0.2
    assert faces == 1


@pytest.mark.parametrize("kind", scenes.NON_EYES)
def test_other_close_ups_are_rejected(london, rng, kind):
    for image, corners in london[:8]:
        assert periroi.find_eyes(scenes.non_eye(image, corners, kind, rng), input="eyes") == []


@pytest.mark.parametrize("name", ["coffee", "cat", "camera", "page"])
def test_objects_and_animals_are_no_eyes(name):
    assert periroi.find_eyes(getattr(skimage.data, name)()[-300:], input="eyes") == []


@pytest.mark.parametrize("kind", scenes.COVERS)
def test_only_the_open_eye_is_cropped(london, rng, kind):
    for image, corners in london[:6]:
        crops = periroi.find_eyes(scenes.covered(image, corners[1], kind, rng))
        assert [crop.eye.side for crop in crops] == ["right"]


def test_a_small_face_at_the_edge_is_never_the_subject():
    scene = np.full((480, 640, 3), 70, np.uint8)
    scene[:130, -110:] = astronaut()[50:180, 170:280]
    with pytest.raises(Rejected) as rejection:
        located(scene, input="faces")
    assert rejection.value.reason == "no_subject"
    assert periroi.find_eyes(scene) == []
    assert [crop.face for crop in periroi.find_eyes(scene, faces="all")] == [1, 1]


@pytest.mark.parametrize("quarter_turns", range(4))
def test_a_standing_subjects_head_may_be_at_the_top(quarter_turns):
    scene = np.full((900, 500, 3), 70, np.uint8)
    scene[:130, 195:305] = astronaut()[50:180, 170:280]
    assert [crop.face for crop in periroi.find_eyes(np.rot90(scene, quarter_turns))] == [0, 0]


@pytest.mark.parametrize("named", SIDES)
@pytest.mark.parametrize("side", SIDES)
def test_corners_follow_the_picture_whatever_the_name_says(side, named):
    picture = right_eye() if side == "right" else right_eye()[:, ::-1]
    [found], _ = located(picture, Hints(side=named), input="eyes")
    assert found.eye.side == side
    assert found.pictured_side == side
    assert (found.eye.outer < found.eye.inner) == (side == "right")
    assert found.mended == ("" if named == side else "side")


@pytest.mark.parametrize("named", SIDES)
def test_the_name_decides_where_the_picture_is_unsure(named):
    closeup = CloseUp(sighting(other_side_odds=-1), sighting(side="left", other_side_odds=1))
    assert closeup.pictured_side is None
    assert closeup.eye(named).side == named
    assert closeup.eye().side == "right"


@pytest.mark.parametrize("named", SIDES)
def test_a_named_side_picks_one_eye_of_a_face_among_close_ups(named):
    eyes, _ = located(astronaut()[:256, 100:356], Hints(side=named), input="eyes")
    assert [found.eye.side for found in eyes] == [named]
    assert opposite(named) in [found.eye.side for found in located(astronaut(), Hints(side=named), input="auto")[0]]


def test_a_very_dark_photo_gives_both_eyes_and_crops_as_dark_as_itself():
    dark = astronaut() // 16
    crops = periroi.find_eyes(dark)
    assert worst_error(crops, ASTRONAUT_CORNERS) < 0.2
    assert crops[0].pixels.max() <= 17
    assert len(periroi.find_eyes(right_eye() // 16, input="eyes")) == 1


def test_eyes_too_small_to_recognise_are_rejected():
    small = cv2.resize(astronaut()[:256, 100:356], None, fx=0.28, fy=0.28, interpolation=cv2.INTER_AREA)
    eyes, _ = located(small, input="faces")
    assert [found.fault.reason for found in eyes] == ["eye_too_small"] * 2


def test_blur_raises_the_expected_corner_error():
    sharp = periroi.find_eyes(astronaut())
    blurred = periroi.find_eyes(cv2.GaussianBlur(astronaut(), (0, 0), 2.5))
    assert len(blurred) == 2
    for before, after in zip(sharp, blurred, strict=True):
        assert before.eye.corner_error > 0.01
        assert after.eye.corner_error > 1.1 * before.eye.corner_error


def test_annotated_corners_have_no_expected_error():
    hints = Hints(annotations=(Annotation("right", *ASTRONAUT_CORNERS[0].tolist()),))
    [found], _ = located(astronaut(), hints)
    assert found.eye.corner_error is None
