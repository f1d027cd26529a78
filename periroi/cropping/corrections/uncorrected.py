"""What corrections lie over: the tables as `crop` detected them."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from periroi.cropping.corrections.fitting import Misfit, fit_names
from periroi.cropping.corrections.table import Cells, Correction
from periroi.cropping.tables import Tables
from periroi.data.columns import eye_of
from periroi.geometry import Eye, Side
from periroi.io.tables import read_own_table


@dataclass(frozen=True)
class Uncorrected:
    """The two tables, with every cell as text."""

    rows: pl.DataFrame
    rejections: pl.DataFrame

    @classmethod
    def read(cls, tables: Tables) -> Uncorrected:
        return cls(read_own_table(tables.manifest), read_own_table(tables.rejected))

    def fit(self, corrections: list[Correction], root: Path, path: Path) -> tuple[list[Correction], list[Misfit]]:
        """Do as `fit_names` does, for these photos and people."""
        if not corrections:
            return [], []
        sources = pl.concat([self.rows["source"], self.rejections["source"]]).unique(maintain_order=True)
        return fit_names(corrections, sources.to_list(), set(self.rows["subject"].unique()) - {""}, root, path)


def detected_eyes(rows: list[Cells]) -> dict[Side, Eye]:
    """Return the subject's eyes among one photo's rows."""
    eyes = (eye_of(row) for row in rows if row["face"] == "0")
    return {eye.side: eye for eye in eyes if eye}
