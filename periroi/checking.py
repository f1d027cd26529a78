"""Validates manifests and protocols, whoever wrote or edited them."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from periroi import store
from periroi.choices import MANIFESTS, WORLDS, check_choice
from periroi.errors import PeriroiError, reporting_io
from periroi.files import AnyPath, file_hash
from periroi.protocols import folder as on_disk
from periroi.protocols.exclusions import read_exclusion
from periroi.protocols.groups import keys_of
from periroi.protocols.pairs import open_pairs
from periroi.rows import PERSON, label_conflicts, people, read_manifest, with_hashes
from periroi.wording import command

_IDENTITY = (*PERSON, "source_hash")


@dataclass(frozen=True)
class Finding:
    """Something wrong ("error") or worth knowing ("note"). `items` lists every case."""

    level: str
    kind: str
    where: str
    message: str
    items: list[str]


@dataclass(frozen=True)
class CheckSummary:
    """The manifests and protocols checked, and what was found. `ok` means that no finding is an error."""

    ok: bool
    checked: list[Path]
    findings: list[Finding]


def check(*targets: AnyPath, manifests: AnyPath = MANIFESTS, world: str | None = None) -> CheckSummary:
    """Check data sets with their protocols, protocol folders, or manifest files; by default all in `manifests`.

    Each is also compared with the other data sets. `world` is for protocols without a protocol.json,
    which count as open unless their folder is named closed.
    """
    manifests = Path(manifests)
    if world:
        check_choice("world", world, WORLDS)
    with reporting_io():
        known = store.all_manifests(manifests)
        if not (targets or known):
            raise PeriroiError(f"{manifests} holds no data set. Name a manifest, or make one with periroi crop.")
        paths = [*dict.fromkeys(path for target in targets or known for path in _expand(target, manifests))]
        everything = {path.resolve(): path for path in (*(p for m in known for p in _expand(m, manifests)), *paths)}
        findings: list[Finding] = []
        for path in paths:
            others = [other for other in everything.values() if other.is_dir() == path.is_dir() and other != path]
            findings += _check_protocol(path, others, world) if path.is_dir() else _check_manifest(path, others)
    return CheckSummary(all(finding.level != "error" for finding in findings), paths, findings)


def _expand(target: AnyPath, manifests: Path) -> list[Path]:
    """Return a target's manifest file, its protocol folders, or both."""
    for folder in (manifests / target, Path(target)):
        if folder.is_dir() and not (folder / store.MANIFEST).is_file() and on_disk.is_protocol(folder):
            return [folder]
    manifest = store.find_manifest(target, manifests)
    return [manifest, *(on_disk.protocols_of(manifest.parent) if manifest.name == store.MANIFEST else [])]


def _found(level: str, kind: str, where: Path, message: str, items: Iterable[str]) -> Iterator[Finding]:
    if cases := sorted(items):
        yield Finding(level, kind, str(where), message, cases)


def _check_manifest(path: Path, others: list[Path]) -> Iterator[Finding]:
    rows = with_hashes(read_manifest(path), path.parent)
    yield from _found("error", "empty", path, "It has no rows", [] if rows.height else [path.name])
    yield from _check_files(rows, path)
    yield from _check_labels(rows, path)
    unknown = rows.filter(pl.col("subject") == "")["path"]
    yield from _found("note", "unknown_subject", path, "Rows without a subject, which protocols leave out", unknown)
    for other in others:
        shared = _shared(rows, _identities([other], other.parent))
        message = f"People who are also in {other}; use --exclude to train on one and test on the other"
        yield from _found("note", "shared_people", path, message, shared)


def _check_files(rows: pl.DataFrame, path: Path) -> Iterator[Finding]:
    folder, crops = str(path.parent), rows["path"]
    missing = (crop for crop in crops if not _has_bytes(os.path.join(folder, crop)))
    yield from _found(
        "error", "missing_file", path, "Crops that are missing or empty; crop again, or mend the paths", missing
    )
    repeated = crops.filter(crops.is_duplicated()).unique()
    yield from _found("error", "duplicate_row", path, "Crops that are listed twice; keep one row of each", repeated)


def _check_labels(rows: pl.DataFrame, path: Path) -> Iterator[Finding]:
    yield from _found("error", "conflicting_labels", path, "People with two labels; keep one", label_conflicts(rows))
    eye = ["source_hash", "side", *(["face"] if "face" in rows.columns else [])]
    copies = rows.filter(pl.col("source_hash") != "", pl.col("subject") != "").filter(pl.struct(eye).is_duplicated())
    name = pl.when(pl.col("source") != "").then("source").otherwise("path")
    copies = copies.group_by(eye).agg(names=name.unique().sort(), owners=pl.struct(PERSON).n_unique())
    for level, owners, message in (
        ("error", pl.col("owners") > 1, "Duplicate files under different subjects; remove or relabel one"),
        (
            "note",
            (pl.col("owners") == 1) & (pl.col("names").list.len() > 1),
            "Duplicate files, which splits keep together",
        ),
    ):
        yield from _found(
            level, "duplicate_file", path, message, copies.filter(owners)["names"].list.join(" = ").unique()
        )


