"""Finds the annotation masks among a source's images, by opening a few of each series of like names."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from periroi.errors import Rejected
from periroi.io.images import ImageFile, read_file

_SAMPLE = 2000
_LEAST_SHARE = 0.03  # Of the images, for a word to mark a series.
_TRIED = 5  # Images of a series, all of which must be masks.
_MOST_COLOURS = 8
_WORD = re.compile(r"[^\W\d_]{2,}")
_NUMBER = re.compile(r"\d+")


def without_masks(root: Path, images: Sequence[str]) -> list[str]:
    """Leave out each image of flat colours that is named after a photo, as 01_iris.png or masks/01.png is."""
    sample = images[:: len(images) // _SAMPLE + 1]
    counts = Counter(word for image in sample for word in _words(image))
    marks = {word for word, count in counts.items() if _LEAST_SHARE * len(sample) <= count < len(sample)}

    series = defaultdict(list)
    for image in sample:
        series[_words(image) & marks].append(image)
    if len(series) < 2:
        return [*images]
    of_masks = {words for words, members in series.items() if _are_masks(root, members)}
    if not of_masks:
        return [*images]

    suspects = {image for image in images if _words(image) & marks in of_masks}
    photos = {_name(image) for image in images if image not in suspects}
    return [image for image in images if image not in suspects or photos.isdisjoint(_photos_of(image))]


def _words(image: str) -> frozenset[str]:
    """The words of its folders and its name, and its ending."""
    return frozenset(_WORD.findall(image.lower()))


def _name(image: str) -> str:
    """The numbers in a file's name or, where it has none, the name itself."""
    stem = image.rpartition("/")[2].rpartition(".")[0].lower()
    return " ".join(_NUMBER.findall(stem)) or stem


def _photos_of(mask: str) -> list[str]:
    """Return the `_name`s that a mask's photo may have: its own, or that less a first or a last part."""
    name = _name(mask)
    return [name, re.sub(r"[\W_][^\W_]*$", "", name), re.sub(r"^[^\W_]*[\W_]", "", name)]


def _are_masks(root: Path, images: Sequence[str]) -> bool:
    """A mask may be empty, but not all of a series' are."""
    colours = []
    for image in images[:: len(images) // _TRIED + 1]:
        colours.append(_flat_colours(root / image))
        if not colours[-1]:
            return False
    return max(colours) > 1


def _flat_colours(path: Path) -> int:
    """Return the number of colours of an image that is made of a few flat ones, and 0 for any other."""
    try:
        _, pixels = ImageFile(read_file(path)).decode(level=1 if path.stat().st_size > 2**18 else 0)
    except Rejected, OSError:
        return 0
    step = max(pixels.shape[:2]) // 200 + 1
    codes = pixels[::step, ::step].astype(np.int32) @ np.array([2**16, 2**8, 1])
    _, counts = np.unique(codes, return_counts=True)
    commonest = np.sort(counts)[::-1][:_MOST_COLOURS]
    is_flat = (codes[:, 1:] == codes[:, :-1]).mean() > 0.8 if codes.shape[1] > 1 else False
    # JPEG's ripples along the edges take a few percent.
    return len(commonest) if is_flat and commonest.sum() > 0.9 * codes.size else 0
