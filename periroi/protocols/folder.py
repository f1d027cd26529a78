"""A protocol's folder: its splits, and the protocol.json that describes them."""

import contextlib
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from periroi.errors import PeriroiError
from periroi.io.files import file_hash, read_versioned, replacing, write_json
from periroi.io.tables import write_table
from periroi.protocols.settings import SPLITS
from periroi.rows import filled, identities, named_only, read_manifest, rebased, with_hashes
from periroi.store import MANIFEST
from periroi.wording import changes

FORMAT_VERSION = 1
DESCRIPTION, PAIRS = "protocol.json", "pairs.csv"
_SHAPE = {
    "world": str,
    "seed": int,
    "manifest": str,
    "manifests": str,
    "settings": {"classes": str},
    "exclusions": dict,
    "excluded": [{"population": str, "subject": str}],
    "files": dict,
}


def read_description(folder: Path) -> dict[str, Any]:
    """Return protocol.json, or nothing for a protocol that a user wrote."""
    path = folder / DESCRIPTION
    return read_versioned(path, FORMAT_VERSION, _SHAPE) if path.is_file() else {}


def is_stale(folder: Path, description: dict[str, Any]) -> bool:
    """Whether the manifest that a protocol was made from has changed or gone."""
    manifest = folder / description["manifest"]
    return not manifest.is_file() or file_hash(manifest) != description.get("manifest_hash")


def split_files(folder: Path, splits: Iterable[str] = SPLITS) -> list[Path]:
    """Return the files of some splits, over all repeats."""
    return sorted(
        path for split in splits for place in ("", "repeat-*/") for path in folder.glob(f"{place}{split}.csv")
    )


def is_protocol(folder: Path) -> bool:
    return (folder / DESCRIPTION).is_file() or bool(split_files(folder))


def protocols_of(dataset: Path) -> list[Path]:
    """Return the protocol folders in a data set's folder."""
    return [path for path in sorted(dataset.iterdir()) if path.is_dir() and is_protocol(path)]


def read_repeats(folder: Path) -> Iterator[tuple[Path, dict[str, pl.DataFrame]]]:
    """Yield the folder and the splits of each repeat, in order.

    Rows without a population take the one that the other rows have, or else their data set's name.
    """
    dataset = folder.resolve().parent if (folder.resolve().parent / MANIFEST).is_file() else folder.resolve()
    places = {file.parent for file in split_files(folder)}
    for place in sorted(places, key=lambda place: (len(place.name), place.name)):
        files = {split: place / f"{split}.csv" for split in SPLITS}
        splits = {split: with_hashes(read_manifest(file, ""), place) for split, file in files.items() if file.is_file()}
        stated = {name for rows in splits.values() for name in rows["population"].unique()} - {""}
        population = filled("population", pl.lit(min(stated, default=dataset.name)))
        yield place, {split: rows.with_columns(population) for split, rows in splits.items()}


def identities_in(folder: Path, wanted: Collection[str]) -> pl.DataFrame:
    """Return the people and file hashes of some splits, over all repeats."""
    parts = (
        identities(splits[name], place) for place, splits in read_repeats(folder) for name in wanted if name in splits
    )
    return pl.concat([named_only(), *parts])


def world_of(folder: Path, given: str | None = None) -> str:
    """A protocol without protocol.json is open, unless it is said or named to be closed."""
    return read_description(folder).get("world") or given or ("closed" if folder.name == "closed" else "open")


def check_replaceable(folder: Path, description: dict[str, Any]) -> None:
    """Refuse to replace splits that the same command would not have written."""
    old, files = read_description(folder), _tables(folder)
    before, after = ({"manifest": made.get("manifest"), **made.get("settings", {})} for made in (old, description))
    if old and (changed := changes(before, after)):
        problem = f"was made with other settings ({changed})"
    elif any(old.get("files", {}).get(path.relative_to(folder).as_posix()) != file_hash(path) for path in files):
        problem = "holds splits that were edited, or that periroi did not write"
    else:
        return
    raise PeriroiError(f"{folder} {problem}. Pass --force to replace it, or --out to write another protocol.")


def write_protocol(
    folder: Path, tables: Iterable[tuple[str, pl.DataFrame]], crops: Path, description: dict[str, Any]
) -> None:
    """Replace a protocol's tables, so that at no moment do old and new splits lie side by side."""
    with contextlib.ExitStack() as pending:
        hashes = {}
        for name, table in tables:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            partial = pending.enter_context(replacing(folder / name, durable=True))
            write_table(rebased(table, crops, partial.parent) if "path" in table.columns else table, partial)
            hashes[name] = file_hash(partial)
        for path in _tables(folder):
            path.unlink()
        write_json(
            folder / DESCRIPTION,
            {"format": "periroi-protocol", "format_version": FORMAT_VERSION, **description, "files": hashes},
        )
    for repeat in folder.glob("repeat-*/"):
        if not os.listdir(repeat):
            repeat.rmdir()


def _tables(folder: Path) -> list[Path]:
    return [*split_files(folder), *folder.glob(PAIRS)]
