"""The ways of laying photos out on disk that periroi can read."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from periroi.datasets import celeba, folders, frgc, lfw, ubi, utkface, vggface2
from periroi.datasets.record import Reader


class Layout(NamedTuple):
    """A way to lay photos out on disk.

    `fits` recognises it from a sample of the images, `photos` leaves out images that are not photos,
    and `open` returns its reader. A named data set has a `population`, and knows its `input`; its region
    is `extent_scale` times the default.
    """

    fits: Callable[[Path, Sequence[str]], bool]
    open: Callable[[Path, Sequence[str]], Reader]
    photos: Callable[[Sequence[str]], list[str]] = list
    population: str = ""
    input: str = "faces"
    extent_scale: float = 1.0


# The first layout that fits is chosen.
LAYOUTS = {
    "frgc": Layout(frgc.is_frgc, frgc.read_frgc, frgc.frgc_photos, "frgc"),
    "ubipr": Layout(ubi.is_ubipr, ubi.read_ubipr, ubi.ubipr_photos, "ubi", "eyes"),
    "ubiris": Layout(ubi.is_ubiris, ubi.read_ubiris, ubi.ubiris_photos, "ubi", "eyes", extent_scale=0.5),
    "lfw": Layout(lfw.is_lfw, lfw.read_lfw, population="lfw"),
    "celeba": Layout(celeba.is_celeba, celeba.read_celeba, population="celeba"),
    "vggface2": Layout(vggface2.is_vggface2, vggface2.read_vggface2, population="vggface2"),
    "utkface": Layout(utkface.is_utkface, utkface.read_utkface, population="utkface"),
    "folders": Layout(folders.is_folders, folders.read_folders, input="auto"),
    "flat": Layout(lambda root, sample: True, folders.read_flat, input="auto"),
}
