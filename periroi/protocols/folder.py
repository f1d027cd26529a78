"""A protocol's folder: its splits, and the protocol.json that describes them."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from periroi.errors import PeriroiError
from periroi.files import file_hash, read_versioned, replacing, write_json
from periroi.protocols.settings import SPLITS
from periroi.rows import read_manifest, rebased
from periroi.store import MANIFEST
from periroi.tables import write_table
from periroi.wording import changes

FORMAT_VERSION = 1
DESCRIPTION, PAIRS = "protocol.json", "pairs.csv"


def read_description(folder: Path) -> dict[str, Any]:
    """Return protocol.json, or nothing for a protocol that a user wrote."""
    path = folder / DESCRIPTION
    return read_versioned(path, FORMAT_VERSION) if path.is_file() else {}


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


def read_split(path: Path, folder: Path) -> pl.DataFrame:
    """Read a split of the protocol in `folder`. Its default population is its data set's."""
    folder = folder.resolve()
    return read_manifest(path, (folder.parent if (folder.parent / MANIFEST).is_file() else folder).name)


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
