"""Finds the photos of a source, and the reader for the way in which they are laid out."""

from pathlib import Path
from typing import NamedTuple

from periroi.data.folder import enclosing_dataset
from periroi.datasets.layouts import LAYOUTS, Layout
from periroi.datasets.record import Reader
from periroi.datasets.walk import list_images
from periroi.errors import PeriroiError


class Source(NamedTuple):
    """The images of a folder or a single file, as paths from `root`, and the reader that describes them."""

    root: Path
    layout: str
    population: str
    images: list[str]
    read: Reader

    @property
    def defaults(self) -> Layout:
        return LAYOUTS[self.layout]


def open_source(path: Path, layout: str | None = None) -> Source:
    """List the images at `path`, and choose their layout unless it is given."""
    if not path.exists():
        raise PeriroiError(f"{path} does not exist. Name a folder of photos, or one photo.")
    if dataset := enclosing_dataset(path.resolve()):
        raise PeriroiError(f"{path} is periroi's own output, in {dataset}. Name the original photos instead.")
    root, images = (path.resolve(), list_images(path)) if path.is_dir() else (path.parent.resolve(), [path.name])
    sample = images[:: len(images) // 2000 + 1]
    layout = layout or next(name for name, known in LAYOUTS.items() if known.fits(root, sample))
    chosen = LAYOUTS[layout]
    images = chosen.photos(images)
    if not images:
        raise PeriroiError(f"{path} holds no photos. periroi looks for files such as .jpg, .png, .tif and .bmp.")
    return Source(root, layout, chosen.population or root.name, images, chosen.open(root, images))
