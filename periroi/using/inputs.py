"""Turns a data set, a photo or a crop into crops of a run's region."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from periroi import store
from periroi.choices import IMAGES, MIN_CONFIDENCE, check_choice
from periroi.cropping.eyes import locate
from periroi.cropping.recut import LEAST_COVERAGE
from periroi.cropping.settings import CropSettings
from periroi.crops import Crops, origin_of, with_files
from periroi.datasets.folders import side_in_name
from periroi.datasets.walk import SUFFIXES
from periroi.errors import PeriroiError, Rejected
from periroi.io.files import AnyPath
from periroi.io.images import encode_png, read_file
from periroi.io.photos import Photo
from periroi.locate.closeups import find_closeup
from periroi.locate.hints import Hints
from periroi.locate.nets import load_nets
from periroi.roi import Roi
from periroi.rows import filled, read_manifest
from periroi.runs import Run
from periroi.wording import command


def dataset_crops(run: Run, manifest: Path, photos: AnyPath | None, workers: int | None, device: str) -> Crops:
    """Return the crops of a manifest, which may be one of a protocol's splits."""
    if manifest.suffix.lower() in SUFFIXES:
        raise PeriroiError(f"{manifest} is an image, not a data set. Make one of it with: {command('crop', manifest)}")
    rows = read_manifest(manifest)
    if rows.is_empty():
        raise PeriroiError(f"{manifest} has no rows.")
    named = {path: side_in_name(path) or "" for path in rows.filter(side="")["path"]}
    rows = rows.with_columns(filled("side", pl.col("path").replace(named)))
    rows = with_files(rows, manifest.parent)
    dataset = store.enclosing_dataset(Path(rows["file"][0])) or manifest.resolve().parent
    return origin_of(dataset, photos).crops(rows, run.roi, workers, run.narrower, device)


@contextmanager
def image_crops(run: Run, image: AnyPath, input: str | None, photos: AnyPath | None) -> Iterator[Crops]:
    """Yield an image's eyes. Whatever is cut or cached on the way is deleted afterwards."""
    path, roi = Path(image), run.roi or Roi()
    if input:
        check_choice("input", input, IMAGES)
    with tempfile.TemporaryDirectory() as folder:
        try:
            photo = Photo.from_bytes(read_file(path))
            if (rows := _listed(run, path.resolve(), photos)) is None:
                is_crop = input == "crops" or (not input and (photo.width, photo.height) == roi.size)
                eyes = _as_crop(photo, path) if is_crop else _cut(run, photo, path, input, Path(folder))
                rows = pl.DataFrame([{"side": side, "file": str(file), "crop_hash": ""} for side, file in eyes.items()])
        except Rejected as fault:
            raise PeriroiError(f"{image}: {fault}.") from None
        yield Crops(rows, roi.size, Path(folder), workers=1)


def _listed(run: Run, path: Path, photos: AnyPath | None) -> pl.DataFrame | None:
    """A crop in a data set has its side, region and landmarks on record."""
    if not (dataset := store.enclosing_dataset(path)) or not (dataset / store.MANIFEST).is_file():
        return None
    rows = read_manifest(dataset / store.MANIFEST).filter(path=path.relative_to(dataset).as_posix()).head(1)
    rows = with_files(rows, dataset)
    return origin_of(dataset, photos).crops(rows, run.roi, 1, run.narrower).rows if rows.height else None


def _as_crop(photo: Photo, path: Path) -> dict[str, Path]:
    if side := side_in_name(path.name):
        return {side: path}
    eyes = find_closeup(photo, load_nets(), None)
    if len(eyes) != 1 or eyes[0].confidence < MIN_CONFIDENCE:
        raise Rejected(
            "no_face", "this crop shows no one clear eye. Put left or right in its name, or pass --input faces"
        )
    return {eyes[0].side: path}


def _cut(run: Run, photo: Photo, path: Path, input: str | None, folder: Path) -> dict[str, Path]:
    """Cut the subject's eyes from a face or, where there is no face, from a close-up."""
    roi, hints = run.roi or Roi(), Hints(side=side_in_name(path.name))
    found, _ = locate(photo, hints, CropSettings(roi, input=input or "faces"), load_nets())
    if not (input or found):
        found, _ = locate(photo, hints, CropSettings(roi, input="eyes"), load_nets())
    windows = {eye.eye.side: roi.window(eye.eye) for eye in found if not eye.fault}
    if not windows:
        raise Rejected("no_face", "no clear eye was found")
    whole = {side: window for side, window in windows.items() if photo.coverage(window) >= LEAST_COVERAGE}
    if not whole:
        raise Rejected(
            "outside_photo", "the run's region would be largely padding here. Use a run with a smaller --extent"
        )
    for side, window in whole.items():
        (folder / f"{side}.png").write_bytes(encode_png(photo.cut(window)))
    return {side: folder / f"{side}.png" for side in whole}
