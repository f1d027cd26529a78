"""Tables as spreadsheets save them, and as people type them."""

import datetime
import re
import unicodedata
from pathlib import Path

import pytest
import xlsxwriter
from helpers import invent, rows, splits, values, write

import periroi
from periroi.data.manifest import read_manifest
from periroi.datasets.labels import join_labels
from periroi.datasets.source import open_source
from periroi.io.tables import read_table
from periroi.matchers.adpr.settings import read_config

GENDERS = {"03": "male", "05": "female", "11": "female"}


def join(table, people=GENDERS):
    for person in people:
        write(f"photos/{person}/{person}a.jpg", "")
    return join_labels(open_source(Path("photos")), table)


def labels(found, column="gender"):
    records = map(found.source.read, found.source.images)
    return {record.subject: record.labels.get(column) for record in records}


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as book:
        for name, table in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(table):
                sheet.write_row(number, 0, row)
    return Path(path)


@pytest.mark.parametrize(
    ("text", "joined_on", "found"),
    [
        ("ID,Person No.,sex\n03,05,F\n05,11,F\n11,03,M", "Person No.", ["id", "gender"]),
        ("SubjectID,Sex [m/f]\n03,m\n05,f\n11,f", "SubjectID", ["gender"]),
        ("Subject,Gender (M/F),Age (years)\n03,M,1\n05,F,2\n11,F,3", "Subject", ["gender", "age_(years)"]),
        ("Name,Spring visit\n\nid,gender\n03,M\n05,F\n11,F", "id", ["gender"]),
        ("Subject,Eyes\nperson;gender\n03;M\n05;F\n11;F", "person", ["gender"]),
        ("subject,gender\n\uff13,M\n5.0,F.\n0011,F", "subject", ["gender"]),
        ("file,subject,gender\n03a.jpg,3,M\n05a.jpg,5,F\n11a.jpg,11,F", "file", ["subject", "gender"]),
        ("subject,source,gender\n03,web,M\n05,friend,F\n11,web,F", "subject", ["label_source", "gender"]),
        ("id,name,gender\n1,03,M\n2,05,F\n4,11,F", "name", ["id", "gender"]),
        ("id,kind,gender\n03,photo,M\n05,image,F\n11,photo,F", "id", ["kind", "gender"]),
        ('"","subject","gender"\n"1","03","M"\n"2","05","F"\n"3","11","F"', "subject", ["gender"]),
    ],
)
def test_the_join_finds_its_column_and_the_labels(text, joined_on, found):
    joined = join(write("labels.csv", text))
    assert labels(joined) == GENDERS
    assert (joined.joined_on, joined.labels, joined.unused_rows) == (joined_on, found, [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ID,Volunteer,gender\n03,05,F\n05,11,F\n11,03,M", "both the columns 'ID' and 'Volunteer' could be"),
        ("subject,town,gender,,\n03,York,M,,\n05,Bath, UK,F,", "row 3 has more cells"),
        ("subject,town,gender,\n03,York,M,\n05,Bath, UK,F", "row 3 has more cells"),
        ("subject,town,gender,note\n03,York,M,\n05,Bath, UK,F,", "row 3 has more cells"),
        ("subject,gender\n03,M\n05,F,,,,late", "row 3 has more cells"),
        ("subject,,gender\n03,,M\n05,x,F", "row 3 has more cells"),
        ('subject,gender\n03,F\n05,"\n11,"\n', "row 3 has a cell that opens with a quotation mark"),
        ('subject,town,gender\n03,"York,M\n05,"Bath",F\n', "row 2 has a cell that opens with a quotation mark"),
        ("subject,file,gender\n03,lost.jpg,M", "None of the files"),
    ],
)
def test_an_ambiguous_table_names_the_row_or_the_columns(text, message):
    with pytest.raises(periroi.PeriroiError, match=re.escape(message)):
        join(write("labels.csv", text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a,b\n1,5\'9"\n2,6\'1"\n3,"x, y"', ["5'9\"", "6'1\"", "x, y"]),
        ('a, b, c\n1, "x, y"\n2, "z" \n', ["x, y", "z"]),
        ('a,b\n1,"High St\nYork, UK"\n2,x', ["High St\nYork, UK", "x"]),
        ("a,b\n1,x\r2,y\r\n3,z\n", ["x", "y", "z"]),
    ],
)
def test_quotation_marks_and_line_ends_are_read_as_a_spreadsheet_reads_them(text, expected):
    assert read_table(write("t.csv", text), {"a"}.issubset, "a")["b"].to_list() == expected


def test_zeros_are_restored_only_where_one_reading_fits():
    with pytest.raises(periroi.PeriroiError, match=r"'7' in labels\.csv fits both '007' and '07'"):
        join(write("labels.csv", "subject,gender\n7,F"), ["007", "07"])
    both = join(write("labels.csv", "subject,gender\n007,F\n07,F\n7,M"), [])
    assert both.unused_rows == ["row 4 (7)"]


