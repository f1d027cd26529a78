import json
from pathlib import Path

import pytest
from helpers import cli, invent, rows, splits, write, write_rows

from periroi import PeriroiError, check, protocol

MANIFEST = "manifests/a/manifest.csv"


def errors(*targets, **options):
    return {(f.kind, *f.items[:1]) for f in check(*targets, **options).findings if f.level == "error"}


def test_what_periroi_writes_passes():
    invent("a", crops=True)
    protocol("a")
    protocol("a", world="closed", repeats=2)
    result = cli("check", "a", "--json")
    assert (result.exit_code, json.loads(result.stdout)["findings"], len(json.loads(result.stdout)["checked"])) == (
        0,
        [],
        3,
    )


def test_faults_of_a_manifest():
    table = invent("a", crops=True)
    Path("manifests/a", table[3]["path"]).unlink()
    table[0]["gender"], table[20]["source_hash"], table[32]["source_hash"] = (
        "F",
        table[10]["source_hash"],
        table[30]["source_hash"],
    )
    write_rows(MANIFEST, [*table, table[50]])
    assert errors("a") == {
        ("missing_file", table[3]["path"]),
        ("conflicting_labels", "000 is female and male"),
        ("duplicate_file", "001/0.jpg = 002/0.jpg"),
        ("duplicate_row", table[50]["path"]),
    }
    result = cli("check", MANIFEST)
    assert (result.exit_code, "003/0.jpg = 003/1.jpg" in result.stdout) == (1, True)


def test_a_row_moved_between_splits_is_a_leak():
    invent("a", crops=True)
    for world, leaked in ("open", ["subject", "photo"]), ("closed", ["photo"]):
        folder = protocol("a", world=world).folder
        train, _, (moved, *test) = splits(folder).values()
        write_rows(folder / "train.csv", [*train, moved])
        write_rows(folder / "test.csv", test)
        assert errors(folder) == {("leak", moved[column]) for column in leaked}


def test_a_protocol_written_for_existing_crops():
    for name in "abcdef":
        write(f"mine/{name}.png", name.replace("f", "a"))
    write("mine/train.csv", "Path;Subject\r\na.png;ann\r\nb.png;bob\r\n")
    write("mine/test.csv", f"path,subject\nc.png,bob\nd.png,bob\n{Path('mine/e.png').resolve()},cat\nf.png,dan\n")
    assert errors("mine") == {("leak", "bob"), ("leak", "a.png"), ("duplicate_file", "a.png = f.png")}
    assert errors("mine", world="closed") == {
        ("untrained", "cat"),
        ("leak", "a.png"),
        ("duplicate_file", "a.png = f.png"),
    }


@pytest.mark.parametrize("targets", [["own"], ["own/train.csv", "own/test.csv"], ["one", "two"]])
def test_a_leak_is_found_however_the_splits_are_named_or_saved(targets):
    for folder, split, text in (
        *((folder, "train", "path,subject,population\na.png,002,one\n") for folder in ("own", "one")),
        ("own", "manifest", "path,subject\na.png,002\n"),
        ("own", "test", "path,subject\nb.png,2\n"),
        ("two", "test", "path,subject,population\nb.png,2,One\n"),
    ):
        write(f"{folder}/{split}.csv", text)
    assert errors(*targets) & {("leak", "002"), ("shared_people", "2")}


def test_damaged_files_are_named_and_a_neighbours_do_not_stop_the_check():
    invent("a", crops=True)
    write("manifests/junk/manifest.csv", "x,y\n")
    path = protocol("a").folder / "protocol.json"
    assert [finding.kind for finding in check("a").findings] == ["unchecked"]
    path.write_text(json.dumps(json.loads(path.read_text()) | {"excluded": ["30"]}))
    with pytest.raises(PeriroiError, match=r"protocol\.json is damaged \(.*excluded"):
        check("a")


def test_a_protocol_older_than_its_manifest():
    table = invent("a", crops=True)
    protocol("a")
    write_rows(MANIFEST, table[2:])
    assert {kind for kind, _ in errors("a")} == {"stale"}
    protocol("a")
    assert check("a").ok


def test_people_shared_between_data_sets_and_stale_exclusions():
    invent("a", people=30, population="x", crops=True)
    invent("b", people=30, population="x", first=10, crops=True)
    protocol("a")
    protocol("b", split="0/0/100")
    assert {kind for kind, _ in errors("b")} == {"shared_people"}
    assert "--exclude a-subjects" in cli("check", "b").stdout
    protocol("a", exclude="000", force=True)
    assert {kind for kind, _ in errors("b")} == {"shared_people"}
    protocol("b", split="0/0/100", exclude="a-subjects", force=True)
    assert check().ok
    protocol("a", seed=5, force=True)
    assert ("stale", "a-subjects") in errors("b")


def test_an_excluded_person_put_back_and_a_lost_split():
    table = invent("a", crops=True)
    folder = protocol("a", exclude="000").folder
    write_rows(folder / "test.csv", [*rows(folder / "test.csv"), table[0] | {"path": "../" + table[0]["path"]}])
    (folder / "val.csv").unlink()
    assert errors(folder) == {("leak", "000"), ("missing_file", "val.csv")}


@pytest.mark.parametrize(
    ("text", "message"),
    [("path,side\na,left\n", "columns path and subject"), ("path,subject,side\na,b,up\n", "row 2: side is 'up'")],
)
def test_a_table_that_is_no_manifest_is_explained(text, message):
    with pytest.raises(PeriroiError, match=message):
        check(write("list.csv", text))
