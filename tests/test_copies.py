"""Copies that bytes do not show."""

import itertools

import numpy as np
import polars as pl
import pytest
from helpers import ASTRONAUT, HOPPER, invent, rows, save, splits, values, write_rows
from PIL import Image

import periroi
from periroi.compute.neighbours import near_pairs
from periroi.data.copies import with_copy_groups
from periroi.data.fingerprints import LENGTH, LETTERS
from periroi.data.manifest import read_manifest


def invented_print(size, picture):
    """A fingerprint that is nearly the same for each `size` of one `picture`."""
    letters = np.random.default_rng(picture).integers(1, len(LETTERS) - 1, LENGTH)
    letters += np.arange(LENGTH) % (size + 2) == 0
    return f"{size}x9:{''.join(LETTERS[number] for number in letters)}:"


def invent_with_copies(name, original_of, **options):
    """Invent people whose shot (person, shot) is a smaller copy of `original_of(person, shot)`."""
    table = invent(name, crops=True, **options)
    for row in table:
        own = int(row["subject"]), int(row["source"][4:-4])
        original = original_of(*own)
        row |= {"session": "", "fingerprint": invented_print(100 if original == own else 50, original)}
    write_rows(f"manifests/{name}/manifest.csv", table)


def test_resized_reencoded_and_trimmed_copies_join_their_original_alone():
    for name, path in ("ann", ASTRONAUT), ("grace", HOPPER):
        image = Image.open(path).convert("RGB")
        save(f"in/{name}/original.png", image)
        save(f"in/{name}/reencoded.jpg", image, quality=60)
        save(f"in/{name}/smaller.jpg", image.resize((image.width * 3 // 4, image.height * 3 // 4)))
        save(f"in/{name}/trimmed.jpg", image.crop((14, 5, image.width - 3, image.height - 20)), quality=90)
        save(f"in/{name}/without-copy.png", image.transpose(Image.Transpose.FLIP_LEFT_RIGHT))
    table = with_copy_groups(read_manifest(periroi.crop("in").manifest)).unique("source").sort("source")
    ann, grace = table["copy_group"][0], table["copy_group"][5]
    assert table["copy_group"].to_list() == [*[ann] * 4, "", *[grace] * 4, ""]
    assert len({ann, grace, ""}) == 3


def test_the_search_finds_what_comparing_all_pairs_does():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(3000, 96))
    vectors[:300] = vectors[300:600] + 0.25 * rng.normal(size=(300, 96))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    first, second, _ = near_pairs(vectors, 0.94, sorts=24)
    assert np.array_equal(np.c_[first, second], np.argwhere(np.triu(vectors @ vectors.T, 1) >= 0.94))


def test_copies_stay_on_one_side_of_a_closed_split_and_check_finds_them_apart():
    invent_with_copies("a", lambda person, shot: (person, shot % 5), shots=10)
    folder = periroi.protocol("a", world="closed").folder
    parts = splits(folder)
    pictures = [{(row["subject"], int(row["source"][4:-4]) % 5) for row in part} for part in parts.values()]
    assert all(pictures)
    assert all(one.isdisjoint(other) for one, other in itertools.combinations(pictures, 2))
    assert {finding.level for finding in periroi.check("a").findings} == {"note"}

    table = rows("manifests/a/manifest.csv")
    for split, shots in ("train", "01234"), ("test", "56789"):
        chosen = [row | {"path": f"../manifests/a/{row['path']}"} for row in table if row["source"][4] in shots]
        write_rows(f"closed/{split}.csv", chosen)
    assert "leak" in {finding.kind for finding in periroi.check("closed").findings}


def test_a_copy_is_no_genuine_pair():
    invent_with_copies("a", lambda person, shot: (person, shot % 2), people=4, shots=4)
    # For each eye of each person, 2 files of one photograph meet 2 of the other.
    assert periroi.protocol("a", split="0/0/100").splits["test"].genuine == 4 * 2 * 4


def test_two_ids_of_one_person_stay_together_and_check_names_them():
    invent_with_copies("a", lambda person, shot: (person % 10, shot) if shot == 0 else (person, shot))
    for part in splits(periroi.protocol("a").folder).values():
        people = {int(subject) for subject in values(part)}
        assert people == {(person + 10) % 20 for person in people}
    finding = next(finding for finding in periroi.check("a").findings if finding.level == "error")
    assert (finding.kind, finding.items[0]) == ("duplicate_file", "000/0.jpg = 010/0.jpg")


def test_a_burst_stays_usable():
    table = invent("a", shots=12, crops=True)
    for row in table:
        fingerprint = invented_print(100, int(row["subject"]))
        frame = int(row["source"][4:-4])
        row["fingerprint"] = fingerprint[:-2] + LETTERS[26 + frame] + ":"
    write_rows("manifests/a/manifest.csv", table)
    assert periroi.protocol("a", world="closed").splits["test"].people == 20
    assert periroi.check("a").findings == []


def test_a_copy_in_another_data_set_is_excluded_under_any_name():
    invent_with_copies("a", lambda *own: own)
    invent_with_copies("b", lambda person, shot: (3, 1) if (person, shot) == (57, 2) else (person, shot), first=50)
    summary = periroi.protocol("b", exclude="a:all")
    assert summary.excluded == 1
    assert all("057" not in values(part) for part in splits(summary.folder).values())


@pytest.mark.parametrize("fingerprint", ["", "junk", "9x9::", "9x9:" + "é" * LENGTH + ":"])
def test_a_damaged_fingerprint_is_a_copy_of_nothing(fingerprint):
    table = pl.DataFrame(
        {"population": "a", "subject": ["1", "2"], "source_hash": ["x", "y"], "fingerprint": fingerprint}
    )
    assert with_copy_groups(table)["copy_group"].to_list() == ["", ""]
