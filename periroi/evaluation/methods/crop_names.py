"""Finds a split's crops by the paths that a user's file gives them."""

from pathlib import Path

import polars as pl

from periroi.data.columns import FILE
from periroi.errors import PeriroiError
from periroi.evaluation.methods.method import Split


class CropNames:
    """It remembers which crop each path of each file stood for, since two data sets can have the same paths."""

    def __init__(self) -> None:
        self._meant: dict[Path, dict[str, str]] = {}

    def rows_of(self, paths: pl.Series, split: Split, file: Path) -> pl.Series:
        """Return the split's row for each of a file's paths, or null. They are as in the manifest, or absolute."""
        rows = split.data.rows
        spellings = split.protocol.manifest_paths(rows), rows["path"], rows[FILE]
        known = pl.concat(
            pl.DataFrame({"name": _tidy(names), "crop": rows[FILE]}).with_row_index("row") for names in spellings
        )
        known = known.filter(pl.col("crop").n_unique().over("name") == 1).unique("name", keep="first")
        distinct = paths.unique().alias("path")
        found = pl.DataFrame({"path": distinct, "name": _tidy(distinct)}).join(known, "name")

        meant = self._meant.setdefault(file, {})
        for path, crop in found.select("path", "crop").iter_rows():
            if meant.setdefault(path, crop) != crop:
                raise PeriroiError(
                    f"In {file}, {path} could be {meant[path]} or {crop}. "
                    "Give each data set a file of its own, and name them with {dataset}, as in mine={dataset}.npz."
                )
        return paths.replace_strict(found["path"], found["row"], default=None, return_dtype=pl.Int64)


def _tidy(paths: pl.Series) -> pl.Series:
    """A split's paths are the manifest's, with some ../ in front."""
    return paths.str.normalize("NFC").str.replace_all("\\", "/", literal=True).str.replace(r"^(\.\.?/)+", "")
