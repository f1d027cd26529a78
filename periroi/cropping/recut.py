"""Cuts a manifest's eyes again from their photos, with other ROI settings."""

import functools
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import polars as pl

from periroi.compute.parallel import FEW, map_here, map_processes
from periroi.errors import PeriroiError, Rejected
from periroi.io.files import digest, replacing
from periroi.io.images import encode_png, read_file
from periroi.io.photos import Photo
from periroi.roi import Roi
from periroi.rows import eye_of

LEAST_COVERAGE = 0.7  # Below this mean, crops are largely padding.


def recut(rows: pl.DataFrame, roi: Roi, photos: Path, cache: Path, workers: int | None) -> tuple[pl.DataFrame, float]:
    """Return the rows with `file` naming their new crops, which are kept in `cache`, and their mean coverage."""
    (cache / "crops").mkdir(parents=True, exist_ok=True)
    work = functools.partial(_cut_all, roi, photos, cache / "crops")
    items, is_small = rows.iter_rows(named=True), workers == 1 or rows.height <= FEW
    with closing(map_here(work, items) if is_small else map_processes(work, items, workers, _crashed)) as results:
        files, coverages = zip(*(result for _, result in results), strict=True)
    rows = rows.with_columns(file=pl.Series(files), coverage=pl.Series([f"{share:.3f}" for share in coverages]))
    return rows, sum(coverages) / len(coverages)


def _crashed(row: dict[str, str]) -> tuple[str, float]:
    raise PeriroiError(f"Cutting {row['source']} again kills its worker. Free some memory, or remove its rows.")


def _cut_all(roi: Roi, photos: Path, folder: Path, rows: Sequence[dict[str, str]]) -> list[tuple[str, float]]:
    @functools.lru_cache(1)
    def open_photo(source: str, source_hash: str) -> Photo:
        data = read_file(photos / source)
        if digest(data) != source_hash:
            raise Rejected("unreadable", "it has changed since it was cropped")
        return Photo.from_bytes(data)

    results = []
    for row in rows:
        if not (eye := eye_of(row)):
            raise PeriroiError(f"{row['path']} must be cut again with other settings, but its row has no landmarks.")
        window = roi.window(eye)
        file = folder / (digest(f"{row['source_hash']}{window}".encode())[:32] + ".png")
        try:
            photo = open_photo(row["source"], row["source_hash"])
            if not file.exists():
                with replacing(file) as partial:
                    partial.write_bytes(encode_png(photo.cut(window)))
        except Rejected as fault:
            raise PeriroiError(
                f"{photos / row['source']} is needed to cut its eyes again, but: {fault}. "
                "If the photos have moved, pass --photos DIR; otherwise run periroi crop and protocol again."
            ) from None
        results.append((str(file), photo.coverage(window)))
    return results
