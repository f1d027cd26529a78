"""A data set as it was detected, which stays the same however it is corrected."""

from contextlib import suppress
from pathlib import Path

import polars as pl

from periroi.cropping.corrections.apply import correctable, cropper_of, reopen_source
from periroi.cropping.corrections.uncorrected import Uncorrected
from periroi.cropping.earlier import Earlier
from periroi.data.manifest import filled
from periroi.errors import PeriroiError
from periroi.io.tables import ROW


class Detections:
    """`rows` holds the subjects' eyes, and a row with no path or side for each photo that gave none.

    Two things take long in a large data set, so they wait for `complete`: whose those photos are, and the `copies`.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.record = correctable(folder)
        self.cropper = cropper_of(folder, self.record)
        self.tables = Uncorrected.read(Earlier(folder, self.record).detected)
        self._eyes = self.tables.rows.filter(face="0")
        others = self.tables.rejections["source"], self.tables.rows.filter(pl.col("face") != "0")["source"]
        photos = pl.concat(others).unique(maintain_order=True).to_frame()
        self._uncropped = photos.join(self._eyes, "source", "anti", maintain_order="left")["source"].to_list()
        self.rows = self._with_uncropped([{"source": source, "photo": source} for source in self._uncropped])
        self.copies: list[list[str]] | None = None

    def complete(self) -> None:
        if self.copies is not None:
            return
        with suppress(PeriroiError, OSError):  # Without the photos or their labels, their subjects stay unknown.
            if self._uncropped:
                source = reopen_source(self.folder, self.record)
                self.rows = self._with_uncropped([source.cells(source.read(name), "right") for name in self._uncropped])
        self.copies = self._find_copies()

    def _with_uncropped(self, photos: list[dict[str, str]]) -> pl.DataFrame:
        cells = [[{**photo, "face": "0"}.get(name, "") for name in self._eyes.columns] for photo in photos]
        return pl.concat([self._eyes, pl.DataFrame(cells, self._eyes.schema, orient="row")]).with_row_index(ROW)

    def _find_copies(self) -> list[list[str]]:
        """Return the files of each photograph that has several. Those under two names come first."""
        from periroi.checking.manifests import copied_eyes  # It is slow to import.
        from periroi.data.copies import with_copy_groups

        if self._eyes.is_empty():
            return []
        eyes = copied_eyes(with_copy_groups(self._eyes).with_columns(filled("subject", pl.lit("?"))))
        files = eyes.filter(pl.col("names").list.len() > 1).unique("names")
        return files.sort(pl.col("people") == 1, pl.col("names").list.first())["names"].to_list()
