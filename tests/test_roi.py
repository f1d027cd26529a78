import cmath
import math

import numpy as np
import pytest
import scenes
from helpers import astronaut
from hypothesis import given, strategies as st
from skimage.transform import SimilarityTransform, warp

from periroi import Eye, PeriroiError, Roi, cut_roi
from periroi.geometry import Window
from periroi.io.photos import Photo

EYE = Eye("right", outer=(100, 90), inner=(150, 90), iris=(130, 84), iris_radius=10)
Y, X = np.mgrid[:250, :250]
RAMP = np.dstack([X, Y, X]).astype(np.uint8)  # Each pixel holds its own x and y.


@pytest.mark.parametrize(
    ("roi", "centre", "width"),
    [
        (Roi(), (125, 90), 120),
        (Roi(extent=(1.2, 0.9)), (125, 90), 60),
        (Roi("iris"), (130, 84), 80),
        (Roi("iris-width"), (130, 84), 120),
        (Roi("corners-iris-y"), (125, 84), 120),
    ],
)
def test_each_reference_covers_the_region_worked_out_by_hand(roi, centre, width):
    crop = cut_roi(RAMP, EYE, roi).astype(float)
    assert crop.shape == (120, 160, 3)
    assert crop[..., :2].mean((0, 1)) == pytest.approx(centre, abs=0.1)
    assert (crop[:, -1, 0] - crop[:, 0, 0]).mean() == pytest.approx(width * 159 / 160, abs=1)
    assert (crop[-1, :, 1] - crop[0, :, 1]).mean() == pytest.approx(0.75 * width * 119 / 120, abs=1)


def test_a_crop_at_the_photos_own_scale_is_a_slice():
    eye = Eye("left", (263.5, 99.5), (183.5, 99.5), (220, 100), 9)
    assert np.array_equal(cut_roi(astronaut(), eye, Roi(extent=(2, 1.5))), astronaut()[40:160, 144:304])


def test_the_warp_agrees_with_scikit_image():
    eye = Eye("right", (195, 101), (213, 103), (204, 101), 4, roll=20)
    crop_to_photo = SimilarityTransform(translation=(-79.5, -59.5)) + SimilarityTransform(
        scale=2.4 * math.hypot(18, 2) / 160, rotation=math.radians(20), translation=(204, 102)
    )
    expected = warp(astronaut(), crop_to_photo, output_shape=(120, 160), order=3, preserve_range=True)
    assert np.abs(cut_roi(astronaut(), eye) - expected).mean() < 1.5


@given(st.floats(-180, 180), st.floats(1, 9))
def test_turning_and_enlarging_a_photo_leaves_its_crop_alone(degrees, scale):
    points = np.array([195 + 101j, 213 + 103j])
    image, (outer, inner) = scenes.moved(
        astronaut(), points, cmath.rect(scale, math.radians(degrees)), 204 + 102j, (600, 600)
    )
    moved = Eye("right", (outer.real, outer.imag), (inner.real, inner.imag), (0, 0), 1, roll=degrees)
    still = Eye("right", (195, 101), (213, 103), (0, 0), 1)
    assert np.abs(cut_roi(image, moved).astype(int) - cut_roi(astronaut(), still)).mean() < 2.5


@pytest.mark.parametrize("scale", [2.3, 3.7, 9.1])
def test_stripes_too_fine_for_the_crop_turn_grey(scale):
    stripes = np.tile(127.5 + 127 * np.sin(2 * np.pi * np.arange(1600) * 0.85 / scale), (1200, 1)).astype(np.uint8)
    half = scale * 160 / 2.4 / 2
    crop = cut_roi(stripes, Eye("right", (800 - half, 600), (800 + half, 600), (800, 600), 1))
    assert crop.shape == (120, 160)
    assert crop.std() < 5  # Plain sampling gives about 90.


def test_without_levelling_only_quarter_turns_are_undone():
    def crop(roll, level):
        return cut_roi(RAMP, Eye("right", (100, 90), (150, 90), (0, 0), 1, roll=roll), Roi(level=level))

    assert np.array_equal(crop(20, False), crop(0, True))
    assert np.array_equal(crop(100, False), crop(90, True))


def test_at_a_border_the_edge_repeats_and_coverage_falls():
    eye = Eye("right", (-0.5, 90), (49.5, 90), (25, 90), 10)
    crop = cut_roi(RAMP, eye)
    assert crop[:, :45, 0].max() == 0
    assert crop[60, 79:81, 0].mean() == pytest.approx(24.5, abs=0.6)
    assert Photo.from_array(RAMP).coverage(Roi().window(eye)) == pytest.approx(85 / 120)


@given(st.complex_numbers(max_magnitude=50), st.floats(-3, 3), st.booleans())
def test_windows_map_there_and_back(offset, angle, mirrored):
    window = Window(10 + 20j, cmath.rect(1.7, angle), 64, 48, mirrored)
    assert window.from_photo(window.to_photo(offset)) == pytest.approx(offset, abs=1e-9)


def test_a_lone_extent_or_size_keeps_pixels_square():
    assert Roi(size=(96, 96)).extent == (2.4, 2.4)
    assert Roi(extent=(2, 1)).size == (160, 80)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"extent": (2.4, 1.8), "size": (100, 100)}, "100x75"),
        ({"extent": (0, 1)}, "extent"),
        ({"extent": (math.nan, 1)}, "extent"),
        ({"size": (9000, 9000)}, "size"),
        ({"size": (0, 0)}, "size"),
        ({"reference": "nose"}, "iris-width"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(PeriroiError, match=message):
        Roi(**options)


def test_bad_arrays_and_eyes_are_refused():
    with pytest.raises(PeriroiError, match="uint8"):
        cut_roi(RAMP / 255, EYE)
    with pytest.raises(PeriroiError, match="no size"):
        cut_roi(RAMP, Eye("left", (5, 5), (5, 5), (5, 5), 1))
