"""corrections.csv lies over the detections: it lasts, touches only what it names, and can be taken back."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    ASTRONAUT_CORNERS,
    HOPPER,
    astronaut,
    cli,
    contents,
    corners,
    invent,
    invent_photos,
    reasons,
    rows,
    save,
    values,
    write,
    write_rows,
)
from hypothesis import HealthCheck, given, settings, strategies as st
from scenes import read_rgb

import periroi
from periroi import PeriroiError
from periroi.cropping import job
from periroi.cropping.correct import corrected_manifest
from periroi.protocols.staleness import refuse_stale

FOLDER = Path("manifests/photos")
MANIFEST = FOLDER / "manifest.csv"
EYES = "source,side,outer_x,outer_y,inner_x,inner_y\n"
MOVED = EYES + "007/a.png,right,192,100,213,103\n"


@pytest.fixture
def cropped(photos):
    """Add a second photo of each person, and give a function that crops them with their labels."""
    save(photos / "007/c.png", astronaut()[:300])
    shutil.copy(HOPPER, photos / "grace/d.jpg")
    labels = write("labels.csv", "subject,gender,age\n007,M,40\ngrace,F,78\n")

    def crop(**options):
        return periroi.crop(photos, labels=labels, **options)

    crop()
    return crop


def correct(text):
    """Write the corrections, apply them without cropping, and return those that do not fit."""
    write(FOLDER / "corrections.csv", text)
    return periroi.inspect("photos").misfits


def by_photo(*columns):
    return {row["source"]: tuple(row[name] for name in columns) for row in rows(MANIFEST)}


def test_a_moved_eye_is_cut_again_and_nothing_else_is(cropped, monkeypatch):
    before, crops = rows(MANIFEST), contents(FOLDER / "crops")
    monkeypatch.setattr(job, "locate", None)
    write(FOLDER / "corrections.csv", MOVED)
    summary = cropped()
    moved, *others = rows(MANIFEST)
    assert (summary.processed, summary.corrections, summary.recut, summary.misfits) == (0, 1, 1, [])
    assert (others, crops.items() <= contents(FOLDER / "crops").items()) == (before[1:], True)
    assert corners([moved]).tolist() == [[192 + 100j, 213 + 103j]]
    assert (moved["landmarks"], moved["corner_error"], moved["iris_x"]) == ("corrected", "", before[0]["iris_x"])

    roll = np.angle(corners(before)[1].mean() - corners([moved]).mean(), deg=True)
    assert float(moved["roll"]) == pytest.approx(roll, abs=0.01)
    eye = periroi.Eye("right", (192, 100), (213, 103), (0, 0), 1, roll=float(moved["roll"]))
    assert np.array_equal(read_rgb(FOLDER / moved["path"]), periroi.cut_roi(astronaut(), eye))
    assert cropped().recut == 0


def test_a_large_move_levels_the_other_eye_and_finds_the_iris(cropped):
    before = rows(MANIFEST)
    correct(EYES + "007/a.png,right,195,121,213,123\n")
    right, left = rows(MANIFEST)[:2]
    assert right["roll"] == left["roll"] != before[1]["roll"]
    assert (left["landmarks"], left["outer_x"]) == ("detected", before[1]["outer_x"])
    assert right["iris_y"] != before[0]["iris_y"]


def test_corrections_outlive_reruns_force_other_settings_and_the_ledger(cropped):
    correct("source,side,subject,drop,outer_x\n007/a.png,right,,,192\n007/c.png,,grace,,\ngrace/d.jpg,L,,yes,\n")
    corrected = contents(FOLDER)
    for options in {}, {"force": True}:
        cropped(**options)
        assert contents(FOLDER) == corrected
    (FOLDER / ".ledger.sqlite").unlink()
    cropped()
    assert contents(FOLDER) == corrected

    assert reasons(cropped(size=(80, 60), force=True)) == {("grace/d.jpg", "left"): "dropped"}
    first = rows(MANIFEST)[0]
    assert (first["outer_x"], read_rgb(FOLDER / first["path"]).shape) == ("192.0", (60, 80, 3))
    assert by_photo("subject")["007/c.png"] == ("grace",)


@pytest.mark.parametrize("by_cropping", [False, True])
def test_deleting_the_rows_gives_back_the_same_bytes(cropped, by_cropping):
    before = contents(FOLDER)
    correct(
        "source,side,subject,drop,outer_x,glasses\n007/a.png,right,,,192,no\ngrace/b.jpg,,,x,,\n007/c.png,,new,,,\n"
    )
    assert values(rows(MANIFEST), "glasses") == {"no", ""}
    (FOLDER / "corrections.csv").unlink()
    cropped() if by_cropping else periroi.check("photos")
    (FOLDER / "inspect.html").unlink()
    assert contents(FOLDER) == before


def test_a_missed_eye_gets_its_labels_and_needs_its_photo_only_once(photos):
    save(photos / "ann/blank.png", np.full((300, 300, 3), 128, np.uint8))
    summary = periroi.crop(photos, labels=write("labels.csv", "subject,gender\nann,F\n"))
    assert (reasons(summary), summary.without_crops) == ({("ann/blank.png", ""): "no_face"}, ["ann"])
    added = EYES.replace("\n", ",subject,merge_into\n") + "blank,left,200,100,170,100\n"
    assert correct(added) == []
    assert (by_photo("subject", "gender", "side")["ann/blank.png"], reasons(summary)) == (("ann", "female", "left"), {})

    photos.rename("unmounted")
    assert correct(added + ",,,,,,ann,anne\n") == []
    assert by_photo("subject", "eye_width")["ann/blank.png"] == ("anne", "30.0")


def test_a_relabelled_photo_takes_what_is_known_of_its_new_person(cropped):
    correct("File Name;Subject ID\nc.png;Grace\nb;7\nd.jpg;newcomer\n")
    assert by_photo("subject", "gender", "age") == {
        "007/a.png": ("007", "male", "40"),
        "007/c.png": ("grace", "female", "78"),
        "grace/b.jpg": ("007", "male", "40"),
        "grace/d.jpg": ("newcomer", "", ""),
    }


def test_a_gender_reaches_the_whole_person_unless_it_was_only_pasted(cropped):
    pasted = [row | {"subject": "grace"} for row in rows(MANIFEST) if row["source"] == "007/c.png"]
    correct("source,gender\n007/a.png,F\n")
    assert values(rows(MANIFEST), "gender") == {"female"}
    write_rows(FOLDER / "corrections.csv", pasted)
    assert cropped().recut == 0
    assert set(by_photo("subject", "gender").values()) == {("007", "male"), ("grace", "female")}


def test_a_merge_holds_for_later_photos(cropped, photos):
    correct("subject,merge_into\n7,grace\n")
    save(photos / "007/e.png", astronaut()[:280])
    summary = cropped()
    assert (summary.subjects, summary.eyes, summary.without_crops) == (1, 10, [])
    assert set(by_photo("subject", "gender").values()) == {("grace", "female")}


def test_rows_that_do_not_fit_are_reported_and_the_others_applied(cropped):
    misfits = correct(
        "source,side,outer_x,outer_y,inner_x,inner_y,subject,drop\n"
        "gone.jpg,,,,,,,yes\n"
        "007/a.png,right,1950,1010,2130,1030\n"
        "007/c.png,left,195,101,213,103\n"
        ",,,,,,nobody,yes\n"
        "grace/b.jpg,,,,,,,yes\n"
    )
    causes = "no such photo", "512x512", "lie on each other", "no such subject"
    for number, (misfit, cause) in enumerate(zip(misfits, causes, strict=True), 2):
        assert misfit.startswith(f"row {number} ") and cause in misfit
    assert (len(by_photo()), values(rows(MANIFEST), "landmarks")) == (3, {"detected"})
    assert cropped().misfits == misfits
    result = cli("check", "photos")
    assert (result.exit_code, misfits[0] in result.stdout) == (1, True)


def test_landmarks_are_not_laid_on_a_photo_that_has_changed(cropped, photos):
    correct(MOVED)
    save(photos / "007/a.png", astronaut()[20:, 40:])
    for _ in range(2):
        assert "has changed" in cropped().misfits[0]
    assert corners(rows(MANIFEST)[:2]) == pytest.approx(ASTRONAUT_CORNERS - (40 + 20j), abs=3)
    assert correct(EYES + "007/a.png,right,152,80,173,83\n") == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,drop\na.png,maybe\n", "row 2: drop is 'maybe'"),
        ("source,dorp\na.png,yes\n", "If 'drop' is meant"),
        ("source,side,drop\na.png,up,yes\n", "the side is 'up'"),
        ("source,outer_x\na.png,5\n", "needs a source and a side"),
        ("source,side,outer_x\na.png,R,five\n", "row 2: outer_x is 'five'"),
        ("source,drop\n,yes\n", "neither a source nor a subject"),
        ("source,subject\na.png,x\n007/a.png,y\n", "rows 2 and 3 disagree"),
        ("subject,merge_into\n007,grace\ngrace,007\n", "in a circle"),
        ("subject,merge_into\n007,unknown\n", "means nobody"),
        ("what,ever\n1,2\n", "needs a header row"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(photos, text, message):
    before = periroi.crop(photos).manifest.read_bytes()
    write(FOLDER / "corrections.csv", text)
    for command in lambda: periroi.crop(photos), lambda: periroi.inspect("photos"):
        with pytest.raises(PeriroiError, match=message):
            command()
    assert (MANIFEST.read_bytes(), periroi.check("photos").ok) == (before, False)


def test_corrections_are_never_overlooked(cropped):
    stray = write(FOLDER / "corrections.xlsx", "")
    with pytest.raises(PeriroiError, match="Save it as corrections"):
        cropped()
    stray.unlink()
    MANIFEST.write_text(MANIFEST.read_text().replace(",grace,", ",hopper,"))
    with pytest.raises(PeriroiError, match="was edited"):
        correct(MOVED)
    assert "hopper" in values(rows(MANIFEST))
    invent("own")
    write("manifests/own/corrections.csv", MOVED)
    with pytest.raises(PeriroiError, match="takes no corrections"):
        periroi.inspect("own")


def test_protocols_go_stale_with_a_change_and_not_with_an_acceptance():
    periroi.crop("photos", **invent_photos("photos", range(6)))
    protocol = periroi.protocol("photos", split="34/33/33").folder
    correct("source,accepted\n0/0.png,crop\n")
    refuse_stale(protocol)

    write(FOLDER / "corrections.csv", "source,drop\n0/0.png,yes\nlost.png,yes\n")
    with pytest.raises(PeriroiError, match=r"older than .*corrections\.csv"):
        refuse_stale(protocol)
    with pytest.raises(PeriroiError, match=r"lost\.png"):
        corrected_manifest("photos", Path("manifests"))
    assert "0/0.png" not in values(rows(corrected_manifest("photos", Path("manifests"))), "source")
    assert "stale" in {finding.kind for finding in periroi.check("photos").findings}


def test_the_dead_ends_lose_nothing_and_point_to_corrections(cropped, photos):
    before = contents(FOLDER)
    with pytest.raises(PeriroiError, match=r"lacks 3 of the 4 photos.*corrections\.csv"):
        cropped(landmarks=write("one.csv", MOVED), force=True)
    with pytest.raises(PeriroiError, match=r"Conflicting.*corrections\.csv"):
        periroi.crop(photos, labels=write("one.csv", "file,subject\na.png,grace\n"), force=True)
    assert contents(FOLDER) == before


def test_a_stop_between_the_tables_and_their_record_is_finished_later(cropped, monkeypatch):
    real_replace = os.replace

    def stop_at_the_manifest(partial, path):
        if path == MANIFEST:
            raise KeyboardInterrupt
        real_replace(partial, path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", stop_at_the_manifest)
        correct("source,drop\na.png,yes\n")
    assert len(by_photo()) == 4
    assert periroi.check("photos").ok
    assert len(by_photo()) == 3


def test_any_relabels_merges_and_drops_give_what_a_plain_model_does(cropped):
    detected = rows(MANIFEST)
    sources = st.sampled_from(sorted(by_photo()))
    names = ["007", "grace", "=1+1", 'a "b", c', "Zoë"]
    merges = st.sets(st.integers(0, 1)).map(lambda firsts: {names[first]: names[first + 1] for first in firsts})

    @given(
        st.dictionaries(sources, st.sampled_from(names)),
        merges,
        st.sets(st.tuples(sources, st.sampled_from(["", "left"]))),
    )
    @settings(max_examples=15, suppress_health_check=[HealthCheck.too_slow])
    def holds(subjects, merges, drops):
        empty = dict.fromkeys(("source", "side", "subject", "drop", "merge_into"), "")
        table = [empty, *(empty | {"source": source, "subject": name} for source, name in subjects.items())]
        table += [empty | {"subject": name, "merge_into": into} for name, into in merges.items()]
        table += [empty | {"source": source, "side": side, "drop": "yes"} for source, side in sorted(drops)]
        write_rows(FOLDER / "corrections.csv", table)
        corrected_manifest("photos", Path("manifests"))

        expected = []
        for row in detected:
            name = subjects.get(row["source"], row["subject"])
            while name in merges:
                name = merges[name]
            if drops.isdisjoint({(row["source"], ""), (row["source"], row["side"])}):
                expected.append((row["path"], name.replace("=", "'=")))
        assert [(row["path"], row["subject"]) for row in rows(MANIFEST)] == expected
        assert len(rows(FOLDER / "rejected.csv")) == len(detected) - len(expected)

    holds()
