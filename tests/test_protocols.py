import itertools
import json
import random
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from helpers import cli, contents, invent, rows, splits, values, write, write_rows
from hypothesis import assume, given, strategies as st

import periroi
from periroi import PeriroiError, protocol

MANIFEST = "manifests/a/manifest.csv"


def test_the_open_world_splits_people_in_balance():
    table = invent("a", people=200, crops=True)
    parts = splits(protocol("a").folder)
    assert [len(values(part)) for part in parts.values()] == [140, 20, 40]
    assert sum(map(len, parts.values())) == len(table)
    for part, share in zip(parts.values(), (0.7, 0.1, 0.2), strict=True):
        kinds, everybody = (Counter((row["gender"], row["ethnicity"]) for row in group) for group in (part, table))
        assert all(abs(kinds[kind] - share * total) <= 10 for kind, total in everybody.items())
        assert all(Path("manifests/a/open", row["path"]).is_file() for row in part)
        assert list(part[0]) == list(table[0])


def test_the_seed_alone_decides_the_split():
    table = invent("a")
    first = contents(protocol("a").folder)
    assert contents(protocol("a").folder) == first
    tested = values(splits("manifests/a/open")["test"])
    assert values(splits(protocol("a", seed=1, out="other").folder)["test"]) != tested
    write_rows(MANIFEST, table[::-1])
    assert values(splits(protocol("a").folder)["test"]) == tested


@pytest.mark.parametrize("options", [{}, {"split": "20/10/30"}, {"world": "closed"}, {"repeats": 2}])
def test_a_rerun_moves_nobody_and_keeps_the_shares(options):
    def places(folder):
        return {(row["photo"], path): None for path in folder.rglob("*.csv") for row in rows(path)}.keys()

    invent("a", people=30, shots=5)
    before = places(periroi.protocol("a", **options).folder)
    assert places(periroi.protocol("a", **options).folder) == before
    invent("a", people=60, shots=7, population="renamed")
    summary = periroi.protocol("a", **options)
    assert before <= places(summary.folder)
    fresh = periroi.protocol("a", **options, out="fresh")
    assert summary.splits["test"].people == fresh.splits["test"].people
    assert not before <= places(periroi.protocol("a", **options, force=True).folder)


def test_two_people_who_prove_to_be_one_are_not_moved_unasked():
    table = invent("a")
    parts = splits(periroi.protocol("a").folder)
    moved, kept = (parts[split][0]["source_hash"] for split in ("test", "train"))
    write_rows("manifests/a/manifest.csv", [r | {"source_hash": r["source_hash"].replace(moved, kept)} for r in table])
    with pytest.raises(periroi.PeriroiError, match="now prove to belong together"):
        periroi.protocol("a")
    assert splits("manifests/a/open") == parts


def test_what_check_calls_stale_is_refused_everywhere():
    invent("a", crops=True)
    invent("b", population="a", people=40, crops=True)
    periroi.protocol("a")
    periroi.protocol("b", exclude="a-subjects")
    invent("a", people=25, crops=True)
    with pytest.raises(periroi.PeriroiError, match="a/open is older than"):
        periroi.protocol("b", exclude="a-subjects")
    periroi.protocol("a")
    assert "stale" in {finding.kind for finding in periroi.check("b").findings}
    with pytest.raises(periroi.PeriroiError, match="older than the people of its --exclude"):
        periroi.baseline("b", out="run")
    Path("manifests/a/manifest.csv").unlink()
    with pytest.raises(periroi.PeriroiError, match="which is gone"):
        periroi.baseline("a/open", out="run")


def test_ids_that_may_be_one_person_go_together_and_na_is_nobody():
    table = invent("a", people=40)
    respelt = [row | {"subject": str(int(row["subject"]))} if row["session"] == "s1" else row for row in table]
    write_rows(MANIFEST, [*respelt, table[0] | {"subject": "NA"}])
    summary = protocol("a", split="80/20")
    assert [len({int(subject) for subject in values(part)}) for part in splits(summary.folder).values()] == [28, 4, 8]
    assert summary.left_out == {"unknown_subject": 1}


