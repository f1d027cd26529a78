"""Whatever a user's file holds, the command either works or raises a PeriroiError."""

import shutil
from pathlib import Path

import pytest
from helpers import astronaut, invent, rows, save, write
from hypothesis import HealthCheck, given, settings, strategies as st
from test_layouts import INNER, OUTER, annotation, frgc

import periroi

WORDS = "nan inf -1 0 1e999 1e18 9999999999 1,5 \u00b2 \u0663 \ufeff NA * ^a$ #row"
MARKS = "\0\r\n\t,;|\"' <>&/\\="
JUNK = st.binary(max_size=4) | st.sampled_from([*WORDS.split(), *MARKS]).map(str.encode)
SPLICES = st.lists(st.tuples(st.integers(0, 999), st.integers(0, 6), JUNK), min_size=1, max_size=3)


def ubipr():
    save("ubipr/C1_S1_I1.jpg", astronaut()[83:123, 180:230].repeat(10, 0).repeat(10, 1))
    return write("ubipr/C1_S1_I1.txt", annotation(("L", OUTER, INNER, 0))), lambda: periroi.crop("ubipr")


def frgc_file(pattern):
    frgc(astronaut()[:200, :300], 204 + 102j, 247 + 104j)
    return next(Path("frgc").rglob(pattern)), lambda: periroi.crop("frgc")


def pair_list():
    invent("a", people=8)
    path = write("pairs.txt", "2\t1\n001\t1\t2\n001\t1\t002\t3\n003\t0\t4\n003\t1\t004\t2\n")
    return path, lambda: periroi.protocol("a", pairs=path)


def id_list():
    invent("a", people=10)
    return write("ids.csv", "subject,note\n001,x\n002,y\n"), lambda: periroi.protocol("a", exclude="ids.csv")


def table(option, text):
    save("photos/007/a.png", astronaut()[:200, :300])
    return write("table.csv", text), lambda: periroi.crop("photos", **{option: "table.csv"})


def manifest():
    lines = (f"{person}{shot}.png,{person},L,{'MF'[person % 2]}\n" for person in range(8) for shot in "ab")
    path = write("own/manifest.csv", "path,subject,side,gender\n" + "".join(lines))
    return path, lambda: (periroi.inspect(path), periroi.check(path), periroi.protocol(path, out="manifests/open"))


def scores():
    lines = (f"p{a},{a},{b},0.{a + 5 * (a == b)}\n" for a in range(4) for b in range(4))
    path = write("scores.csv", "probe_key,probe_subject_id,bio_ref_subject_id,score\n" + "".join(lines))
    return path, lambda: periroi.metrics(path)


CASES = {
    "ubipr": ubipr,
    "frgc-metadata": lambda: frgc_file("*Metadata.xml"),
    "frgc-signatures": lambda: frgc_file("one.xml"),
    "frgc-subjects": lambda: frgc_file("*.sql"),
    "pairs": pair_list,
    "ids": id_list,
    "labels": lambda: table("labels", "file,subject,Sex,age\n007/a.png,007,F,42\n"),
    "landmarks": lambda: table("landmarks", "file,side,outer_x,outer_y,inner_x,inner_y\na.png,R,195,101,213,103\n"),
    "manifest": manifest,
    "scores": scores,
}


@pytest.mark.parametrize("case", CASES)
def test_only_clear_errors_come_out(case):
    path, command = CASES[case]()
    clean = path.read_bytes()
    manifests = [*Path("manifests").glob("*/manifest.csv")]
    command()

    @given(SPLICES)
    @settings(suppress_health_check=[HealthCheck.too_slow])
    def survives(splices):
        data = clean
        for place, length, junk in splices:
            start = place % (len(data) + 1)
            data = data[:start] + junk + data[start + length :]
        path.write_bytes(data)
        for made in Path("manifests").glob("*/*/" if manifests else "*/"):
            shutil.rmtree(made)
        try:
            summary = command()
        except periroi.PeriroiError as error:
            assert len(str(error).split()) > 5
        else:
            if isinstance(summary, periroi.CropSummary):
                assert rows(summary.manifest) or rows(summary.folder / "rejected.csv")

    survives()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,subject\na\0.png,1\n", "row 2: path"),
        ("path,subject" + "".join(f",c{n}" for n in range(1200)) + "\na.png" + ",1" * 1201, "1,000 columns"),
    ],
    ids=["zero byte", "too wide"],
)
def test_a_manifest_that_cannot_be_used_names_the_cause(text, cause):
    with pytest.raises(periroi.PeriroiError, match=cause):
        periroi.inspect(write("own/manifest.csv", text))
