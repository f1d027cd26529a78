import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import ASTRONAUT_CORNERS, astronaut, cli, corners, reasons, rows, save, write
from hypothesis import given, strategies as st

import periroi
from periroi.datasets.labels import join_labels
from periroi.datasets.source import open_source
from periroi.io.cells import row_writer
from periroi.io.tables import read_table, write_table


def joined(photos, text):
    source = join_labels(open_source(photos), write("labels.csv", text)).source
    return [source.read(image).labels for image in source.images]


@pytest.mark.parametrize(
    "text",
    [
        "subject,gender,age\n007,female,42\ngrace,female,78\n",
        "\ufeffSubject;Gender;Age\r\n007;F;42\r\ngrace;Female;78\r\n",
        "sep=;\nSUBJECT ID;Sex;age;;\n;;;;\n007;f;42;;\n\nGRACE;FEMALE;78;;\n;;;;\n",
        'People of the "2027" study,,\n\nsubject\tgender\tage\n 007 \tF \t42\t\ngrace\tF\t78',
        '"id","gender","age"\r"007","F","42"\r"grace","F","78"\r"grace","","78"\r',
        "age|person|gender\n42|007|F\n78|grace|F\n",
        "File Name,gender,age\na.png,F,42\nB.JPG,F,78\n",
        "image,gender,age\n007\\a,F,42\n./grace/b.png,F,78\n",
        "path,gender,age\nD:\\old\\007\\a.png,F,42\nD:\\old\\grace\\b.jpg,F,78\n",
    ],
)
def test_labels_read_the_same_however_they_were_saved(photos, text):
    assert joined(photos, text) == [
        {"subject": "007", "gender": "female", "age": "42"},
        {"subject": "grace", "gender": "female", "age": "78"},
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("subject,gender\n007,F\n007,M\n", "row 3: the gender of 007 is both 'female' and 'male'"),
        ("file,subject\na.png,bob\n", "--layout flat"),
        ("subject,gender\nann,F\n", "No subject in labels.csv"),
        ("file,gender\nz.jpg,F\n", "None of the files"),
        ("file,gender\n/old/008/a.png,F\n", "None of the files"),
        ("colour,gender\nred,F\n", "needs a header"),
        ("", "It is empty"),
        ("subject,gender\n", "no rows"),
        ("subject,gender,Gender\n007,F,F\n", "two columns"),
        ("subject,home\n007,Leeds, UK\n", "row 2 has more cells"),
        ('subject,note\n007,"open\ngrace,x\n', "row 2 has a cell that opens with a quotation mark"),
    ],
)
def test_bad_labels_are_explained_before_anything_is_written(photos, text, message):
    with pytest.raises(periroi.PeriroiError, match=re.escape(message)):
        periroi.crop(photos, labels=write("labels.csv", text))
    assert not Path("manifests").exists()


def test_a_flat_folder_takes_subjects_from_the_table_and_shares_a_persons_labels():
    for name in "abc":
        write(f"in/{name}.jpg", "")
    labels = joined(Path("in"), "file,subject,race,side\na.jpg,ann,Asian,x\nb.jpg,ann,Unknown,y\n")
    assert labels == [{"subject": "ann", "ethnicity": "Asian", "label_side": side} for side in "xy"] + [{}]
    with pytest.raises(periroi.PeriroiError, match="gender of ann is both"):
        joined(Path("in"), "file,subject,gender\na.jpg,ann,F\nb.jpg,ann,M\n")


def test_a_name_that_fits_two_photos_is_an_error(photos):
    write(photos / "grace/a.png", "")
    with pytest.raises(periroi.PeriroiError, match=r"fits both '007/a\.png' and 'grace/a\.png'"):
        joined(photos, "file,age\na.png,3\n")


def test_rows_and_subjects_without_a_partner_are_named(photos):
    output = cli("crop", photos, "--labels", write("labels.csv", "subject,gender\n007,F\nann,F\n")).stdout
    assert "Label rows that fit no photo: row 3 (ann)" in output
    assert "No row in the labels: grace" in output