@st.composite
def messy_manifests(draw):
    """Rows with missing eyes, unknown subjects and sessions, and files copied within and between people."""
    rng, table = random.Random(draw(st.integers(0, 10**6))), []
    for person in range(draw(st.integers(8, 25))):
        for shot in range(rng.randint(1, 7)):
            copied = table and rng.random() < 0.08
            file = rng.choice(table[-20:])["source_hash"] if copied else f"{person}-{shot}"
            labels = {
                "subject": f"p{person}" * (rng.random() < 0.95),
                "session": rng.choice(["", "x", "y", "z"][: person % 5 + 1]),
            }
            table += [
                {
                    "path": f"{person}-{shot}-{side}",
                    "photo": f"{person}-{shot}",
                    "source_hash": file,
                    "side": side,
                    **labels,
                }
                for side in rng.choice([["left"], ["right"], ["left", "right"], ["left", "right"]])
            ]
    return table


def count_pairs(part):
    """The open world's pair rule, one pair at a time."""
    sessions = {person: {row["session"] for row in part if row["subject"] == person} for person in values(part)}
    kinds = Counter(
        "impostor" if a["subject"] != b["subject"] else "genuine"
        for a, b in itertools.combinations(part, 2)
        if a["side"] == b["side"] and a["source_hash"] != b["source_hash"]
        if a["subject"] != b["subject"] or len(sessions[a["subject"]]) == 1 or a["session"] != b["session"]
    )
    return kinds["genuine"], kinds["impostor"]


@given(messy_manifests(), st.sampled_from(["open", "eye", "person", "session"]), st.integers(0, 99))
def test_no_manifest_or_setting_leaks(tmp_path_factory, table, kind, seed):
    manifest = write_rows(tmp_path_factory.mktemp("messy") / "manifest.csv", table)
    options = {"open": {}, "session": {"world": "closed", "by_session": True}}.get(
        kind, {"world": "closed", "classes": kind}
    )
    try:
        summary = protocol(manifest, seed=seed, **options)
    except PeriroiError as error:
        assert re.search("no genuine pair|no impostor pair|cannot fill", str(error))
        assume(False)
    parts = splits(summary.folder)
    assert sum(map(len, parts.values())) + sum(summary.left_out.values()) == len(table)
    for one, other in itertools.combinations(parts.values(), 2):
        for column in ["photo", "source_hash"] + ["subject"] * (kind == "open"):
            assert values(one, column).isdisjoint(values(other, column))
    assert not any("" in values(part) for part in parts.values())

    def among(part, column):
        return {(row["subject"], row.get(column)) for row in part}

    if kind == "open":
        assert [(c.genuine, c.impostor) for c in summary.splits.values()] == [*map(count_pairs, parts.values())]
    else:
        eye = None if kind == "person" else "side"
        assert among(parts["test"] + parts["val"], eye) <= among(parts["train"], eye)
    if kind == "session":
        assert among(parts["test"], "session").isdisjoint(among(parts["train"] + parts["val"], "session"))


def test_the_closed_world_takes_val_from_the_eighty():
    invent("a", people=5, shots=20)
    summary = protocol("a", world="closed", repeats=3)
    draws = [splits(summary.folder / f"repeat-{number}") for number in (1, 2, 3)]
    for parts in draws:
        assert [set(Counter((row["subject"], row["side"]) for row in part).values()) for part in parts.values()] == [
            {14},
            {2},
            {4},
        ]
    assert len({frozenset(values(parts["test"], "photo")) for parts in draws}) == 3
    assert (summary.splits["test"].genuine, summary.splits["test"].impostor) == (40, 40 * 9)
    protocol("a", world="closed", force=True)
    assert sorted(path.name for path in summary.folder.glob("[!.]*")) == [
        "protocol.json",
        "test.csv",
        "train.csv",
        "val.csv",
    ]


def test_min_images_and_unknown_subjects_are_counted():
    table = invent("a", people=8)
    write_rows(MANIFEST, [*table[4:], table[0] | {"subject": "", "gender": ""}])
    assert protocol("a", min_images=4).left_out == {"unknown_subject": 1, "too_few_images": 6}


def test_copies_among_existing_crops_stay_together():
    for person, shot in itertools.product(range(12), range(2)):
        write(f"mine/{person}-{shot}.png", f"{person // 2}" if shot else f"unique {person}")
    write("mine/list.csv", "Path;Subject\n" + "".join(f"{p}-{s}.png;{p}\n" for p in range(12) for s in range(2)))
    for part in splits(protocol("mine/list.csv").folder).values():
        assert {int(subject) ^ 1 for subject in values(part)} == set(map(int, values(part)))


