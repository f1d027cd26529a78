"""Turns a data set, a photo or a crop into crops of a run's region."""

import functools
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from periroi.choices import IMAGES, MIN_CONFIDENCE, check_choice
from periroi.cropping.eyes import locate
from periroi.cropping.settings import CropSettings
from periroi.data.dataset import DataSet
from periroi.data.folder import MANIFEST, enclosing_dataset
from periroi.data.manifest import filled, read_manifest
from periroi.data.origins import traced, with_files
from periroi.datasets.sides import side_in_name
from periroi.errors import PeriroiError, Rejected
from periroi.geometry import SIDES
from periroi.io.files import AnyPath, stamp_of
from periroi.io.formats import is_image_suffix
from periroi.io.images import Pixels, read_file
from periroi.io.photos import Photo, read_crop
from periroi.locate.closeups import find_closeup
from periroi.locate.hints import Hints
from periroi.locate.nets import load_nets
from periroi.matchers.interface import Features, Matcher
from periroi.runs.cues import Cues, cues_of, eye_widths_of
from periroi.runs.run import Run
from periroi.wording import command


class Sample(NamedTuple):
    """The eyes of one image: their `sides`, and in that order their crops and their widths in the photo, or NaN."""

    sides: list[str]
    crops: Pixels
    eye_widths: np.ndarray

    @property
    def left(self) -> np.ndarray:
        return np.asarray(np.array(self.sides) == "left")

    def features(self, matcher: Matcher) -> Features:
        return matcher.extract(self.crops, self.left)

    def cues(self) -> Cues:
        return cues_of(self.crops, self.left, self.eye_widths)

    def only(self, sides: Collection[str]) -> Sample:
        """Return the eyes of some sides, the right one first."""
        kept = [self.sides.index(side) for side in SIDES if side in sides and side in self.sides]
        return Sample([self.sides[place] for place in kept], self.crops[kept], self.eye_widths[kept])


def read_dataset(manifest: Path, photos: AnyPath | None) -> DataSet:
    """Read a manifest, which may be one of a protocol's splits. A row without a side takes that of its crop's name."""
    if is_image_suffix(manifest.suffix):
        raise PeriroiError(f"{manifest} is an image, not a data set. Make one of it with: {command('crop', manifest)}")
    rows = traced(read_manifest(manifest), manifest.parent)
    if rows.is_empty():
        raise PeriroiError(f"{manifest} has no rows.")
    named = {path: side_in_name(path) or "" for path in rows.filter(side="")["path"]}
    rows = rows.with_columns(filled("side", pl.col("path").replace(named)))
    return DataSet(with_files(rows, manifest.parent), manifest.resolve().parent, photos)


def check_sides(rows: pl.DataFrame, manifest: Path) -> None:
    sideless = rows.filter(side="")
    if sideless.height:
        raise PeriroiError(f"{manifest} does not say which eye {sideless['path'][0]} is. Add a side column.")


def read_sample(run: Run, image: AnyPath, input: str | None, photos: AnyPath | None) -> Sample:
    """Return the eyes of a face, of a close-up or of a crop, as the run takes them."""
    path = Path(image)
    if input:
        check_choice("input", input, IMAGES)
    try:
        photo = Photo.from_bytes(read_file(path))
        if listed := _listed(path.resolve(), photos):
            crops = run.crops(listed, workers=1).pixels()
            return Sample([listed.rows["side"][0] or _side_of_crop(photo, path)], crops, eye_widths_of(listed.rows))
        is_crop = input == "crops" if input else (photo.width, photo.height) == run.size
        if is_crop:
            return Sample([_side_of_crop(photo, path)], read_crop(path, run.size)[None], np.array([np.nan]))
        return _cut(run, photo, path, input)
    except Rejected as fault:
        raise PeriroiError(f"{image}: {fault}.") from None


def _listed(path: Path, photos: AnyPath | None) -> DataSet | None:
    """A crop in a data set has its side, region and landmarks on record."""
    dataset = enclosing_dataset(path)
    if not (dataset and (dataset / MANIFEST).is_file()):
        return None
    rows = (
        _manifest(dataset / MANIFEST, stamp_of(dataset / MANIFEST))
        .filter(path=path.relative_to(dataset).as_posix())
        .head(1)
    )
    return DataSet(with_files(rows, dataset), dataset, photos) if rows.height else None


@functools.lru_cache(maxsize=1)
def _manifest(path: Path, stamp: str) -> pl.DataFrame:
    """Read a manifest once for all the crops of a folder, and again when its `stamp` changes."""
    return read_manifest(path)


def _side_of_crop(photo: Photo, path: Path) -> str:
    if side := side_in_name(path.name):
        return side
    eyes = find_closeup(photo, load_nets(), None)
    if len(eyes) != 1 or eyes[0].confidence < MIN_CONFIDENCE:
        raise Rejected(
            "no_face", "this crop shows no one clear eye. Put left or right in its name, or pass --input faces"
        )
    return eyes[0].side


def _cut(run: Run, photo: Photo, path: Path, input: str | None) -> Sample:
    """Cut the subject's eyes from a face or, where there is no face, from a close-up."""
    roi = run.roi
    if roi is None:
        raise PeriroiError(
            f"{run.folder} does not know the region of the crops that it was fitted on, so it cannot cut {path} alike. "
            "Pass a crop of that region with --input crops, or fit a run on crops from periroi crop."
        )
    hints = Hints(side=side_in_name(path.name))
    eyes, _ = locate(photo, hints, CropSettings(roi, input=input or "faces"), load_nets())
    if not (input or eyes):
        eyes, _ = locate(photo, hints, CropSettings(roi, input="eyes"), load_nets())
    clear = [found.eye for found in eyes if not found.fault]
    if not clear:
        raise Rejected("no_face", "no clear eye was found")
    covered = [eye for eye in clear if photo.coverage(roi.window(eye)) >= run.record.common().least_coverage]
    if not covered:
        raise Rejected(
            "outside_photo", "the run's region would be largely padding here. Use a run with a smaller --extent"
        )
    crops = np.stack([photo.cut(roi.window(eye)) for eye in covered])
    return Sample([eye.side for eye in covered], crops, np.array([eye.width for eye in covered]))
