"""Finds the photos of a source, and the reader for the way in which they are laid out."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from periroi.datasets import folders, frgc, lfw
from periroi.datasets.record import Reader
from periroi.datasets.walk import list_images
from periroi.errors import PeriroiError
from periroi.store import enclosing_dataset


class Layout(NamedTuple):
    """A way to lay photos out on disk.

    It is recognised when most paths match `typical`. Paths that match `not_photos` are left out.
    """

    open: Callable[[Path, Sequence[str]], Reader]
    population: str = ""
    typical: re.Pattern[str] | None = None
    not_photos: re.Pattern[str] | None = None


LAYOUTS = {
    "frgc": Layout(frgc.read_frgc, "frgc", frgc.TYPICAL, frgc.NOT_PHOTOS),
    "lfw": Layout(lfw.read_lfw, "lfw", lfw.TYPICAL),
    "folders": Layout(folders.read_folders),
    "flat": Layout(folders.read_flat),
}


class Source(NamedTuple):
    """The images of a folder or a single file, as paths from `root`, and the reader that describes them."""

    root: Path
    layout: str
    population: str
    images: list[str]
    read: Reader


def open_source(path: Path, layout: str | None = None) -> Source:
    """List the images at `path`, and choose their layout unless it is given."""
    if not path.exists():
        raise PeriroiError(f"{path} does not exist. Name a folder of photos, or one photo.")
    if dataset := enclosing_dataset(path.resolve()):
        raise PeriroiError(f"{path} is periroi's own output, in {dataset}. Name the original photos instead.")
    root, images = (path.resolve(), list_images(path)) if path.is_dir() else (path.parent.resolve(), [path.name])
    layout = layout or _recognise(root, images)
    chosen = LAYOUTS[layout]
    if chosen.not_photos:
        images = [image for image in images if not chosen.not_photos.search(image)]
    if not images:
        raise PeriroiError(f"{path} holds no photos. periroi looks for files such as .jpg, .png, .tif and .bmp.")
    return Source(root, layout, chosen.population or root.name, images, chosen.open(root, images))


def _recognise(root: Path, images: Sequence[str]) -> str:
    sample = [f"{root.name}/{image}" for image in images[:: len(images) // 2000 + 1]]
    for name, layout in LAYOUTS.items():
        if layout.typical and sum(bool(layout.typical.search(image)) for image in sample) > len(sample) / 2:
            return name
    return "folders" if folders.is_folders(images) else "flat"
