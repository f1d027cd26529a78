"""A protocol's folder: its splits, and the protocol.json that describes them."""

import contextlib
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import ClassVar

import msgspec
import polars as pl

from periroi.choices import WORLDS
from periroi.data.columns import COPY_GROUP, FINGERPRINT, ORIGIN
from periroi.data.copies import with_copy_groups
from periroi.data.folder import MANIFEST
from periroi.data.identity import IDENTITY, identities, named_only
from periroi.data.manifest import filled, read_manifest, rebased, with_empty, with_hashes
from periroi.data.origins import traced, with_files
from periroi.io.files import AnyPath, file_hash, replacing
from periroi.io.outputs import Existing
from periroi.io.records import StoredRecord, as_json
from periroi.io.tables import write_table
from periroi.protocols.pair_lists import PAIRS
from periroi.protocols.settings import SPLITS, ProtocolSettings
from periroi.protocols.world import Splits, World
from periroi.protocols.worlds import world_named

RECORD = "protocol.json"
DEFAULT_NAME = "open"  # The protocol that a data set's bare name stands for.


class Person(msgspec.Struct, frozen=True):
    population: str
    subject: str


class ProtocolRecord(StoredRecord, frozen=True, kw_only=True):
    """protocol.json. Paths lead from its folder. `exclusions` and `files` hold the hashes of what they name."""

    FORMAT: ClassVar[str] = "periroi-protocol"

    world: str
    seed: int
    pair_rule: str
    manifest: str
    manifest_hash: str
    manifests: str
    settings: ProtocolSettings
    exclusions: dict[str, str]
    excluded: list[Person]
    left_out: dict[str, int]
    files: dict[str, str] = msgspec.field(default_factory=dict)

    def manifest_path(self, folder: Path) -> Path:
        return Path(os.path.normpath(folder / self.manifest))

    def is_stale(self, folder: Path) -> bool:
        """Whether the manifest that it was made from has changed or gone."""
        manifest = folder / self.manifest
        return not manifest.is_file() or file_hash(manifest) != self.manifest_hash

    def missing_files(self, folder: Path) -> list[str]:
        return [name for name in self.files if not (folder / name).is_file()]


def read_record(folder: Path) -> ProtocolRecord | None:
    """Return protocol.json, or None for a protocol that a user wrote."""
    return ProtocolRecord.read(folder / RECORD) if (folder / RECORD).is_file() else None


def world_of(folder: Path, given: str | None = None, pairs: pl.DataFrame | None = None) -> World:
    """A protocol without protocol.json is open, unless its world is `given` or is its folder's name."""
    if record := read_record(folder):
        return world_named(record.world, record.settings.classes, pairs, record.settings.conditions)
    return world_named(given or (folder.name if folder.name in WORLDS else "open"), pairs=pairs)


def split_files(folder: Path, splits: Iterable[str] = SPLITS) -> list[Path]:
    """Return the files of some splits, over all repeats."""
    patterns = [f"{place}{split}.csv" for split in splits for place in ("", "repeat-*/")]
    return sorted(path for pattern in patterns for path in folder.glob(pattern))


def is_protocol(folder: Path) -> bool:
    return (folder / RECORD).is_file() or bool(split_files(folder))


def find_protocol(name: AnyPath, manifests: Path) -> Path | None:
    """Return the protocol that is given by its folder, or as NAME/PROTOCOL."""
    return next(filter(split_files, (Path(name), manifests / name)), None)


def protocols_of(dataset: Path) -> list[Path]:
    """Return the protocol folders in a data set's folder."""
    return [path for path in sorted(dataset.iterdir()) if path.is_dir() and is_protocol(path)]


