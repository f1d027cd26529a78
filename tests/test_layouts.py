from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import ASTRONAUT_CORNERS, astronaut, corners, reasons, rows, save, write
from hypothesis import given, strategies as st
from test_detection import with_bystander

import periroi
from periroi.datasets.source import open_source


def records(*names, at="root", layout=None):
    for name in names:
        write(f"root/{name}", "")
    source = open_source(Path(at), layout)
    return source, [source.read(image) for image in source.images]


@pytest.mark.parametrize(
    ("names", "layout", "people"),
    [
        (["a.jpg", "b.PNG", "._a.jpg", "notes.txt", "__MACOSX/a.jpg"], "flat", [("", ""), ("", "")]),
        (["007/a.jpg", "7/a.jpg", "loose.jpg"], "folders", [("007", ""), ("7", ""), ("", "")]),
        (["ann/may/a.jpg", "bob/june/a.jpg"], "folders", [("ann", "may"), ("bob", "june")]),
        (["export/ann/a.jpg", "export/bob/a.jpg"], "folders", [("ann", ""), ("bob", "")]),
        (
            ["test/ann/a.jpg", "train/ann/a.jpg", "train/bob/L/a.jpg"],
            "folders",
            [("ann", ""), ("ann", ""), ("bob", "")],
        ),
        (
            ["Ann_Lee/Ann_Lee_0001.jpg", "Ann_Lee/Ann_Lee_0002.jpg", "Pele/Pele_0001.jpg"],
            "lfw",
            [("Ann_Lee", "")] * 2 + [("Pele", "")],
        ),
        (["Bob/s1/a.jpg", "Dev/s1/a.jpg", "unknown/a.jpg"], "folders", [("Bob", "s1"), ("Dev", "s1"), ("", "")]),
        (["female/01/a.jpg", "male/01/a.jpg"], "folders", [("female/01", ""), ("male/01", "")]),
        (["ann/day1/a.jpg", "ann/day2/a.jpg"], "folders", [("ann", "day1"), ("ann", "day2")]),
        (["001/001_0001.jpg"], "folders", [("001", "")]),
        (["Fall2002/2002-269/04207d82.JPG", "Fall2003range/04207d83.ppm"], "frgc", [("04207", "2002-269")]),
        (
            ["Part1/C1_S1_I1.tiff", "Part1/C2_S2_I1.png", "Part1/OperatorA_C1_S1_I1.tiff", "Part2/C3_S1_I1.jpg"],
            "ubiris",
            [("1", "1"), ("1", "2"), ("2", "1")],
        ),
        (["C4_S1_I1.jpg", "C4_S1_I1.png", "C4_S1_I1.txt"], "ubipr", [("2", "1")]),
    ],
)
def test_layouts_are_recognised(names, layout, people):
    source, found = records(*names)
    assert source.layout == layout
    assert [(record.subject, record.labels.get("session", "")) for record in found] == people


def test_a_layout_can_be_forced_and_a_single_file_read():
    assert records("ann/a.jpg", layout="flat")[1][0].subject == ""
    source, (record,) = records("Ann_Lee/Ann_Lee_0001.jpg", at="root/Ann_Lee/Ann_Lee_0001.jpg")
    assert (source.population, record.source, record.subject) == ("lfw", "Ann_Lee_0001.jpg", "Ann_Lee")


@pytest.mark.parametrize(
    ("name", "side"),
    [
        *[("a_left.jpg", "left"), ("S1001R02.jpg", "right"), ("p/L/1.jpg", "left"), ("RightEye3.png", "right")],
        *[("L1000123.jpg", None), ("Wright.jpg", None), ("left_right.jpg", None)],
    ],
)
def test_sides_in_names(name, side):
    assert records(name)[1][0].hints.side == side


