"""A data set in memory. It gives any row's pixels at any region, or says why it cannot."""

import dataclasses
import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from periroi.data.columns import CROP_HASH, FILE, LEAST_COVERAGE, ORIGIN
from periroi.data.crops import Crops, crop_hashes
from periroi.data.origins import Origin, read_origin
from periroi.data.recut import Photos, recut
from periroi.errors import PeriroiError
from periroi.io.caches import Cache
from periroi.io.files import AnyPath
from periroi.roi import Roi


class LargelyPadding(PeriroiError):
    """A region is too wide for the photos of an `origin`. The message lacks the remedy, which the caller knows."""

    def __init__(self, message: str, origin: Origin) -> None:
        super().__init__(message, origin)
        self.origin = origin

    def __str__(self) -> str:
        return str(self.args[0])


@dataclass(frozen=True)
class DataSet:
    """Rows, each with its own origin.

    Attributes:
        rows: A manifest's rows, after `origins.with_files`.
        folder: The manifest's folder.
        photos: Where the user says that the photos are now.
    """

    rows: pl.DataFrame
    folder: Path
    photos: AnyPath | None = None

    def with_rows(self, rows: pl.DataFrame) -> Self:
        return dataclasses.replace(self, rows=rows)

    @functools.cached_property
    def origins(self) -> list[Origin]:
        """The origins of the rows that periroi cut."""
        return [*filter(None, map(read_origin, self.rows[ORIGIN].unique().sort()))]

    @property
    def has_foreign_crops(self) -> bool:
        """Whether some row has no origin, and so can never be cut again."""
        return self.rows[ORIGIN].n_unique() > len(self.origins)

    def common_roi(self) -> Roi | None:
        """Return one region for all rows: the narrowest of theirs, which all their photos can fill."""
        return min((origin.roi for origin in self.origins if not origin.kept_pixels), key=_breadth, default=None)

    def needs_recut(self, roi: Roi | None) -> bool:
        roi = roi or self.common_roi()
        return roi is not None and not all(origin.has_region(roi) for origin in self.origins)

    def crops(
        self, roi: Roi | None, size: tuple[int, int], workers: int | None, least_coverage: float = LEAST_COVERAGE
    ) -> Crops:
        """Return the rows' crops of one region, by default their common one, to be read at `size`.

        Rows of another region are cut again from their photos, which must on average fill `least_coverage` of it.
        Crops that periroi did not cut stay as they are.
        """
        roi = roi or self.common_roi()
        files = self.rows[FILE].to_numpy().copy()
        hashes = self.rows[CROP_HASH].to_numpy().copy()
        for origin in self.origins:
            if roi and not origin.has_region(roi):
                own = np.flatnonzero(self.rows[ORIGIN] == str(origin.folder))
                files[own] = self._recut(self.rows[own], origin, roi, workers, least_coverage)
                hashes[own] = ""
        left = (self.rows["side"] == "left").to_numpy()
        home = self.origins[0].folder if len(self.origins) == 1 else self.folder
        return Crops(files, left, hashes, size, Cache(home))

    def _recut(self, rows: pl.DataFrame, origin: Origin, roi: Roi, workers: int | None, least: float) -> list[str]:
        photo_folders = [Path(self.photos), origin.photos] if self.photos else [origin.photos]
        files, coverage = recut(rows, roi, Photos(photo_folders, origin.whites), Cache(origin.folder), workers)
        if coverage < least:
            padding = f"{1 - coverage:.0%} of {origin.folder.name}'s crops"
            raise LargelyPadding(f"At an extent of {roi.extent_text}, {padding} would be padding.", origin)
        return files


def with_crop_hashes(rows: pl.DataFrame) -> pl.DataFrame:
    """Fill the empty cells of CROP_HASH."""
    return rows.with_columns(pl.Series(CROP_HASH, crop_hashes(rows[FILE], rows[CROP_HASH]), pl.String))


def _breadth(roi: Roi) -> tuple[float, str]:
    """Order regions by their area in eye widths, and equal ones by anything but the order of the rows."""
    return roi.width_in_eyes**2 * roi.extent[1] / roi.extent[0], repr(roi)