def read_repeats(folder: Path) -> Iterator[tuple[Path, Splits]]:
    """Yield the folder and the splits of each repeat, in order, with every row traced to its origin.

    Splits that a user wrote of one data set's crops take its populations. Any other row without a
    population takes the one that its fellows have, or else its data set's name.
    """
    resolved = folder.resolve()
    dataset = resolved.parent if (resolved.parent / MANIFEST).is_file() else resolved
    is_users = not (folder / RECORD).is_file()
    places = {file.parent for file in split_files(folder)}
    for place in sorted(places, key=lambda place: (len(place.name), place.name)):
        files = {split: place / f"{split}.csv" for split in SPLITS}
        splits = {split: read_manifest(file, population="") for split, file in files.items() if file.is_file()}
        is_of_one_set = is_users and sole_origin(with_files(rows, place) for rows in splits.values()) is not None
        splits = {split: with_hashes(traced(rows, place, is_of_one_set), place) for split, rows in splits.items()}
        stated = {name for rows in splits.values() for name in rows["population"].unique()} - {""}
        population = filled("population", pl.lit(min(stated, default=dataset.name)))
        splits = {split: rows.with_columns(population) for split, rows in splits.items()}
        yield place, _with_copy_groups(splits) if is_users else splits


def _with_copy_groups(splits: Splits) -> Splits:
    """Find the copies among all the splits' rows together."""
    if not any(FINGERPRINT in rows.columns for rows in splits.values()):
        return splits
    parts = (with_empty(rows, *IDENTITY).select(*IDENTITY, split=pl.lit(split)) for split, rows in splits.items())
    together = with_copy_groups(pl.concat(parts))
    return {split: rows.with_columns(together.filter(split=split)[COPY_GROUP]) for split, rows in splits.items()}


def sole_origin(tables: Iterable[pl.DataFrame]) -> Path | None:
    """Return the data set that cut every crop of some tables, if one did."""
    origins = {origin for rows in tables for origin in rows[ORIGIN].unique()}
    return Path(origins.pop()) if len(origins) == 1 and "" not in origins else None


def identities_in(folder: Path, wanted: Collection[str]) -> pl.DataFrame:
    """Return the identities of some splits, over all repeats."""
    parts = (identities(splits[name]) for _, splits in read_repeats(folder) for name in wanted if name in splits)
    return pl.concat([named_only(), *parts])


def chosen_settings(manifest: str, settings: ProtocolSettings) -> dict[str, object]:
    """Return what tells one `protocol` command from another."""
    return {"manifest": manifest, **as_json(settings)}


def existing_protocol(folder: Path) -> Existing:
    record = read_record(folder)
    written = record.files if record else {}
    is_edited = not _hashes(folder).items() <= written.items()
    return Existing(
        settings=chosen_settings(record.manifest, record.settings) if record else None,
        loss="holds splits that were edited, or that periroi did not write" if is_edited else "",
    )


def write_protocol(
    folder: Path, tables: Iterable[tuple[str, pl.DataFrame]], crops: Path, record: ProtocolRecord
) -> None:
    """Replace a protocol's tables, so that at no moment do old and new splits lie side by side.

    Their paths lead from the folder `crops`. A record that says the same as the old one keeps its versions.
    """
    with contextlib.ExitStack() as pending:
        hashes = {}
        for name, table in tables:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            partial = pending.enter_context(replacing(folder / name, durable=True))
            write_table(rebased(table, crops, partial.parent) if "path" in table.columns else table, partial)
            hashes[name] = file_hash(partial)
        for path in _tables(folder):
            path.unlink()
        record = record.replace(files=hashes)
        if not record.says_the_same(read_record(folder)):
            record.write(folder / RECORD)
    for repeat in folder.glob("repeat-*/"):
        if not os.listdir(repeat):
            repeat.rmdir()


def _tables(folder: Path) -> list[Path]:
    return [*split_files(folder), *folder.glob(PAIRS)]


def _hashes(folder: Path) -> dict[str, str]:
    return {path.relative_to(folder).as_posix(): file_hash(path) for path in _tables(folder)}
