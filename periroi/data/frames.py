"""A manifest as a pandas DataFrame, for users' own code."""

from __future__ import annotations  # So that inspect.signature needs no name that only type checkers import.

from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from periroi.choices import MANIFESTS
from periroi.data import manifest
from periroi.data.columns import COPY_GROUP, CROP_HASH, FILE, FINGERPRINT, LABELS, MEASURES, ORIGIN
from periroi.data.folder import find_manifest
from periroi.data.origins import traced, with_files
from periroi.errors import reporting_io
from periroi.io.files import AnyPath
from periroi.io.tables import ROW, as_numbers

if TYPE_CHECKING:
    import pandas

_NAMES = ("path", "source", "photo", "source_hash", "population", "side", FINGERPRINT, COPY_GROUP, FILE)


def read_manifest(name: AnyPath, *, manifests: AnyPath = MANIFESTS) -> pandas.DataFrame:
    """Return a manifest as a table, with a row for each eye and the further column `file`, its crop's full path.

    Ids and labels stay text, so that 007 is not 7, and an unknown one is "". Measures are numbers, and so is any
    further column that holds nothing else, without leading zeros. An unknown number is NaN.

    Args:
        name: A data set's name or folder, or any manifest, such as study/open/train.csv.
        manifests: The folder that holds the data sets.

    Raises:
        PeriroiError: The manifest cannot be read.
    """
    import pandas

    rows = rows_with_files(name, Path(manifests))
    shown = rows.drop(ROW, ORIGIN, CROP_HASH, strict=False)
    return pandas.DataFrame({cells.name: _typed(cells).to_numpy() for cells in shown})


def rows_with_files(name: AnyPath, manifests: Path) -> pl.DataFrame:
    """Read a manifest, with each row traced to its origin."""
    with reporting_io():
        path = find_manifest(manifests / name if (manifests / name).is_file() else name, manifests)
        return with_files(traced(manifest.read_manifest(path), path.parent), path.parent)


def _typed(cells: pl.Series) -> pl.Series:
    if cells.name in (*_NAMES, *LABELS):
        return cells
    known = cells.filter(cells != "")
    is_id = cells.name not in MEASURES and (known.is_empty() or known.str.contains(r"^0\d|^\d{16,}$").any())
    if is_id or as_numbers(known).has_nulls():
        return cells
    whole = cells.cast(pl.Int64, strict=False)
    return as_numbers(cells) if whole.has_nulls() else whole
