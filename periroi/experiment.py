"""A protocol, loaded for fitting and scoring."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from periroi import store
from periroi.checking.protocols import check_splits
from periroi.cropping.recut import LEAST_COVERAGE, recut
from periroi.errors import PeriroiError
from periroi.files import AnyPath, file_hash
from periroi.manifest import LANDMARKS
from periroi.protocols import folder as on_disk
from periroi.protocols.groups import lots
from periroi.roi import Roi, described_roi
from periroi.rows import PERSON, read_manifest
from periroi.tables import ROW, read_table
from periroi.wording import command, some

ADDED = ("file", "crop_hash")  # Columns that loading adds: where the crop is, and the hash of its bytes.
CACHE = ".cache"
_MOST_FOR_FITTING = 8000
_PAIR_COLUMNS = {"fold", "subject_a", "photo_a", "subject_b", "photo_b", "usable"}

Splits = dict[str, pl.DataFrame]


@dataclass(frozen=True)
class Crops:
    """Rows whose crops are to be read at `size`, with a folder to cache in and the number of workers to use."""

    rows: pl.DataFrame
    size: tuple[int, int]
    cache: Path
    workers: int | None = None

    def some_people(self, seed: int) -> "Crops":
        """Return whole people, by lot, up to about 8,000 crops: enough to fit a few weights."""
        everybody = self.rows.group_by(PERSON).len().sort(PERSON)
        drawn = everybody.with_columns(lot=lots(everybody.height, seed)).sort("lot")
        drawn = drawn.filter((pl.col("len").cum_sum() <= _MOST_FOR_FITTING) | (pl.int_range(pl.len()) < 10))
        return replace(self, rows=self.rows.join(drawn, PERSON, "semi", maintain_order="left"))


@dataclass(frozen=True)
class Experiment:
    """A protocol's splits for each repeat, and what is known of the data set that they came from."""

    folder: Path
    dataset: Path
    world: str
    classes: str
    seed: int
    repeats: list[Splits]
    listed: pl.DataFrame | None
    roi: Roi | None
    photos: Path | None
    is_foreign: bool  # Neither the splits nor the crops are periroi's, so the population is a guess.

    @property
    def name(self) -> str:
        return self.folder.resolve().relative_to(self.dataset.parent).as_posix() if self.is_inside else self.folder.name

    @property
    def is_inside(self) -> bool:
        return self.folder.resolve().is_relative_to(self.dataset)

    def crops(self, rows: pl.DataFrame, roi: Roi | None, workers: int | None, remedy: Callable[[Roi], str]) -> Crops:
        """Return the rows' crops as cut by `roi`, cutting them again if they were made otherwise."""
        cache = self.dataset / CACHE
        if roi and self.roi and self.photos and roi != self.roi:
            rows, coverage = recut(rows, roi, self.photos, cache, workers)
            if coverage < LEAST_COVERAGE:
                raise PeriroiError(
                    f"At an extent of {roi.extent[0]:g}x{roi.extent[1]:g}, {1 - coverage:.0%} of {self.dataset.name}'s "
                    f"crops would be padding. {remedy(self.roi)}"
                )
            rows = _hashed(rows)
        return Crops(rows, (roi or self.roi or Roi()).size, cache, workers)


def load_experiment(protocol: AnyPath, manifests: Path, photos: AnyPath | None = None) -> Experiment:
    """Read a protocol, given by its folder, as NAME/PROTOCOL, or as NAME for the open one. It must not leak."""
    places = (Path(protocol), manifests / protocol, Path(protocol) / "open", manifests / protocol / "open")
    folder = next((place for place in places if on_disk.split_files(place)), None)
    if folder is None:
        making = command(
            "protocol", Path(protocol).name if (manifests / protocol).is_dir() else "NAME", manifests=manifests
        )
        raise PeriroiError(
            f"{protocol} is no protocol: it has no train.csv, val.csv or test.csv. Make one with: {making}"
        )
    description, world = on_disk.read_description(folder), on_disk.world_of(folder)
    if absent := [name for name in description.get("files", ()) if not (folder / name).is_file()]:
        raise PeriroiError(f"{folder} lacks {some(absent)}. Run its periroi protocol command again.")
    repeats = [
        {name: rows.with_columns(file=_files(rows["path"], place)) for name, rows in splits.items() if rows.height}
        for place, splits in on_disk.read_repeats(folder)
    ]
    dataset = (folder / description.get("manifest", store.MANIFEST)).resolve().parent
    if owner := None if description else _owner(repeats):
        dataset, repeats = owner, _completed(repeats, owner)
    for splits in repeats:
        if faults := [found for found in check_splits(splits, folder, world) if found.kind != "no_pairs"]:
            raise PeriroiError(f"{folder}: {faults[0].message}: {some(faults[0].items, 3)}. periroi check lists all.")
    made = store.read_description(dataset)
    return Experiment(
        folder=folder,
        dataset=dataset,
        world=world,
        classes=description.get("settings", {}).get("classes", "eye"),
        seed=description.get("seed", 0),
        repeats=[{name: _hashed(rows) for name, rows in splits.items()} for splits in repeats],
        listed=_read_pairs(folder / on_disk.PAIRS, repeats),
        roi=described_roi(made["settings"]) if made else None,
        photos=Path(photos or made["source_root"]) if made else None,
        is_foreign=not (description or owner),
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
    known = known.select(origin).with_columns(file=_files(known["path"], dataset)).unique("file")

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


def _files(paths: pl.Series, folder: Path) -> pl.Series:
    folder = folder.resolve()
    return pl.Series([os.path.normpath(os.path.join(folder, path)) for path in paths], dtype=pl.String)


def _hashed(rows: pl.DataFrame) -> pl.DataFrame:
    try:
        return rows.with_columns(crop_hash=pl.Series([file_hash(Path(file)) for file in rows["file"]], dtype=pl.String))
    except OSError as error:
        raise PeriroiError(
            f"The crop {error.filename} cannot be read: {error.strerror}. "
            "If the data set was cropped again, run its periroi protocol command again too."
        ) from None
