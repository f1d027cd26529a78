"""Cuts a manifest's eyes again from their photos, with another region."""

import functools
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import polars as pl

from periroi.compute.parallel import FEW, map_here, map_processes
from periroi.data.columns import eye_of
from periroi.errors import PeriroiError, Rejected
from periroi.io.caches import Cache
from periroi.io.files import digest, replacing
from periroi.io.images import encode_png, read_file
from periroi.io.photos import Photo
from periroi.roi import Roi

Row = dict[str, str]


class Photos(NamedTuple):
    """Where a data set's photos may be, and their `whites`. The first folder with a photo unchanged serves."""

    folders: Sequence[Path]
    whites: Mapping[str, float]


class _Recut(NamedTuple):
    file: str
    coverage: float


def recut(rows: pl.DataFrame, roi: Roi, photos: Photos, cache: Cache, workers: int | None) -> tuple[list[str], float]:
    """Return the rows' new crops, which are kept in the cache, and their mean coverage."""
    folder = cache.entry(f"crops-{digest(repr(roi).encode())[:16]}")
    folder.mkdir(exist_ok=True)
    work = functools.partial(_cut_all, roi, photos, folder)
    items = rows.iter_rows(named=True)
    is_small = workers == 1 or rows.height <= FEW
    with closing(map_here(work, items) if is_small else map_processes(work, items, workers, _crashed)) as results:
        crops = [crop for _, crop in results]
    return [crop.file for crop in crops], sum(crop.coverage for crop in crops) / len(crops)


def _crashed(row: Row) -> _Recut:
    raise PeriroiError(f"Cutting {row['source']} again kills its worker. Free some memory, or remove its rows.")


def _cut_all(roi: Roi, photos: Photos, folder: Path, rows: Sequence[Row]) -> list[_Recut]:
    open_photo = functools.lru_cache(1)(functools.partial(_open_photo, photos))  # A photo has two rows.
    crops = []
    for row in rows:
        eye = eye_of(row)
        if eye is None:
            raise PeriroiError(
                f"{row['path']} must be cut again with another region, but its row has no landmarks. "
                "Leave such rows out: periroi protocol NAME --where 'eye_width>0'"
            )
        window = roi.window(eye)
        file = folder / (digest(f"{row['source_hash']}{window}".encode())[:32] + ".png")
        photo = open_photo(row["source"], row["source_hash"])
        if not file.exists():
            with replacing(file) as partial:
                partial.write_bytes(encode_png(photo.cut(window)))
        crops.append(_Recut(str(file), photo.coverage(window)))
    return crops


def _open_photo(photos: Photos, source: str, source_hash: str) -> Photo:
    faults = []
    for folder in photos.folders:
        try:
            data = read_file(folder / source)
            if digest(data) == source_hash:
                return Photo.from_bytes(data, photos.whites)
            faults.append("it has changed since it was cropped")
        except Rejected as fault:
            faults.append(str(fault))
    raise PeriroiError(
        f"{photos.folders[0] / source} is needed to cut its eyes again, but: {faults[0]}. "
        "If the photos have moved, pass --photos DIR; otherwise run periroi crop and protocol again."
    )
