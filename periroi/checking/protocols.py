"""Checks a protocol for leaks, and against what it was made from."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from periroi.checking.findings import Finding, found
from periroi.checking.manifests import check_files, check_labels, identities, shared_subjects
from periroi.errors import PeriroiError
from periroi.files import file_hash
from periroi.protocols import folder as on_disk
from periroi.protocols.exclusions import read_exclusion
from periroi.protocols.groups import keys_of
from periroi.protocols.pairs import open_pairs
from periroi.rows import PERSON, people, with_hashes
from periroi.wording import command


def check_protocol(folder: Path, others: list[Path], world: str | None) -> Iterator[Finding]:
    description = on_disk.read_description(folder)
    world = _world(folder, world)
    absent = (name for name in description.get("files", ()) if not (folder / name).is_file())
    yield from found("error", "missing_file", folder, "Splits that are missing; run periroi protocol again", absent)
    yield from _check_fresh(folder, description)
    for repeat, files in itertools.groupby(
        sorted(on_disk.split_files(folder), key=lambda p: p.parent), lambda p: p.parent
    ):
        splits = {file.stem: with_hashes(on_disk.read_split(file, folder), repeat) for file in files}
        for split, rows in splits.items():
            yield from check_files(rows, repeat / f"{split}.csv")
        together = pl.concat(splits.values(), how="diagonal").fill_null("")
        yield from check_labels(together, repeat)
        yield from _check_splits(splits, repeat, world)
        excluded = pl.DataFrame(description.get("excluded", []), dict.fromkeys(PERSON, pl.String))
        back = people(together).join(excluded, PERSON, "semi")["subject"]
        yield from found("error", "leak", repeat, "Excluded people who are in a split; remove their rows", back)

    if world == "open":
        yield from _check_against(folder, others)


def _check_against(folder: Path, others: list[Path]) -> Iterator[Finding]:
    """Find test people whom another data set's open protocol trains on."""

    def overlap(tester: Path, trainer: Path) -> pl.Series:
        tested = identities(on_disk.split_files(tester, ["test"]), tester)
        return shared_subjects(tested, identities(on_disk.split_files(trainer, ["train", "val"]), trainer))

    name = folder.resolve().parent
    for other in others:
        if other.resolve().parent != name and _world(other, None) == "open" and len(leaked := overlap(folder, other)):
            # Where the other was made to be tested after this one's training, only the reverse use would leak.
            planned = on_disk.read_description(other).get("excluded") and overlap(other, folder).is_empty()
            mend = command("protocol", name.name, "--exclude", f"{other.resolve().parent.name}-subjects", "--force")
            message = f"Test people whom {other} trains or validates on; to test its models here, run `{mend}`"
            yield from found("note" if planned else "error", "shared_people", folder, message, leaked)


def _check_splits(splits: dict[str, pl.DataFrame], where: Path, world: str) -> Iterator[Finding]:
    for (first, one), (second, other) in itertools.combinations(splits.items(), 2):
        both = f"in both {first} and {second}"
        if world == "open":
            shared = people(one).join(people(other), PERSON, "semi")["subject"]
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
    if not manifest.is_file() or file_hash(manifest) != description.get("manifest_hash"):
        yield from found("error", "stale", folder, f"It is older than its manifest; {again}", [str(manifest)])
    for text, fingerprint in description.get("exclusions", {}).items():
        try:
            now = read_exclusion(text, folder / description["manifests"], folder).fingerprint()
        except PeriroiError as error:
            yield from found("note", "unchecked", folder, "An exclusion that cannot be read here", [str(error)])
            continue
        if now != fingerprint:
            yield from found("error", "stale", folder, f"It is older than the people that it excluded; {again}", [text])


def _world(folder: Path, given: str | None) -> str:
    return on_disk.read_description(folder).get("world") or given or ("closed" if folder.name == "closed" else "open")