def frgc(image, right, left, bee="frgc/BEE_DIST"):
    save("frgc/nd1/Spring2004/04207d82.jpg", image, quality=95)
    points = "".join(
        f'<{s}EyeCenter x="{z.real:.0f}" y="{z.imag:.0f}"/>' for s, z in (("Right", right), ("Left", left))
    )
    write(
        f"{bee}/FRGC2.0/metadata/FRGC_2.0_Metadata.xml",
        f'<All><Recording recording_id="nd1R1" capturedate="02/03/2004">{points}</Recording></All>',
    )
    write(
        f"{bee}/FRGC2.0/signature_sets/experiments/one.xml",
        '<set xmlns="urn:x"><complex-biometric-signature name="nd1S04207">'
        '<presentation name="nd1R1" file-name="nd1/Spring2004/04207d82.JPG"/></complex-biometric-signature></set>',
    )
    write(
        "frgc/bbaselite_FRGC_2.0/bbaselite_data_frgc2.0.sql", "COPY x;\nnd1S04207\t1980\tAsian-Southern\ta\tb\tc\tF\n"
    )


@pytest.mark.parametrize(
    ("order", "at", "bee"), [(1, "frgc", "frgc/BEE_DIST"), (-1, "frgc/nd1/Spring2004", "BEE_DIST/linux/FRGC")]
)
def test_frgcs_annotation_picks_the_face_in_either_order(order, at, bee):
    scene = with_bystander(astronaut())
    truth = np.array([crop.eye.centre for crop in periroi.find_eyes(scene, faces="all") if crop.face == 1])
    frgc(scene, *truth[::order], bee)
    table = rows(periroi.crop(at).manifest)
    assert abs(corners(table).mean(1) - truth).max() < 3
    labels = [table[0][name] for name in ("population", "subject", "session", "gender", "ethnicity", "season", "faces")]
    assert labels == ["frgc", "04207", "02/03/2004", "female", "Asian-Southern", "Spring2004", "2"]


def test_frgcs_annotation_rescues_a_missed_face():
    image = np.full((512, 512, 3), 128, np.uint8)
    image[88:114, 186:266] = astronaut()[88:114, 186:266]
    assert periroi.find_eyes(image, min_face=300) == []
    frgc(image, *ASTRONAUT_CORNERS.mean(1))
    assert abs(corners(rows(periroi.crop("frgc", min_face=300).manifest)) - ASTRONAUT_CORNERS).max() < 3


def test_broken_frgc_metadata_is_named():
    frgc(astronaut(), 0, 0)
    assert periroi.crop("frgc").eyes == 2
    write("frgc/BEE_DIST/FRGC2.0/metadata/FRGC_2.0_Metadata.xml", "<All><Rec")
    with pytest.raises(periroi.PeriroiError, match=r"Metadata\.xml is not valid XML"):
        periroi.crop("frgc")


OUTER, INNER = 10 * (ASTRONAUT_CORNERS[0] - (179.55 + 82.55j))


def annotation(*eyes, gender="Female"):
    """The text of a UBIPr annotation of (prefix, outer, inner, pose) eyes."""
    names, cells = ["Size", "Gender", "CamDist"], [2912, 4368, 3, gender, 6]
    for prefix, outer, inner, pose in eyes:
        names += [prefix + "PoseAngle", prefix + "Glass"]
        cells += [pose, "No"]
        for name, point in ("CornerOut", outer), ("IrisCenter", (outer + inner) / 2), ("CornerIn", inner):
            names += [f"{prefix}{name}PtX", f"{prefix}{name}PtY"]
            cells += [round(point.imag), round(point.real)]
    return " " + ";".join(names) + ";\r\n" + "".join(f" {cell};\r\n" for cell in cells)


def ubipr(stem, text):
    save(f"ubipr/{stem}.jpg", cv2.resize(astronaut()[83:123, 180:230], (500, 400), interpolation=cv2.INTER_CUBIC))
    if text is not None:
        write(f"ubipr/{stem}.txt", text)