@pytest.mark.parametrize(
    ("where", "column", "expected"),
    [
        (["Gender=F"], "gender", {"female"}),
        (["distance=4.0,7"], "distance", {"4", "7"}),
        (["distance>=5", "distance<10", "distance!=6"], "distance", {"5", "7", "8", "9"}),
        (["source<003"], "subject", None),
        (["subject=001,002,010"], "subject", {"001", "002", "010"}),
    ],
)
def test_filters(where, column, expected):
    invent("a", shots=8)
    if expected is None:
        with pytest.raises(PeriroiError, match="compares numbers"):
            protocol("a", where=where)
    else:
        assert values(splits(protocol("a", split=(0, 0, 100), where=where).folder)["test"], column) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "colour=red"}, "names no column"),
        ({"where": "gender=fem"}, "'female', 'male'"),
        ({"where": "subject=7"}, "No row has subject=7"),
        ({"where": "distance"}, "COLUMN=VALUE"),
        ({"where": "distance=4"}, "no genuine pair"),
        ({"where": "subject=001", "world": "closed", "classes": "person"}, "no impostor pair"),
        ({"where": "subject=001,002"}, "2 people cannot fill"),
        ({"split": "most"}, "TRAIN/VAL/TEST"),
        ({"split": "0.7/0.1/0.2"}, "in percent"),
        ({"split": "80/20/20"}, "100 or less"),
        ({"split": "0/0/100", "world": "closed"}, "needs train and test"),
        ({"by_session": True}, "--world closed"),
        ({"min_images": 9}, "Lower --min-images"),
        ({"repeats": 1000}, "1 to 100"),
        ({"out": "manifests/a"}, "the data set itself"),
    ],
)
def test_mistakes_are_explained_and_write_nothing(options, message):
    invent("a")
    with pytest.raises(PeriroiError, match=re.escape(message)):
        protocol("a", **options)
    assert list(contents("manifests")) == ["a/manifest.csv"]


def test_conflicting_labels_are_an_error():
    table = invent("a")
    write_rows(MANIFEST, [table[0] | {"gender": "F"}, *table[1:]])
    with pytest.raises(PeriroiError, match="000 is female and male"):
        protocol("a")


def test_other_settings_and_edited_splits_need_force():
    invent("a")
    folder = protocol("a").folder
    with pytest.raises(PeriroiError, match="seed 0, now 1"):
        protocol("a", seed=1)
    write_rows(folder / "test.csv", rows(folder / "test.csv")[2:])
    with pytest.raises(PeriroiError, match="edited"):
        protocol("a")
    assert protocol("a", seed=1, force=True).seed == json.loads((folder / "protocol.json").read_text())["seed"] == 1


def test_a_manifest_saved_by_excel_gives_the_same_split():
    table = invent("a", people=120)
    expected = contents(protocol("a").folder)
    lines = [
        ";".join(table[0]).upper(),
        *(";".join((row | {"subject": str(int(row["subject"]))}).values()) for row in table),
    ]
    write(MANIFEST, "\ufeff" + "\r\n".join(lines) + "\r\n;;;;;;;;;;\r\n")
    found = contents(protocol("a").folder)
    assert [name for name in expected if found[name] != expected[name]] == ["protocol.json"]


@pytest.fixture
def two_sets():
    """Sets a and b of one population, which share people 010 to 029."""
    invent("a", people=30, population="x")
    invent("b", people=30, population="x", first=10)


def everybody(summary):
    return {subject for part in splits(summary.folder).values() for subject in values(part)}


def test_excluding_another_data_set(two_sets):
    assert protocol("b", exclude="a-subjects").remaining == 10
    a, b = splits(protocol("a").folder), values(rows("manifests/b/manifest.csv"))
    for text, gone in {
        "a-subjects": a["train"] + a["val"],
        "a:train": a["train"],
        "a:TEST": a["test"],
        "a:all": rows(MANIFEST),
        "a": rows(MANIFEST),
        "manifests/a/open/test.csv": a["test"],
    }.items():
        summary = protocol("b", exclude=text, force=True)
        assert everybody(summary) == b - values(gone)
        assert (summary.excluded, summary.remaining) == (len(b & values(gone)), len(b - values(gone)))
    protocol("a", split="0/0/100", force=True)
    assert protocol("b", exclude="a-subjects", force=True).remaining == 10


def test_an_exclusion_covers_every_repeat(two_sets):
    folder = protocol("a", repeats=3).folder
    tested = {subject for path in folder.glob("*/test.csv") for subject in values(rows(path))}
    assert everybody(protocol("b", exclude="a:test")).isdisjoint(tested)


