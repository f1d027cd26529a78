"""Crops as a matcher gets them: found, hashed, and cut again if its region is another."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from periroi import store
from periroi.cropping.recut import LEAST_COVERAGE, recut
from periroi.errors import PeriroiError
from periroi.io.files import AnyPath, file_hash
from periroi.protocols.groups import lots
from periroi.roi import Roi, described_roi
from periroi.rows import PERSON

ADDED = ("file", "crop_hash")  # Columns that loading adds: where the crop is, and the hash of its bytes.
CACHE = ".cache"


@dataclass(frozen=True)
class Crops:
    """Rows whose crops are to be read at `size`, with a folder to cache in and the hardware to use."""

    rows: pl.DataFrame
    size: tuple[int, int]
    cache: Path
    workers: int | None = None
    device: str = "cpu"


@dataclass(frozen=True)
class Origin:
    """A data set's folder and, if periroi cropped it, its region and its photos' folder."""

    dataset: Path
    roi: Roi | None
    photos: Path | None

    def crops(
        self,
        rows: pl.DataFrame,
        roi: Roi | None,
        workers: int | None,
        remedy: Callable[[Roi], str],
        device: str = "cpu",
    ) -> Crops:
        """Return the rows' crops as cut by `roi`, cutting them again if they were made otherwise."""
        cache = self.dataset / CACHE
        if roi and self.roi and self.photos and roi != self.roi:
            rows, coverage = recut(rows, roi, self.photos, cache, workers)
            if coverage < LEAST_COVERAGE:
                raise PeriroiError(
                    f"At an extent of {roi.extent[0]:g}x{roi.extent[1]:g}, {1 - coverage:.0%} of {self.dataset.name}'s "
                    f"crops would be padding. {remedy(self.roi)}"
                )
            rows = rows.with_columns(crop_hash=pl.lit(""))
        return Crops(rows, (roi or self.roi or Roi()).size, cache, workers, device)


def some_people(rows: pl.DataFrame, seed: int, most: int = 8000) -> pl.DataFrame:
    """Return whole people, by lot, up to about `most` rows but at least ten people."""
    everybody = rows.group_by(PERSON).len().sort(PERSON)
    drawn = everybody.with_columns(lot=lots(everybody.height, seed)).sort("lot")
    drawn = drawn.filter((pl.col("len").cum_sum() <= most) | (pl.int_range(pl.len()) < 10))
    return rows.join(drawn, PERSON, "semi", maintain_order="left")


def origin_of(dataset: Path, photos: AnyPath | None = None) -> Origin:
    if made := store.read_description(dataset):
        return Origin(dataset, described_roi(made["settings"]), Path(photos or made["source_root"]))
    return Origin(dataset, None, None)


def with_files(rows: pl.DataFrame, folder: Path) -> pl.DataFrame:
    """Add where the crops lie that a table in `folder` names. Their hashes are left for `hashed` to fill."""
    place = str(folder.resolve())
    files = pl.Series([os.path.normpath(os.path.join(place, path)) for path in rows["path"]], dtype=pl.String)
    return rows.with_columns(file=files, crop_hash=pl.lit(""))


def hashed(rows: pl.DataFrame) -> pl.DataFrame:
    """Fill the empty cells of crop_hash."""
    try:
        hashes = [known or file_hash(Path(file)) for file, known in rows.select(ADDED).iter_rows()]
        return rows.with_columns(crop_hash=pl.Series(hashes, dtype=pl.String))
    except OSError as error:
        raise PeriroiError(
            f"The crop {error.filename} cannot be read: {error.strerror}. "
            "If the data set was cropped again, run its periroi protocol command again too."
        ) from None