def _check_protocol(folder: Path, others: list[Path], world: str | None) -> Iterator[Finding]:
    description = on_disk.read_description(folder)
    world = _world(folder, world)
    absent = (name for name in description.get("files", ()) if not (folder / name).is_file())
    yield from _found("error", "missing_file", folder, "Splits that are missing; run periroi protocol again", absent)
    yield from _check_fresh(folder, description)
    for repeat, files in itertools.groupby(
        sorted(on_disk.split_files(folder), key=lambda p: p.parent), lambda p: p.parent
    ):
        splits = {file.stem: with_hashes(on_disk.read_split(file, folder), repeat) for file in files}
        for split, rows in splits.items():
            yield from _check_files(rows, repeat / f"{split}.csv")
        together = pl.concat(splits.values(), how="diagonal").fill_null("")
        yield from _check_labels(together, repeat)
        yield from _check_splits(splits, repeat, world)
        excluded = pl.DataFrame(description.get("excluded", []), dict.fromkeys(PERSON, pl.String))
        back = people(together).join(excluded, PERSON, "semi")["subject"]
        yield from _found("error", "leak", repeat, "Excluded people who are in a split; remove their rows", back)

    tested = _identities(on_disk.split_files(folder, ["test"]), folder) if world == "open" else None
    for other in others:
        if tested is not None and other.resolve().parent != folder.resolve().parent and _world(other, None) == "open":
            trained = _identities(on_disk.split_files(other, ["train", "val"]), other)
            mend = command(
                "protocol",
                folder.resolve().parent.name,
                "--exclude",
                f"{other.resolve().parent.name}-subjects",
                "--force",
            )
            message = f"Test people whom {other} trains or validates on; mend with `{mend}`"
            yield from _found("error", "shared_people", folder, message, _shared(tested, trained))


def _check_splits(splits: dict[str, pl.DataFrame], where: Path, world: str) -> Iterator[Finding]:
    for (first, one), (second, other) in itertools.combinations(splits.items(), 2):
        both = f"in both {first} and {second}"
        if world == "open":
            shared = people(one).join(people(other), PERSON, "semi")["subject"]
            yield from _found("error", "leak", where, f"People {both}; keep each person in one split", shared)
        copies = one.filter(pl.col("source_hash") != "").join(other, "source_hash", "semi")
        photos = pl.concat([copies, one.join(other, [*PERSON, "photo"], "semi")])["photo"].unique()
        yield from _found(
            "error", "leak", where, f"Photographs or copies of them {both}; keep each in one split", photos
        )
    for split, rows in splits.items():
        unknown = rows.filter(pl.col("subject") == "")["path"]
        yield from _found("error", "unknown_subject", where, f"Rows of {split} without a subject; remove them", unknown)
        if world == "closed" and "train" in splits:
            strangers = people(rows).join(people(splits["train"]), PERSON, "anti")["subject"]
            yield from _found("error", "untrained", where, f"People in {split} who are not in train", strangers)
        if world == "open" and split == "test" and rows.height:
            lacking = (
                kind for kind, n in zip(("genuine", "impostor"), open_pairs(keys_of(rows)), strict=True) if not n
            )
            yield from _found(
                "error", "no_pairs", where, "Kinds of pair that test lacks; add photos or people", lacking
            )


def _check_fresh(folder: Path, description: dict[str, Any]) -> Iterator[Finding]:
    """Compare what a protocol was made from with what is there now."""
    if "manifest" not in description:
        return
    manifest, again = Path(os.path.normpath(folder / description["manifest"])), "run periroi protocol again"
    if not manifest.is_file() or file_hash(manifest) != description.get("manifest_hash"):
        yield from _found("error", "stale", folder, f"It is older than its manifest; {again}", [str(manifest)])
    for text, fingerprint in description.get("exclusions", {}).items():
        try:
            now = read_exclusion(text, folder / description["manifests"], folder).fingerprint()
        except PeriroiError as error:
            yield from _found("note", "unchecked", folder, "An exclusion that cannot be read here", [str(error)])
            continue
        if now != fingerprint:
            yield from _found(
                "error", "stale", folder, f"It is older than the people that it excluded; {again}", [text]
            )


def _world(folder: Path, given: str | None) -> str:
    return on_disk.read_description(folder).get("world") or given or ("closed" if folder.name == "closed" else "open")


def _identities(files: Sequence[Path], folder: Path) -> pl.DataFrame:
    tables = (with_hashes(on_disk.read_split(file, folder), file.parent).select(_IDENTITY) for file in files)
    return pl.concat([pl.DataFrame(schema=dict.fromkeys(_IDENTITY, pl.String)), *tables])


def _shared(rows: pl.DataFrame, other: pl.DataFrame) -> pl.Series:
    """Return the subjects who are in the other table, by name or by a photo's bytes."""
    by_bytes = rows.filter(pl.col("source_hash") != "").join(other, "source_hash", "semi")
    return people(pl.concat([people(rows).join(other, PERSON, "semi"), people(by_bytes)]))["subject"]


def _has_bytes(path: str) -> bool:
    try:
        return os.path.getsize(path) > 0
    except (OSError, ValueError):
        return False
