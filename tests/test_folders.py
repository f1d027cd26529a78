"""Who is who, read from trees and names as researchers keep them."""

import itertools
import re
import shlex
import unicodedata
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import save, write

import periroi
from periroi.datasets.patterns import pattern_for
from periroi.datasets.source import open_source, with_eyes_paired
from periroi.datasets.ubi_frames import Frame, misfiled_frames

NAMES = [f"{first}{last}" for first in ("ann", "bob", "cem", "dev") for last in ("a", "e", "o")]
RECIPES = re.findall(
    r"(?m)^\| ([^|]+) \| `([^`]+)` \| (?:`--pattern '([^']+)'`|None) \| ([^|]+) \|$",
    (Path(__file__).parent.parent / "docs/datasets.md").read_text("utf-8"),
)


def read(names, **options):
    for name in names:
        write(f"root/{name}", "")
    source = with_eyes_paired(open_source(Path("root"), **options))
    return {image: source.read(image) for image in source.images}


def tree(shape, *levels):
    return [shape.format(*names) for names in itertools.product(*levels)]


@pytest.mark.parametrize(
    ("shape", "has_sessions"),
    [
        ("{0}/{1}/{2}.jpg", True),
        ("{1}/{0}/{2}.jpg", True),
        ("Aufnahmen/2019/{1}/{0}/{2}.jpg", True),
        ("some/where/{0}/{1}-{2}.jpg", False),
    ],
)
def test_the_people_are_found_at_any_level_whatever_the_others_are_called(shape, has_sessions):
    expected = {
        shape.format(person, sitting, shot): (person, sitting if has_sessions else None)
        for person, sitting, shot in itertools.product(NAMES, ["drinnen", "draussen"], "ab")
    }
    found = read(expected)
    assert {image: (record.subject, record.labels.get("session")) for image, record in found.items()} == expected


def test_a_stray_folder_does_not_hide_the_people():
    found = read([*tree("study/{}/{}.jpg", NAMES, "abc"), "paper/figure.png"])
    assert {record.subject for record in found.values()} == {*NAMES, ""}


@pytest.mark.parametrize(
    ("names", "people"),
    [
        (tree("{}/{}/a.jpg", "xyz", "kmnop"), [3, 5]),
        (tree("{}/take{}/a.jpg", NAMES[:5], range(20)), [5, 20]),
        (tree("{0}/{0}{1}/a.jpg", "ABCDEFGHIJ", NAMES), [10, 120]),
        (tree("{}/{}/{}/a.jpg", ["phone", "tablet"], ["dim", "bright"], NAMES), [2, 12]),
    ],
)
def test_a_tree_that_cannot_tell_stops_with_a_pattern_for_each_reading(names, people):
    with pytest.raises(periroi.PeriroiError, match="do not show") as refusal:
        read(names)
    patterns = [shlex.split(line)[1] for line in str(refusal.value).splitlines()[1:]]
    found = [{record.subject for record in read(names, pattern=pattern).values()} for pattern in patterns]
    assert [*map(len, found)] == people


def test_two_spellings_of_an_accent_are_one_person():
    names = [f"{day}/{unicodedata.normalize(form, 'José')}/a.jpg" for day, form in (("day1", "NFC"), ("day2", "NFD"))]
    assert {record.subject for record in read(names).values()} == {"Jos\u00e9"}


def test_ids_in_names_get_a_pattern_that_finds_them():
    names = tree("p{:02}_day{}_{}.jpg", range(1, 9), (1, 2), (1, 2))
    assert pattern_for(names) == "p{subject}_day{session}_*"
    assert read(names, pattern=pattern_for(names))["p07_day2_1.jpg"].labels == {"subject": "07", "session": "2"}
    assert pattern_for([f"IMG_{number}.jpg" for number in range(1000, 1040)]) is None


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("{subject", "brace"), ("q{subject}*", "fits no image"), ("{path}*", "cannot fill"), ("?" * 17, "limit")],
)
def test_bad_patterns_are_explained(pattern, message):
    with pytest.raises(periroi.PeriroiError, match=message):
        read(["p1.jpg"], pattern=pattern)


@pytest.mark.parametrize(("name", "path", "pattern", "gives"), RECIPES, ids=[recipe[0] for recipe in RECIPES])
def test_the_recipes_give_what_the_docs_say(name, path, pattern, gives):
    assert len(RECIPES) == 8
    record = read([path], pattern=pattern)[path]
    found = record.labels | ({"side": record.hints.side} if record.hints.side else {})
    assert found == dict(part.split() for part in gives.split(", "))


@pytest.mark.parametrize(
    ("photo", "mask"), [("images/{}_{}.jpg", "annotations/{}_{}.png"), ("{}/e_{}.jpg", "{}/e_{}_iris.png")]
)
def test_masks_are_passed_over_and_counted(photo, mask):
    rng = np.random.default_rng(0)
    for person, shot in itertools.product(range(1, 5), range(3)):
        save("root/" + photo.format(person, shot), rng.integers(0, 256, (60, 80, 3), np.uint8))
        save("root/" + mask.format(person, shot), cv2.circle(np.zeros((60, 80), np.uint8), (40, 30), 9 + shot, 255, -1))
    source = open_source(Path("root"))
    assert source.images == tree(photo, range(1, 5), range(3))
    assert sum(source.passed_over.values()) == 12
    assert "images" not in {source.read(image).subject for image in source.images}


@pytest.mark.parametrize(
    "names",
    [
        ["1/a_L.png", "1/a_R.png", "1/b_L.png"],
        ["1/left/a.png", "1/right/a.png", "1/right/b.png"],
        ["a/Ann_Lee/Ann_Lee_0001.jpg", "b/Ann_Lee/Ann_Lee_0001.png", "b/Ann_Lee/Ann_Lee_0002.jpg"],
        ["Img/aligned/000001.jpg", "Img/wild/000001.png", "Img/wild/000002.jpg"],
    ],
)
def test_two_files_of_one_photograph_share_a_photo(names):
    write("root/identity_CelebA.txt", "000001.jpg 5\n000002.jpg 5\n")
    found = read(names)
    first, second, other = (found[name].labels.get("photo", name) for name in names)
    assert first == second != other


def test_a_frame_among_another_persons_is_misfiled():
    runs = {"1": range(100, 110), "2": range(110, 120), "3": range(120, 130)}
    frames = {person: {Frame("day", number) for number in numbers} for person, numbers in runs.items()}
    assert misfiled_frames(frames) == {}
    frames["3"].remove(Frame("day", 125))
    frames["1"] |= {Frame("day", 125), Frame("another day", 7)}
    assert set(misfiled_frames(frames)) == {("1", Frame("day", 125)), ("1", Frame("another day", 7))}
