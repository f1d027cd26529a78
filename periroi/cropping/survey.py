"""Looks at a sample of a source's images, to choose how all of them are cropped."""

import functools
import os
import random
import statistics
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from periroi.compute.parallel import map_threads
from periroi.cropping.eyes import Scene, recognise
from periroi.data.folder import Survey
from periroi.datasets.source import Source
from periroi.errors import Rejected
from periroi.geometry import Side
from periroi.io.images import ImageFile, read_file
from periroi.io.photos import Photo
from periroi.locate.nets import Nets, load_nets
from periroi.roi import Roi

_SAMPLE = 24
_FEW = 4  # Images that are seen sooner than threads start.
_EXTENT_SCALES = (1.0, 0.75, 0.5)  # The standard extents, as shares of the default: 2.4x1.8, 1.8x1.35 and 1.2x0.9.
_FILLED = 0.9  # The mean coverage from which frames fill an extent.
_LEAST_SHARE = 0.08  # Of the sample, for a kind of image to count. One in 24 may be a mistake.
_LARGEST_CROP = 256  # Pixels on a side. Ready-made crops are cut for a network.
_LEAST_CLEAR = 6  # Images, to judge a set's crops or sides by.


class _Sighted(NamedTuple):
    scene: Scene
    photo: Photo
    named_side: Side | None


def survey(source: Source, input: str, roi: Roi, workers: int | None) -> Survey:
    """Choose the input where it is "auto", and for images without a face, how much of `roi` they fill."""
    sample = random.Random(0).sample(source.images, min(_SAMPLE, len(source.images)))
    whites = _whites(source, sample, workers)
    if input == "faces":
        return Survey(input=input, whites=whites)

    sight = functools.partial(_sight, source, whites, load_nets("cpu"))
    sighted = [*filter(None, map_threads(sight, sample, workers) if len(sample) > _FEW else map(sight, sample))]
    seen = Counter(image.scene.kind for image in sighted)
    kinds = {kind for kind, number in seen.items() if kind != "nothing" and number >= _LEAST_SHARE * len(sighted)}
    without_face = [image for image in sighted if image.scene.kind in kinds - {"face"}]
    if input == "auto":
        input = _input_for(kinds, without_face)
    return Survey(
        input=input,
        seen=dict(sorted(seen.items())),
        extent_scale=_extent_scale(without_face, roi),
        named_sides=_named_sides(without_face),
        whites=whites,
    )


def scaled(roi: Roi, scale: float) -> Roi:
    width, height = (round(side * scale, 6) for side in roi.extent)
    return Roi(roi.reference, (width, height), roi.size, roi.level)


def _sight(source: Source, whites: dict[str, float], nets: Nets, image: str) -> _Sighted | None:
    try:
        photo = Photo.from_bytes(read_file(source.root / image), whites)
        return _Sighted(recognise(photo, nets), photo.outline(), source.read(image).hints.side)
    except Rejected:
        return None


def _input_for(kinds: Collection[str], without_face: Sequence[_Sighted]) -> str:
    """A source of several kinds, or of none that shows, stays "auto": each image is then recognised on its own."""
    if kinds == {"eye"}:
        return "crops" if _are_crops(without_face) else "eyes"
    return "faces" if kinds and "eye" not in kinds else "auto"


def _are_crops(images: Sequence[_Sighted]) -> bool:
    """Ready-made crops are small and of one size, with the eye always in the same place and as wide."""
    sizes = {(image.photo.width, image.photo.height) for image in images}
    eyes = [eye for image in images for eye in image.scene.eyes]
    if len(sizes) > 1 or max(*sizes.pop()) > _LARGEST_CROP or len(eyes) < _LEAST_CLEAR:
        return False
    width = statistics.median(eye.width for eye in eyes)
    place = complex(images[0].photo.centre.real, statistics.median(eye.centre.imag for eye in eyes))
    offset = statistics.median(abs(eye.centre - place) for eye in eyes)
    spread = statistics.median(abs(eye.width - width) for eye in eyes)
    return offset < 0.1 * width and spread < 0.08 * width


def _extent_scale(images: Sequence[_Sighted], roi: Roi) -> float:
    """Return the widest standard extent that the frames fill, or else the narrowest."""
    if not images:
        return _EXTENT_SCALES[0]
    for scale in _EXTENT_SCALES:
        region = scaled(roi, scale)
        coverages = [image.photo.coverage(region.window(eye)) for image in images for eye in image.scene.eyes]
        if coverages and statistics.fmean(coverages) >= _FILLED:
            break
    return scale


def _named_sides(images: Sequence[_Sighted]) -> str:
    """Say whether the sides in the names are the subject's, the viewer's, or mean something else."""
    clear = [image for image in images if image.named_side and image.scene.pictured_side]
    if len(clear) < _LEAST_CLEAR:
        return "trusted"
    contradicted = statistics.fmean(image.named_side != image.scene.pictured_side for image in clear)
    if contradicted > 0.8:
        return "swapped"
    return "ignored" if contradicted > 0.25 else "trusted"


def _whites(source: Source, sample: Sequence[str], workers: int | None) -> dict[str, float]:
    """Return one full scale for each kind of file with more than 8 bits. That takes the peak of every such file."""

    def suffix(image: str) -> str:
        return os.path.splitext(image)[1].lower()

    may_be_deep = [image for image in sample if suffix(image) not in (".jpg", ".jpeg")]
    deep_suffixes = {suffix(image) for image in may_be_deep if _white_of(source.root / image)}
    paths = [source.root / image for image in source.images if suffix(image) in deep_suffixes] if deep_suffixes else []
    whites: dict[str, float] = {}
    for kind, white in filter(None, map_threads(_white_of, paths, workers) if paths else ()):
        whites[kind] = max(white, whites.get(kind, 0))
    return whites


def _white_of(path: Path) -> tuple[str, float] | None:
    try:
        file = ImageFile(read_file(path))
        return (file.depth_kind, file.white()) if file.depth_kind else None
    except Rejected:
        return None
