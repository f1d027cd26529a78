"""Crops and their labels, for users' own PyTorch training."""

from __future__ import annotations  # So that inspect.signature needs no name that only type checkers import.

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
import torch

from periroi.choices import MANIFESTS, listed
from periroi.data.columns import FILE
from periroi.data.dataset import DataSet
from periroi.data.frames import rows_with_files
from periroi.data.manifest import check_column, with_empty
from periroi.data.origins import with_files
from periroi.errors import PeriroiError, reporting_io
from periroi.io.files import AnyPath
from periroi.io.photos import read_crop
from periroi.io.tables import column_name
from periroi.roi import Roi

if TYPE_CHECKING:
    import pandas

UNKNOWN = -100  # torch's losses pass over this label.


class CropDataset(torch.utils.data.Dataset[tuple[Any, Any]]):
    """Each item is a crop, as RGB floats of 0 to 1 and (3, height, width), and its label's number.

    With several `labels`, an item has a dict of numbers. An unknown label is -100, which torch's losses ignore.
    Rows that were cut with different regions are cut again with one.

    Args:
        name: A manifest such as a protocol's train.csv, a data set's name or folder, or rows of `read_manifest`.
        labels: The column to learn, or a list of them. "subject" gives each person a number.
        classes: Those of another CropDataset, so that both number their labels alike. Other values are unknown.
        transform: Is applied to each crop.
        size: The crops' (width, height), by default their own.
        mirror: Flip left eyes, so that they look like right ones.
        photos: Where the photos are now, if eyes must be cut again and they have moved.
        manifests: The folder that holds the data sets.

    Attributes:
        classes: For each label, its values in the order of their numbers.
        paths: Each item's crop, as the manifest names it. An .npz for `evaluate` needs these.
    """

    def __init__(
        self,
        name: AnyPath | pandas.DataFrame,
        labels: str | Sequence[str] = "subject",
        *,
        classes: Mapping[str, Sequence[str]] | None = None,
        transform: Callable[[torch.Tensor], Any] | None = None,
        size: tuple[int, int] | None = None,
        mirror: bool = False,
        photos: AnyPath | None = None,
        manifests: AnyPath = MANIFESTS,
    ) -> None:
        rows = _rows(name, Path(manifests))
        data = DataSet(rows, Path(rows[FILE][0]).parent, photos)
        self._size = size or (data.common_roi() or Roi()).size
        with reporting_io():
            self._files = data.crops(None, self._size, workers=None).files.astype(str)
        self._flipped = (rows["side"] == "left").to_numpy() & mirror
        self._transform = transform
        self._has_one_label = isinstance(labels, str)
        self.paths: np.ndarray = rows["path"].to_numpy().astype(str)
        self.classes: dict[str, list[str]] = {}
        self._numbers = {}
        for label in listed(labels):
            cells = _label_cells(rows, column_name(label))
            self.classes[label] = [*classes[label]] if classes else sorted(set(cells) - {""})
            numbers = {value: number for number, value in enumerate(self.classes[label])}
            self._numbers[label] = np.array([numbers.get(cell, UNKNOWN) for cell in cells])

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        pixels = read_crop(Path(self._files[index]), self._size)
        crop = torch.tensor(pixels).permute(2, 0, 1) / 255
        if self._flipped[index]:
            crop = crop.flip(2)
        numbers = {label: int(values[index]) for label, values in self._numbers.items()}
        target = next(iter(numbers.values())) if self._has_one_label else numbers
        return self._transform(crop) if self._transform else crop, target


def _rows(name: AnyPath | pandas.DataFrame, manifests: Path) -> pl.DataFrame:
    rows = rows_with_files(name, manifests) if isinstance(name, str | os.PathLike) else _from_pandas(name)
    if rows.is_empty():
        raise PeriroiError("A CropDataset needs at least one row.")
    return rows


def _from_pandas(table: pandas.DataFrame) -> pl.DataFrame:
    if not {"path", FILE} <= set(table.columns):
        raise PeriroiError(f"The table lacks the column path or {FILE}. Start from periroi.read_manifest.")
    texts = {str(name): cells.astype(str).where(cells.notna(), "").tolist() for name, cells in table.items()}
    rows = with_empty(pl.DataFrame(texts, dict.fromkeys(texts, pl.String)), "population", "side")
    return with_files(rows.with_columns(path=FILE), Path()).with_columns(rows["path"])


def _label_cells(rows: pl.DataFrame, column: str) -> pl.Series:
    """One id in two populations is two people."""
    check_column(rows, column, f"The label {column}")
    if column != "subject" or rows["population"].n_unique() == 1:
        return rows[column]
    person = pl.when(pl.col("subject") != "").then(pl.concat_str("population", "subject", separator="/"))
    return rows.select(person.otherwise(pl.lit(""))).to_series()
