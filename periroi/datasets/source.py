"""Finds the photos of a source, and the reader for the way in which they are laid out."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from periroi.data.folder import enclosing_dataset
from periroi.datasets import folders
from periroi.datasets.layouts import LAYOUTS, Layout
from periroi.datasets.masks import without_masks
from periroi.datasets.patterns import Pattern
from periroi.datasets.record import Labels, Reader, Record
from periroi.datasets.walk import Listing, list_files
from periroi.errors import PeriroiError
from periroi.geometry import Side
from periroi.wording import count, quote, some

Rows = Callable[[], Iterable[Mapping[str, str]]]


class Source(NamedTuple):
    """The photos of a folder or a single file, as paths from `root`, and the reader that describes them.

    `passed_over` counts every other file by its kind, and `without_images` names the folders that hold only such.
    """

    root: Path
    layout: str
    population: str
    images: list[str]
    read: Reader
    passed_over: dict[str, int]
    without_images: list[str]

    @property
    def defaults(self) -> Layout:
        return LAYOUTS[self.layout]

    def cells(self, record: Record, side: Side) -> Labels:
        """Return the manifest's cells that are known of an eye before its photo is opened."""
        names = {"source": record.source, "photo": record.source, "population": self.population}
        return names | record.labels | record.eye_labels.get(side, {})


def open_source(path: Path, layout: str | None = None, pattern: str | None = None, earlier: Rows = tuple) -> Source:
    """List the photos at `path`, and choose their reader unless a `layout` or a `pattern` gives it.

    `earlier` yields the rows of the data set that was last cropped from there, if there is one.
    """
    root, listing = _list(path, earlier)
    sample = listing.images[:: len(listing.images) // 2000 + 1]
    candidates = [name for name, known in LAYOUTS.items() if not (pattern and known.population)]
    if layout and layout not in candidates:
        raise PeriroiError(f"--layout {layout} and --pattern both say what the names mean. Pass only one.")
    name = layout or next(name for name in candidates if LAYOUTS[name].fits(root, sample))
    chosen = LAYOUTS[name]

    images = chosen.photos(listing.images) if chosen.population else without_masks(root, listing.images)
    passed_over = {"masks or other images that are no photos": len(listing.images) - len(images)}
    if not images:
        found = some([f"{number:,} {ending}" for ending, number in listing.other_files.most_common()]) or "nothing"
        raise PeriroiError(f"{path} holds no photos, but {found}. Unpack archives, and save videos' frames as images.")

    if pattern:
        compiled = Pattern(pattern)
        fitting = compiled.fitting(images)
        passed_over["images that do not fit the pattern"] = len(images) - len(fitting)
        images = fitting
        read: Reader = compiled.read
    elif name == "folders" and not layout:
        read = _read_clear_tree(path, images, earlier)
    else:
        read = chosen.open(root, images)

    passed_over |= {"links that lead nowhere": len(listing.dead_links), **dict(listing.other_files.most_common())}
    passed_over = {kind: number for kind, number in passed_over.items() if number}
    return Source(root, name, chosen.population or root.name, images, read, passed_over, listing.without_images)


def with_eyes_paired(source: Source) -> Source:
    """Give one `photo` to the two files whose names differ only in their side. It is for images of one eye."""
    sides = defaultdict(set)
    for record in map(source.read, source.images):
        if record.other_eye:
            sides[record.other_eye].add(record.hints.side)
    paired = {name for name, named in sides.items() if len(named) > 1}

    def read(image: str) -> Record:
        record = source.read(image)
        if record.other_eye not in paired:
            return record
        return dataclasses.replace(record, labels={"photo": record.other_eye} | record.labels)

    return source._replace(read=read) if paired else source


def _list(path: Path, earlier: Rows) -> tuple[Path, Listing]:
    """Photos that were behind a link that is now dead are listed still, since they are only out of reach."""
    if not path.exists():
        raise PeriroiError(f"{path} does not exist. Name a folder of photos, or one photo.")
    if dataset := enclosing_dataset(path.resolve()):
        raise PeriroiError(f"{path} is periroi's own output, in {dataset}. Name the original photos instead.")
    if not path.is_dir():
        return path.parent.resolve(), Listing([path.name])
    listing = list_files(path)
    if behind := tuple(f"{link}/" for link in listing.dead_links):
        unreachable = {row["source"] for row in earlier() if row["source"].startswith(behind)}
        listing.images = sorted([*listing.images, *unreachable])
    return path.resolve(), listing


def _read_clear_tree(path: Path, images: list[str], earlier: Rows) -> Reader:
    """Where a tree can be read in two ways, only the people of an earlier cropping can settle it."""
    readings = folders.readings_of(images)
    likely = readings
    if len(readings) > 1:
        known = {row["subject"] for row in earlier()}
        likely = [reading for reading in readings if reading.subjects & known and reading.labels is not None]
        likely.sort(key=lambda reading: len(reading.subjects ^ known))
    if likely:
        return folders.reader_of(likely[0].labels or {})
    ways = "".join(
        f"\n  --pattern {quote(reading.pattern)}  for {count(len(reading.subjects), 'person')}: "
        f"{some(sorted(reading.subjects), 3)}"
        for reading in readings
    )
    raise PeriroiError(f"The folders of {path} do not show which names are people's. Pass one of:{ways}")
