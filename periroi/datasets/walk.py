"""Lists the files below a folder, and finds the metadata near it."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from periroi.data.folder import enclosing_dataset, is_dataset
from periroi.errors import PeriroiError
from periroi.io.formats import is_image_suffix

MAX_IMAGES = 10_000_000
_SYSTEM_NAMES = {
    *("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"),
    *("Thumbs.db", "desktop.ini"),
}


@dataclass
class Listing:
    """What lies below a folder, by paths from it with "/".

    Attributes:
        images: In an order that is the same on any machine.
        other_files: How many files there are of each other ending, such as ".mp4".
        without_images: The folders that hold files, but no image at any depth. None of them lies in another.
        dead_links: Links that lead nowhere, as to a disk that is not mounted.
    """

    images: list[str] = field(default_factory=list)
    other_files: Counter[str] = field(default_factory=Counter)
    without_images: list[str] = field(default_factory=list)
    dead_links: list[str] = field(default_factory=list)


def list_files(root: Path) -> Listing:
    """Hidden files and periroi's own data sets are passed over. Links are followed, except in a circle."""
    listing = Listing()
    _walk(root, "", {root.resolve()}, listing)
    listing.images.sort()
    listing.without_images.sort()
    return listing


def find_near(root: Path, places: Sequence[str], pattern: str) -> list[Path]:
    """Return the nearest files that match in one of `places`: in the root, just below it, or up to four above."""
    bases = [(root, ""), (root, "*/"), *((parent, "") for parent in root.parents[:4])]
    searches = (sorted(base.glob(f"{below}{place}/{pattern}")) for base, below in bases for place in places)
    return [file for file in next(filter(None, searches), []) if not file.name.startswith(".")]


def _walk(folder: Path, prefix: str, above: set[Path], listing: Listing) -> int:
    """Add what a folder holds to the listing, and return the number of its files."""
    files = 0
    images_before = len(listing.images)
    folders_before = len(listing.without_images)
    with os.scandir(folder) as entries:
        for entry in filter(_is_users, entries):
            if not os.path.isdir(entry):
                _add_file(entry, prefix, listing)
                files += 1
                continue
            real = Path(entry).resolve()
            if real not in above and not is_dataset(real):
                files += _walk(real, f"{prefix}{entry.name}/", above | {real}, listing)
    if prefix and files and len(listing.images) == images_before:
        listing.without_images[folders_before:] = [prefix.removesuffix("/")]
    return files


def _is_users(entry: os.DirEntry[str]) -> bool:
    if entry.name.startswith(".") or entry.name in _SYSTEM_NAMES:
        return False
    return not (entry.is_symlink() and enclosing_dataset(Path(os.path.realpath(entry))))


def _add_file(entry: os.DirEntry[str], prefix: str, listing: Listing) -> None:
    suffix = os.path.splitext(entry.name)[1].lower()
    if is_image_suffix(suffix):
        listing.images.append(prefix + entry.name)
    elif entry.is_symlink() and not os.path.exists(entry):
        listing.dead_links.append(prefix + entry.name)
    else:
        listing.other_files[suffix or "no ending"] += 1
    if len(listing.images) > MAX_IMAGES:
        raise PeriroiError(
            f"The source holds more than the limit of {MAX_IMAGES:,} images. Crop its folders one by one."
        )
