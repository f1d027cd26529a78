"""A protocol, loaded for fitting and scoring."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from periroi import store
from periroi.checking.protocols import check_splits
from periroi.crops import Origin, hashed, origin_of, with_files
from periroi.errors import PeriroiError
from periroi.io.files import AnyPath
from periroi.io.tables import ROW, read_table
from periroi.manifest import LANDMARKS
from periroi.protocols import folder as on_disk
from periroi.rows import read_manifest
from periroi.wording import command, some

_PAIR_COLUMNS = {"fold", "subject_a", "photo_a", "subject_b", "photo_b", "usable"}

Splits = dict[str, pl.DataFrame]


@dataclass(frozen=True)
class Experiment(Origin):
    """A protocol's splits for each repeat, and what is known of the data set that they came from."""

    folder: Path
    world: str
    classes: str
    seed: int
    repeats: list[Splits]
    listed: pl.DataFrame | None
    is_foreign: bool  # Neither the splits nor the crops are periroi's, so the population is a guess.

    @property
    def name(self) -> str:
        return self.folder.resolve().relative_to(self.dataset.parent).as_posix() if self.is_inside else self.folder.name

    @property
    def is_inside(self) -> bool:
        return self.folder.resolve().is_relative_to(self.dataset)


def load_experiment(protocol: AnyPath, manifests: Path, photos: AnyPath | None, using: Collection[str]) -> Experiment:
    """Read a protocol, given by its folder, as NAME/PROTOCOL, or as NAME for the open one. It must not leak.

    The crops of the splits in `using` must be there, and are hashed.
    """
    folder = _find(protocol, manifests)
    description, world = on_disk.read_description(folder), on_disk.world_of(folder)
    if absent := [name for name in description.get("files", ()) if not (folder / name).is_file()]:
        raise PeriroiError(f"{folder} lacks {some(absent)}. Run its periroi protocol command again.")
    if (manifest := folder / description.get("manifest", "")).is_file() and on_disk.is_stale(folder, description):
        raise PeriroiError(
            f"{folder} is older than {os.path.normpath(manifest)}, so its people or labels may be out of date. "
            "Run its periroi protocol command again."
        )
    repeats = [
        {name: with_files(rows, place) for name, rows in splits.items() if rows.height}
        for place, splits in on_disk.read_repeats(folder)
    ]
    dataset = (folder / description.get("manifest", store.MANIFEST)).resolve().parent
    if owner := None if description else _owner(repeats):
        dataset, repeats = owner, _completed(repeats, owner)
    for splits in repeats:
        if faults := [found for found in check_splits(splits, folder, world) if found.kind != "no_pairs"]:
            raise PeriroiError(f"{folder}: {faults[0].message}: {some(faults[0].items, 3)}. periroi check lists all.")
    return Experiment(
        **vars(origin_of(dataset, photos)),
        folder=folder,
        world=world,
        classes=description.get("settings", {}).get("classes", "eye"),
        seed=description.get("seed", 0),
        repeats=[splits | {name: hashed(splits[name]) for name in using if name in splits} for splits in repeats],
        listed=_read_pairs(folder / on_disk.PAIRS, repeats),
        is_foreign=not (description or owner),
    )


def _find(protocol: AnyPath, manifests: Path) -> Path:
    for place in Path(protocol), manifests / protocol, Path(protocol) / "open", manifests / protocol / "open":
        if on_disk.split_files(place):
            return place
    datasets = (manifest.parent for manifest in store.all_manifests(manifests))
    known = [f"{dataset.name}/{place.name}" for dataset in datasets for place in on_disk.protocols_of(dataset)]
    name = Path(protocol).name if (manifests / protocol).is_dir() else "NAME"
    raise PeriroiError(
        f"{protocol} is no protocol: it has no train.csv, val.csv or test.csv. "
        f"{manifests} holds: {some(known) or 'none'}. Make one with: {command('protocol', name, manifests=manifests)}"
    )


def _owner(repeats: list[Splits]) -> Path | None:
    """Return the data set that holds all the crops of a protocol that a user wrote."""
    folders = {os.path.dirname(file) for splits in repeats for rows in splits.values() for file in rows["file"]}
    owners = {store.enclosing_dataset(Path(folder)) for folder in folders}
    return owners.pop() if len(owners) == 1 else None


def _completed(repeats: list[Splits], dataset: Path) -> list[Splits]:
    """Take from the manifest whose photo each crop is from, which a user's splits need not say."""
    known = read_manifest(store.find_manifest(dataset, dataset.parent))
    origin = [c for c in ("population", "source", "photo", "source_hash", *LANDMARKS, "roll") if c in known.columns]
    known = with_files(known, dataset).select(*origin, "file").unique("file")

    def complete(rows: pl.DataFrame) -> pl.DataFrame:
        joined = rows.join(known, "file", "left", suffix="#", maintain_order="left")
        both = [name for name in origin if name in rows.columns]
        return (
            joined.with_columns(pl.coalesce(f"{c}#", c).alias(c) for c in both)
            .drop(f"{c}#" for c in both)
            .fill_null("")
        )

    return [{name: complete(rows) for name, rows in splits.items()} for splits in repeats]


def _read_pairs(path: Path, repeats: list[Splits]) -> pl.DataFrame | None:
    """Read pairs.csv, where `usable` then also means that the test has both photos."""
    if not (path.is_file() and "test" in repeats[0]):
        return None
    pairs = read_table(path, _PAIR_COLUMNS.issubset, ", ".join(sorted(_PAIR_COLUMNS)))
    if (bad := pairs.filter(~pl.col("fold").str.contains(r"^\d{1,9}$"))).height:
        raise PeriroiError(f"{path}, row {bad[ROW][0]}: the fold is {bad['fold'][0]!r}. Give its number.")
    tested = set(repeats[0]["test"].select("subject", "photo").iter_rows())
    ends = pairs.select("subject_a", "photo_a", "subject_b", "photo_b").iter_rows()
    present = pl.Series([row[:2] in tested and row[2:] in tested for row in ends], dtype=pl.Boolean)
    return pairs.with_columns(usable=(pl.col("usable").str.to_lowercase() == "true") & present)