@pytest.mark.parametrize(
    "text",
    [
        "011\n012\n",
        '\ufeffTo leave out\r\n\r\n 011 \r\n"012"\r\n',
        "011, 012",
        "Subject;age\n011;20\n012;21\n",
        "ID\n11\n12",
        "id,participant\n20,011\n21,012\n",
    ],
)
def test_lists_of_ids(two_sets, text):
    write("ids.txt", text)
    output = cli("protocol", "b", "--exclude", "ids.txt", "--exclude", "013,014,O15").stdout
    assert "Excluded 4 people; 26 remain.\nIds to exclude that fit nobody:" in output
    assert "O15" in output
    excluded = json.loads(Path("manifests/b/open/protocol.json").read_text())["excluded"]
    assert [person["subject"] for person in excluded] == ["011", "012", "013", "014"]


def test_the_same_photos_under_other_names_are_excluded():
    a, b = invent("a", people=10), invent("b", people=20, first=50)
    write_rows("manifests/b/manifest.csv", [b[0] | {"source_hash": a[0]["source_hash"]}, *b[1:]])
    assert "050" not in everybody(protocol("b", exclude="a:all"))
    c = invent("c", people=20)
    write_rows("manifests/c/manifest.csv", [c[0] | {"source_hash": a[0]["source_hash"]}, *c[1:]])
    assert protocol("c", exclude="a:all").remaining == 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nothing-subjects", "periroi crop PHOTOS --name nothing"),
        ("a:test", "First run: periroi protocol a"),
        ("a:dev", "train, val, test or all"),
        ("ids.txt", "no such file"),
        ("999", "excludes nobody"),
        ("strangers:all", "--population strangers"),
        ("empty.txt", "holds no subject"),
        ("columns.txt", "no header"),
        ("nearly-subjects", "periroi protocol nearly --exclude b:test"),
    ],
)
def test_bad_exclusions_are_explained(two_sets, text, message):
    invent("strangers", first=10)
    invent("nearly", people=38, population="x")
    write("empty.txt", "\n")
    write("columns.txt", "011,20\n012,21\n")
    with pytest.raises(PeriroiError, match=re.escape(message)):
        protocol("b", exclude=text)


PAIRS = "2\t1\n001\t1\t2\n001\t1\t002\t3\n003\t0\t4\n003\t1\t004\t77\n"


@pytest.mark.parametrize(
    "text", [PAIRS, "LFW pairs\r\n" + PAIRS.replace("\t", ";").replace("\n", ";\r\n\r\n"), PAIRS.replace("\t", "  ")]
)
def test_a_pair_list_keeps_its_folds_and_its_people_out_of_training(text):
    invent("a")
    summary = protocol("a", pairs=write("pairs.txt", text))
    assert [
        (p["fold"], p["photo_a"], p["photo_b"], p["genuine"], p["usable"]) for p in rows(summary.folder / "pairs.csv")
    ] == [
        ("1", "001/1.jpg", "001/2.jpg", "true", "true"),
        ("1", "001/1.jpg", "002/3.jpg", "false", "true"),
        ("2", "003/0.jpg", "003/4.jpg", "true", "true"),
        ("2", "003/1.jpg", "", "false", "false"),
    ]
    parts = splits(summary.folder)
    assert (len(values(parts["test"], "photo")), summary.unusable_pairs) == (6, 1)
    assert values(parts["train"] + parts["val"]) == {f"{n:03}" for n in range(20)} - {"001", "002", "003", "004"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2\t9\n001\t1\t2\n", "announces 36"),
        ("001\t1\t2\n001\tx\n", "line 2"),
        ("", "no pair"),
        ("zed\t1\t2\n", "No photo"),
    ],
)
def test_bad_pair_lists_are_explained(text, message):
    invent("a")
    with pytest.raises(PeriroiError, match=message):
        protocol("a", pairs=write("pairs.txt", text))


def test_a_moved_folder_is_still_up_to_date():
    invent("a", people=30, population="x", crops=True)
    invent("b", people=30, population="x", first=10, crops=True)
    protocol("a")
    protocol("b", exclude="a-subjects")
    shutil.move("manifests", "moved")
    assert periroi.check(manifests="moved").ok
    assert protocol("b", exclude="a-subjects", manifests="moved").excluded > 0
