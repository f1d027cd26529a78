"""Checks a protocol for leaks, and against what it was made from."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from periroi.checking.findings import Finding, found, unless_unreadable
from periroi.checking.manifests import check_files, check_labels
from periroi.protocols import folder as on_disk
from periroi.protocols.exclusions import read_exclusion
from periroi.protocols.groups import keys_of
from periroi.protocols.pairs import open_pairs
from periroi.protocols.settings import FITTED_ON
from periroi.rows import PERSON, people, same_people
from periroi.store import MANIFEST
from periroi.wording import quote


def check_protocol(folder: Path, others: list[Path], world: str | None) -> Iterator[Finding]:
    description = on_disk.read_description(folder)
    world = on_disk.world_of(folder, world)
    absent = (name for name in description.get("files", ()) if not (folder / name).is_file())
    yield from found("error", "missing_file", folder, "Splits that are missing; run periroi protocol again", absent)
    yield from _check_fresh(folder, description)
    for repeat, splits in on_disk.read_repeats(folder):
        for split, rows in splits.items():
            yield from check_files(rows, repeat / f"{split}.csv")
        together = pl.concat(splits.values(), how="diagonal").fill_null("")
        yield from check_labels(together, repeat)
        yield from check_splits(splits, repeat, world)
        back = _excluded(together, folder)["subject"]
        yield from found("error", "leak", repeat, "Excluded people who are in a split; remove their rows", back)

    for other in others if world == "open" else ():
        yield from unless_unreadable(other, _check_against(folder, other))


def _check_against(folder: Path, other: Path) -> Iterator[Finding]:
    """Find test people whom an open protocol of another data set trains on."""
    home = folder.resolve().parent
    if (other.resolve().parent == home and (home / MANIFEST).is_file()) or on_disk.world_of(other) != "open":
        return
    leaked = same_people(on_disk.identities_in(folder, ["test"]), on_disk.identities_in(other, FITTED_ON))
    if leaked.height:
        # If the other was made to test this one's models, only the reverse use would leak.
        trained = on_disk.identities_in(folder, FITTED_ON)
        planned = (
            _excluded(trained, other).height and same_people(on_disk.identities_in(other, ["test"]), trained).is_empty()
        )
        option = quote(f"{other.resolve().parent.name}-subjects" if other.name == "open" else other / "train.csv")
        message = f"Test people whom {other} is fitted on; to test its models, make this again with --exclude {option}"
        yield from found("note" if planned else "error", "shared_people", folder, message, leaked["subject"])


def _excluded(rows: pl.DataFrame, folder: Path) -> pl.DataFrame:
    """Return the people of `rows` whom the protocol in `folder` excluded."""
    excluded = pl.DataFrame(on_disk.read_description(folder).get("excluded", []), dict.fromkeys(PERSON, pl.String))
    return people(rows).join(excluded, PERSON, "semi")


def check_splits(splits: dict[str, pl.DataFrame], where: Path, world: str) -> Iterator[Finding]:
    """Find leaks between the splits of one repeat."""
    for (first, one), (second, other) in itertools.combinations(splits.items(), 2):
        both = f"in both {first} and {second}"
        if world == "open":
            shared = same_people(one, other.with_columns(source_hash=pl.lit("")))["subject"]
            yield from found("error", "leak", where, f"People {both}; keep each person in one split", shared)
        copies = one.filter(pl.col("source_hash") != "").join(other, "source_hash", "semi")
        photos = pl.concat([copies, one.join(other, [*PERSON, "photo"], "semi")])["photo"].unique()
        yield from found(
            "error", "leak", where, f"Photographs or copies of them {both}; keep each in one split", photos
        )
    for split, rows in splits.items():
        unknown = rows.filter(pl.col("subject") == "")["path"]
        yield from found("error", "unknown_subject", where, f"Rows of {split} without a subject; remove them", unknown)
        if world == "closed" and "train" in splits:
            strangers = people(rows).join(people(splits["train"]), PERSON, "anti")["subject"]
            yield from found("error", "untrained", where, f"People in {split} who are not in train", strangers)
        if world == "open" and split == "test" and rows.height:
            lacking = (
                kind for kind, n in zip(("genuine", "impostor"), open_pairs(keys_of(rows)), strict=True) if not n
            )
            yield from found("error", "no_pairs", where, "Kinds of pair that test lacks; add photos or people", lacking)


def _check_fresh(folder: Path, description: dict[str, Any]) -> Iterator[Finding]:
    """Compare what a protocol was made from with what is there now."""
    if "manifest" not in description:
        return
    manifest, again = Path(os.path.normpath(folder / description["manifest"])), "run periroi protocol again"
    if on_disk.is_stale(folder, description):
        yield from found("error", "stale", folder, f"It is older than its manifest; {again}", [str(manifest)])
    for text in description["exclusions"]:
        yield from unless_unreadable(Path(text), _check_exclusion(folder, description, text))


def _check_exclusion(folder: Path, description: dict[str, Any], text: str) -> Iterator[Finding]:
    if read_exclusion(text, folder / description["manifests"], folder).fingerprint() != description["exclusions"][text]:
        message = "It is older than the people that it excluded; run periroi protocol again"
        yield from found("error", "stale", folder, message, [text])