def test_ubipr_faults_are_mended_and_recorded():
    good = annotation(("L", OUTER, INNER, -30))
    cases = {
        "C1_S1_I1": (good, "annotated", ""),
        "C1_S1_I2": (annotation(("L", INNER, OUTER, 0)), "annotated", "corners"),
        "C1_S1_I3": (annotation(("R", OUTER, INNER, 0)), "annotated", "side"),
        "C1_S1_I4": (None, "detected", ""),
        "C1_S1_I5": (good[:-20], "detected", ""),
        "C1_S1_I6": (annotation(("L", OUTER + 5000, INNER + 5000, 0)), "detected", ""),
        "C2_S1_I7": (good, "annotated", "side"),
    }
    for stem, (text, *_) in cases.items():
        ubipr(stem, text)
    table = rows(periroi.crop("ubipr").manifest)
    assert [(row["landmarks"], row["mended"]) for row in table] == [case[1:] for case in cases.values()]
    assert {(row["population"], row["subject"], row["side"], row["gender"]) for row in table} == {
        ("ubi", "1", "right", "female")
    }
    assert abs(corners(table) - [OUTER, INNER]).max() < 30
    assert [table[0][name] for name in ("photo", "distance", "pose", "glasses")] == ["P1_S1_I1", "6", "-30", "No"]


def test_ubiprs_release_with_both_eyes_keeps_each_eyes_covariates():
    save("ubipr/C1_S1_I1.jpg", astronaut())
    write("ubipr/C1_S1_I1.txt", annotation(("L", *ASTRONAUT_CORNERS[0], 10), ("R", *ASTRONAUT_CORNERS[1], 20)))
    table = rows(periroi.crop("ubipr").manifest)
    assert [(row["side"], row["pose"]) for row in table] == [("right", "10"), ("left", "20")]
    assert np.array_equal(corners(table), ASTRONAUT_CORNERS)


def test_two_genders_for_one_ubipr_person_are_an_error():
    ubipr("C1_S1_I1", annotation(("L", OUTER, INNER, 0)))
    ubipr("C2_S1_I1", annotation(("R", INNER, OUTER, 0), gender="Male"))
    with pytest.raises(periroi.PeriroiError, match=r"C1_S1_I1\.jpg and male in that of C2_S1_I1"):
        periroi.crop("ubipr")


@given(st.integers(0, 300), st.integers(0, 20), st.text(max_size=8) | st.sampled_from(["nan", "1e999", "\r\n"]))
def test_a_mangled_ubipr_annotation_gives_a_sound_eye_or_none(tmp_path_factory, start, length, junk):
    root, text = tmp_path_factory.mktemp("ubipr"), annotation(("L", OUTER, INNER, 0))
    write(root / "C1_S1_I1.jpg", "")
    write(root / "C1_S1_I1.txt", text[:start] + junk + text[start + length :])
    record = open_source(root).read("C1_S1_I1.jpg")
    assert record.subject == "1"
    assert all(0 < abs(eye.outer - eye.inner) < 1e7 for eye in record.hints.annotations)


def test_a_whole_face_in_ubiris_gives_the_eye_of_its_class():
    for name in "C53_S1_I1", "C54_S1_I1":
        save(f"ubiris/{name}.tiff", astronaut()[:300, 25:425])
    summary = periroi.crop("ubiris")
    assert reasons(summary) == {}
    assert abs(corners(rows(summary.manifest)) - (ASTRONAUT_CORNERS - 25)).max() < 3
    assert '"extent": [\n      1.2,\n      0.9' in (summary.folder / "dataset.json").read_text()


def test_too_many_images_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("periroi.datasets.walk.MAX_IMAGES", 2)
    for name in "abc":
        write(tmp_path / f"photos/{name}.jpg", "")
    with pytest.raises(periroi.PeriroiError, match="limit of 2 images"):
        periroi.crop(tmp_path / "photos", manifests=tmp_path / "out")
