"""Finds the photos of a source, and the reader for the way in which they are laid out."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from periroi.datasets import celeba, folders, frgc, lfw, ubi, utkface, vggface2
from periroi.datasets.record import Reader
from periroi.datasets.walk import list_images
from periroi.errors import PeriroiError
from periroi.store import enclosing_dataset


class Layout(NamedTuple):
    """A way to lay photos out on disk.

    `fits` recognises it from a sample of the images, `photos` leaves out images that are not photos,
    and `open` returns its reader. The rest are its defaults; `extent` is the ROI's width in eye widths.
    """

    fits: Callable[[Path, Sequence[str]], bool]
    open: Callable[[Path, Sequence[str]], Reader]
    photos: Callable[[Sequence[str]], list[str]] = list
    population: str = ""
    input: str = "faces"
    extent: float | None = None


# The first layout that fits is chosen.
LAYOUTS = {
    "frgc": Layout(frgc.is_frgc, frgc.read_frgc, frgc.frgc_photos, "frgc"),
    "ubipr": Layout(ubi.is_ubipr, ubi.read_ubipr, ubi.ubipr_photos, "ubi", "eyes"),
    "ubiris": Layout(ubi.is_ubiris, ubi.read_ubiris, ubi.ubiris_photos, "ubi", "eyes", extent=1.2),
    "lfw": Layout(lfw.is_lfw, lfw.read_lfw, population="lfw"),
    "celeba": Layout(celeba.is_celeba, celeba.read_celeba, population="celeba"),
    "vggface2": Layout(vggface2.is_vggface2, vggface2.read_vggface2, population="vggface2"),
    "utkface": Layout(utkface.is_utkface, utkface.read_utkface, population="utkface"),
    "folders": Layout(folders.is_folders, folders.read_folders),
    "flat": Layout(lambda root, sample: True, folders.read_flat),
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
    sample = images[:: len(images) // 2000 + 1]
    layout = layout or next(name for name, known in LAYOUTS.items() if known.fits(root, sample))
    chosen = LAYOUTS[layout]
    images = chosen.photos(images)
    if not images:
        raise PeriroiError(f"{path} holds no photos. periroi looks for files such as .jpg, .png, .tif and .bmp.")
    return Source(root, layout, chosen.population or root.name, images, chosen.open(root, images))
