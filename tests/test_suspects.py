"""check --run finds planted faults. The embeddings are invented, or are those of a classic baseline."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import cli, invent_photos, rows, write
from hypothesis import given, strategies as st

import periroi
from periroi.checking import likeness
from periroi.checking.labels import find_suspects


def invented(seed, people=12, shots=4):
    """Return rows and vectors. The two eyes of a person are unrelated, and some are missing."""
    rng = np.random.default_rng(seed)
    looks = rng.normal(size=(people, 2, 64))
    eyes = [eye for eye in np.ndindex(people, shots, 2) if eye[1] or eye[2] != eye[0] % 3]
    vectors = np.array([5 + looks[person, side] + rng.normal(0, 0.5, 64) for person, _, side in eyes], np.float32)
    cells = [("a", f"p{person}", f"{person}/{shot}", ("left", "right")[side]) for person, shot, side in eyes]
    table = pl.DataFrame(cells, ["population", "subject", "source", "side"], orient="row")
    return table.with_columns(path="source"), vectors


def filed(table, wrong):
    return table.with_columns(subject=pl.col("source").replace_strict(wrong, default=pl.col("subject")))


@given(st.integers(0, 99), st.permutations(range(12)), st.integers(0, 3))
def test_a_misfiled_photo_is_the_only_suspect_in_any_order_of_rows(seed, people, shot):
    table, vectors = invented(seed)
    assert find_suspects(table, vectors) == []
    owner, other = people[:2]
    order = np.random.default_rng(seed).permutation(table.height)
    (suspect,) = find_suspects(filed(table, {f"{owner}/{shot}": f"p{other}"})[order], vectors[order])
    assert (suspect.source, suspect.subject, suspect.looks_like) == (f"{owner}/{shot}", f"p{other}", f"p{owner}")


def test_the_margin_is_that_of_a_plain_loop_in_blocks_of_any_size(monkeypatch):
    monkeypatch.setattr(likeness, "_SCORES_AT_ONCE", 60)
    table, vectors = invented(0)
    table = filed(table, {"3/1": "p5"})
    cosines = {"p3": [], "p5": []}
    for side in "left", "right":
        own = vectors[table["side"] == side]
        own = own - own.mean(axis=0)
        own /= np.linalg.norm(own, axis=1, keepdims=True)
        eyes = table.filter(side=side)
        for person, found in cosines.items():
            template = own[(eyes["subject"] == person) & (eyes["source"] != "3/1")].sum(axis=0)
            found.append(own[eyes["source"] == "3/1"][0] @ template / np.linalg.norm(template))
    expected = np.mean(cosines["p3"]) - np.mean(cosines["p5"])
    assert find_suspects(table, vectors)[0].margin == pytest.approx(expected, abs=1e-3)


def test_a_doubled_person_is_listed_once():
    table, vectors = invented(0)
    vectors[table["subject"] == "p2"] += np.float32(np.random.default_rng(1).normal(size=64))  # Clearly one person.
    pairs = [s for s in find_suspects(filed(table, {"2/0": "twin", "2/1": "twin"}), vectors) if not s.source]
    assert [(pair.subject, pair.looks_like) for pair in pairs] == [("p2", "twin")]


def test_the_command_lists_a_wrong_subject_until_it_is_accepted():
    periroi.crop("a", **invent_photos("a", range(8)))
    periroi.protocol("a", split="50/25/25")
    run = "runs/baseline"
    periroi.baseline("a", out=run, workers=1)
    write("manifests/a/corrections.csv", "source,subject\n2/1.png,5\n")
    printed = cli("check", "a", "--run", run).stdout
    assert "most suspect first.\n  2/1.png (5) looks like 2" in printed
    assert "may be fitted on" in printed and printed.endswith("Next: periroi review a\n")
    assert rows("manifests/a/suspects.csv")[0]["source"] == "2/1.png"

    write("manifests/a/corrections.csv", "source,subject,accepted\n2/1.png,5,subject\n")
    assert periroi.check("a", run=run).written == [Path("manifests/a/suspects.csv")]
    assert "2/1.png" not in Path("manifests/a/suspects.csv").read_text()
    with pytest.raises(periroi.PeriroiError, match="not a protocol"):
        periroi.check("a/open", run=run)