@given(st.lists(st.text("=+-@'\" ,;\t\n\r3.aé", min_size=1, max_size=5), min_size=1, max_size=9))
def test_any_text_is_inert_in_a_spreadsheet_and_comes_back_unchanged(tmp_path_factory, texts):
    first, second = (tmp_path_factory.mktemp("cells") / "t.csv" for _ in range(2))
    with open(first, "w", newline="", encoding="utf-8") as file:
        for row in [["text", "n"], *([text, "1"] for text in texts)]:
            row_writer(file)(row)
    write_table(pl.DataFrame({"text": texts, "n": "1"}), second)
    for path in first, second:
        assert all(row["text"][0] not in "=+-@\t\r" or float(row["text"]) for row in rows(path))
        assert read_table(path, lambda names: "text" in names, "")["text"].to_list() == texts


HEADER = "source,side,outer_x,outer_y,inner_x,inner_y\n"


@pytest.mark.parametrize(
    ("text", "mended"),
    [
        (HEADER + "007/a.png,right,195,101,213,103\n007/a.png,left,256,105,238,104\n", ["", ""]),
        (HEADER.replace(",", ";") + "007\\a.png;L;256,0;105;238;104\n007\\a.png;R;195;101,00;213;103\n", ["", ""]),
        (HEADER + "a.png,left,195,101,213,103\na.png,right,256,105,238,104\n", ["side", "side"]),
        (HEADER + "a.png,right,213,103,195,101\na.png,left,256,105,238,104\n", ["corners", ""]),
    ],
)
def test_landmarks_replace_detection(photos, text, mended):
    summary = periroi.crop(photos, landmarks=write("eyes.csv", text))
    table = rows(summary.manifest)
    assert np.array_equal(corners(table), ASTRONAUT_CORNERS)
    assert [(row["landmarks"], row["mended"]) for row in table] == [("annotated", fault) for fault in mended]
    assert float(table[0]["roll"]) == pytest.approx(np.degrees(np.arctan2(2.5, 43)), abs=0.01)
    assert abs(float(table[0]["iris_x"]) - 204) < 3 < float(table[0]["iris_radius"]) < 5
    assert reasons(summary) == {("grace/b.jpg", ""): "no_landmarks"}


def test_landmarks_of_an_upside_down_face_are_left_alone():
    save("in/a.png", astronaut()[::-1, ::-1])
    text = HEADER + "a.png,right,316,410,298,408\na.png,left,255,406,273,407\n"
    table = rows(periroi.crop("in", landmarks=write("eyes.csv", text)).manifest)
    assert [(row["side"], row["outer_x"], row["mended"]) for row in table] == [
        ("right", "316.0", ""),
        ("left", "255.0", ""),
    ]


def test_landmarks_that_give_no_region_are_rejected(photos):
    text = HEADER + "a.png,right,900,101,950,103\nb.jpg,left,200,200,200,200\n"
    assert reasons(periroi.crop(photos, landmarks=write("eyes.csv", text))) == {
        ("007/a.png", "right"): "outside_photo",
        ("grace/b.jpg", "left"): "eye_too_small",
    }


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("a.png,up,1,2,3,4", "row 2: the side is 'up'"),
        ("a.png,left,1,two,3,4", "row 2: outer_y is 'two'"),
        ("a.png,left,1,inf,3,4", "row 2: outer_y is 'inf'"),
        ("a.png,left,1e300,2,3,4", "far outside"),
        ("a.png,left,1,,3,4", "outer_y is empty"),
        ('a.png,left,"1,234",2,3,4', "thousands or decimals"),
        ("a.png,left,1,2,3,4\na.png,left,1,2,3,5", "row 3 gives the left eye of 007/a.png again"),
    ],
)
def test_bad_landmarks_are_explained(photos, lines, message):
    with pytest.raises(periroi.PeriroiError, match=re.escape(message)):
        periroi.crop(photos, landmarks=write("eyes.csv", HEADER + lines))


@pytest.mark.parametrize(
    "text",
    ["a,b\n1,2,,,,\n3,4\n", "a,b\n1,2\n3,4,,,,\n", f"a,b{',' * 16382}\n1,2{',' * 16382}\n3,4"],
    ids=["first row", "last row", "whole sheet"],
)
def test_empty_cells_past_the_header_make_no_difference(text):
    assert read_table(write("t.csv", text), {"a"}.issubset, "a").select("a", "b").rows() == [("1", "2"), ("3", "4")]