def test_file_names_that_became_numbers_are_found():
    write("flat/0012.jpg", "")
    joined = join_labels(open_source(Path("flat")), write("labels.csv", "image,subject\n12,ann"))
    assert joined.source.read("0012.jpg").subject == "ann"


@pytest.mark.parametrize(
    ("encoding", "people"),
    [
        ("cp1252", ["Hélène", "Müller", "Muñoz"]),
        ("cp1250", ["Dvořák", "Łukasz", "Kovács"]),
        ("cp1251", ["Иван", "Пётр", "Юлия"]),
        ("cp932", ["山田", "佐藤", "さくら"]),
        ("utf-16", ["Hélène", "Иван", "山田"]),
    ],
)
def test_excels_text_formats(monkeypatch, encoding, people):
    if encoding == "cp1250":
        monkeypatch.setattr("locale.getencoding", lambda: encoding)
    text = "subject\tgender\r\n" + "".join(f"{person}\tF\r\n" for person in people)
    Path("labels.txt").write_bytes(text.encode(encoding))
    joined = join(Path("labels.txt"), people)
    assert labels(joined) == dict.fromkeys(people, "female")
    assert joined.code_page[-3:] == ("" if encoding == "utf-16" else encoding[-3:])


def test_a_workbook_gives_what_its_cells_show():
    table = [["Spring visit"], [], [None, "Subject", "Sex", "Seen", "Paid", "Share"]]
    table += [[None, int(who), sex, datetime.date(2020, 2, 1), True, 0.1 + 0.2] for who, sex in GENDERS.items()]
    joined = join(workbook("labels.xlsx", notes=[["Name", "Spring visit"]], people=[*table, [None, 99, "F"]]))
    assert labels(joined) == GENDERS
    assert [labels(joined, name)["03"] for name in ("seen", "paid", "share")] == ["2020-02-01", "TRUE", "0.3"]
    assert joined.unused_rows == ["row 7 (99)"]


def test_merged_cells_hold_for_each_row_and_errors_are_not_lost():
    with xlsxwriter.Workbook("labels.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["subject", *GENDERS])
        sheet.write_column("B1", ["gender", "M"])
        sheet.merge_range("B3:B4", "F", book.add_format())
        sheet.write("C1", "age")
        sheet.write_formula("C2", "=1/0", None, "#DIV/0!")
    joined = join(Path("labels.xlsx"))
    assert labels(joined) == GENDERS
    assert labels(joined, "age")["03"] == "#DIV/0!"


def test_a_workbook_that_cannot_be_used_says_why():
    table = [["subject", "gender"], [3, "M"]]
    with pytest.raises(periroi.PeriroiError, match="sheets 'men' and 'women'"):
        join(workbook("two.xlsx", men=table, women=table))
    with pytest.raises(periroi.PeriroiError, match="cannot be read as a workbook"):
        join(write("text.xlsx", "subject,gender\n03,M"))


def test_lists_come_as_workbooks_and_without_zeros():
    invent("a", people=10)
    pairs = workbook("pairs.xlsx", pairs=[[1, 1, 2], [1, 1, 2, 3]])
    periroi.protocol("a", pairs=pairs, exclude=str(workbook("ids.xlsx", ids=[[4], [5]])), out="manifests/a/open")
    listed = rows("manifests/a/open/pairs.csv")
    assert [(row["photo_a"], row["photo_b"]) for row in listed] == [
        ("001/1.jpg", "001/2.jpg"),
        ("001/1.jpg", "002/3.jpg"),
    ]
    kept = set().union(*map(values, splits("manifests/a/open").values()))
    assert kept == {f"00{number}" for number in (0, 1, 2, 3, 6, 7, 8, 9)}


def test_a_mistyped_first_pair_is_no_title():
    invent("a", people=10)
    with pytest.raises(periroi.PeriroiError, match="line 1 is neither"):
        periroi.protocol("a", pairs=write("pairs.txt", "001 1 2x\n001 1 2\n001 1 002 3\n"))


def test_a_manifest_names_each_person_one_way():
    names = {"007": "7", "008": "008", "z1": "Zoë", "z2": unicodedata.normalize("NFD", "Zoë")}
    lines = "".join(f"{folder}.png,{folder}/a.jpg,{name}\n" for folder, name in names.items())
    manifest = read_manifest(write("own/manifest.csv", "path,source,subject\n" + lines))
    assert manifest["subject"].to_list() == ["007", "008", "Zoë", "Zoë"]


def test_a_config_saved_as_unicode_text():
    Path("config.toml").write_bytes("# Größe\r\nsize = [64, 48]\r\n".encode("utf-16"))
    assert read_config("config.toml") == {"size": [64, 48]}
