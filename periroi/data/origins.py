"""Traces each row to its origin: the data set whose crops folder holds its crop.

A manifest may be a copy, a part, or several joined, so no row's origin is taken from another row
or from the table's place.
"""

import functools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from periroi.data.columns import CROP_HASH, FILE, FINGERPRINT, LANDMARKS, ORIGIN
from periroi.data.folder import CROPS, MANIFEST, is_dataset, read_record
from periroi.data.manifest import read_manifest, with_empty, with_hashes
from periroi.roi import Roi

_TRACED = ("source", "source_hash", *LANDMARKS, "roll")
_PLACE = "#place"  # A crop's path as its origin's own manifest has it.


@dataclass(frozen=True)
class Origin:
    """A data set that `crop` made.

    Attributes:
        folder: Where it lies.
        roi: The region of its crops or, where it `kept_pixels`, one that they fill.
        kept_pixels: Whether its photos were ready-made crops, of a region that is not known.
        photos: The folder of its photos.
        whites: The full scale of those with more than 8 bits.
        population_is_named: Whether its population is a known set's or was stated, and is not just a folder's name.
    """

    folder: Path
    roi: Roi
    kept_pixels: bool
    photos: Path
    whites: dict[str, float]
    population_is_named: bool

    def has_region(self, roi: Roi) -> bool:
        return self.roi == roi and not self.kept_pixels


def read_origin(folder: str) -> Origin | None:
    """Return the origin that a cell of the column ORIGIN names. It is None for crops that periroi did not cut."""
    record = read_record(Path(folder)) if folder else None
    if record is None:
        return None
    return Origin(
        folder=Path(folder),
        roi=record.roi,
        kept_pixels=record.settings.input == "crops",
        photos=Path(record.source_root),
        whites=record.survey.whites if record.survey else {},
        population_is_named=record.population_stated or record.settings.layout not in ("folders", "flat"),
    )


def read_traced(manifest: Path, population: str | None = None) -> pl.DataFrame:
    """Read a manifest, with each row's photo and landmarks as its origin recorded them, and a source_hash."""
    rows = read_manifest(manifest, population)
    return with_hashes(traced(rows, manifest.parent), manifest.parent)


def traced(rows: pl.DataFrame, folder: Path, with_population: bool = False) -> pl.DataFrame:
    """Fill in what a table in `folder` leaves out of its rows' origins. A row that has it all is left alone."""
    lacks_origin = pl.any_horizontal(pl.col(name) == "" for name in _TRACED)
    if not with_population and not with_empty(rows, *_TRACED).select(lacks_origin.any()).item():
        return rows
    located = _located(rows, folder)
    manifests = [Path(origin, MANIFEST) for origin in located[ORIGIN].unique() if origin]
    known = [_origin_cells(manifest) for manifest in manifests if manifest.is_file()]
    if not known:
        return rows
    found = located.join(pl.concat(known), [ORIGIN, _PLACE], "left", maintain_order="left")

    is_unstated = (pl.col("source") == "") | (pl.col("photo") == pl.col("source"))
    photo = pl.when(is_unstated).then(found["photo"])
    columns: tuple[str, ...] = (*_TRACED, "population") if with_population else _TRACED
    if found[FINGERPRINT].is_not_null().any():
        columns = (*columns, FINGERPRINT)
    return with_empty(rows, *columns).with_columns(
        pl.coalesce(photo, "photo").alias("photo"), *(pl.coalesce(found[name], name).alias(name) for name in columns)
    )


def with_files(rows: pl.DataFrame, folder: Path) -> pl.DataFrame:
    """Add each row's FILE and ORIGIN to a table in `folder`. CROP_HASH is left empty until it is needed."""
    return rows.with_columns(*_located(rows, folder).select(FILE, ORIGIN), pl.lit("").alias(CROP_HASH))


class _Owner(NamedTuple):
    """The data set that a folder of crops belongs to, and that folder's path from there. Both are empty for none."""

    dataset: str
    below: str


def _located(rows: pl.DataFrame, folder: Path) -> pl.DataFrame:
    """Return FILE, ORIGIN and _PLACE, row for row. The file system is asked once for each folder."""

    @functools.cache
    def owner_of(place: str) -> _Owner:
        parent, name = os.path.split(place)
        if not name:
            return _Owner("", "")
        if name == CROPS:
            for dataset in parent, os.path.dirname(os.path.realpath(place)):  # The folder may be a link.
                if is_dataset(Path(dataset)):
                    return _Owner(os.path.realpath(dataset), f"{CROPS}/")
        dataset, below = owner_of(parent)
        return _Owner(dataset, dataset and f"{below}{name}/")

    paths = rows.select(head=pl.col("path").str.replace(r"[^/]*$", ""), name=pl.col("path").str.extract(r"([^/]*)$"))
    base = str(folder.resolve())
    places = []
    for head in paths["head"].unique():
        place = os.path.normpath(os.path.join(base, head))
        places.append((head, os.path.join(place, ""), *owner_of(place)))
    table = pl.DataFrame(places, dict.fromkeys(("head", "place", ORIGIN, "below"), pl.String), orient="row")
    return paths.join(table, "head", maintain_order="left").select(
        (pl.col("place") + pl.col("name")).alias(FILE), ORIGIN, (pl.col("below") + pl.col("name")).alias(_PLACE)
    )


def _origin_cells(manifest: Path) -> pl.DataFrame:
    """Return what a data set's own manifest says of each crop, with null for what it does not say."""
    rows = with_empty(read_manifest(manifest), *_TRACED, FINGERPRINT).unique("path")
    return rows.select(
        pl.lit(str(manifest.parent)).alias(ORIGIN),
        pl.col("path").alias(_PLACE),
        pl.col("photo", "population", *_TRACED, FINGERPRINT).replace("", None),
    )
