"""Matches the names in a user's table to photos and subjects."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from periroi.data.values import without_zeros
from periroi.errors import PeriroiError

FILE_ALIASES = dict.fromkeys(
    ("file", "filename", "file_name", "image", "image_id", "image_name", "path", "photo"), "source"
)
_EXTENSION = re.compile(r"\.[a-z][a-z0-9]{1,3}$")
_ABSOLUTE = re.compile(r"/|[a-z]:/")


def match_files(names: Collection[str], root: Path, images: Sequence[str], table: Path) -> dict[str, str]:
    """Map each name that fits a photo to that photo.

    A name is the end of the photo's path, with either slash, in any letter case, and with any
    extension or none. The closest fit wins, and a tie is an error. So is a table that fits nothing.
    """
    matches = fitting_files(names, root, images, table)
    if not matches:
        example = f" such as {min(names)!r}" if names else ""
        raise PeriroiError(f"None of the files in {table}{example} is among the photos, such as {images[0]!r}.")
    return matches


def fitting_files(names: Collection[str], root: Path, images: Sequence[str], table: Path) -> dict[str, str]:
    """Do as `match_files` does, for names that may be no files at all."""
    exact = set(images).intersection(names)
    paths = {name: _fold(name).replace("\\", "/").removeprefix("./") for name in names if name not in exact}
    matches = {name: name for name in exact} | _match_ends(paths, root, images, table)
    # A table made on another machine starts all its paths with folders that are not here.
    absolute = all(_ABSOLUTE.match(path) for path in paths.values())
    while not matches and _share_a_folder(paths.values()):
        paths = {name: path.partition("/")[2] for name, path in paths.items()}
        if absolute or all("/" in path for path in paths.values()):
            ends = _match_ends(paths, root, images, table)
            matches = {name: image for name, image in ends.items() if paths[name].count("/") >= image.count("/")}

    # A spreadsheet turns the name 007, without its extension, into 7.
    if numbers := [name for name in names if name not in matches and without_zeros(name).isdigit()]:
        unclaimed = set(images) - set(matches.values())
        matches |= _match_by(lambda name: without_zeros(_stem(name)), numbers, unclaimed, table)
    return matches


def looks_like_a_file(name: str) -> bool:
    return bool(re.search(r"\.(jpe?g|png|tiff?|bmp|p[pg]m|webp|hei[cf])$", name, re.IGNORECASE))


def match_subjects(names: Iterable[str], subjects: Collection[str], table: Path | str) -> dict[str, str]:
    """Map each name that is a subject's to that subject, in any letter case and with any leading zeros.

    The closest fit wins, and a tie is an error. 7 is not taken for 007 where the table has both.
    """
    names = set(names)
    matches = {name: name for name in names if name in subjects}
    matches |= _match_by(_fold, names - set(matches), subjects, table)
    unclaimed = set(subjects) - set(matches.values())
    return matches | _match_by(without_zeros, names - set(matches), unclaimed, table)


def _match_by(
    key: Callable[[str], str], names: Iterable[str], partners: Iterable[str], table: Path | str
) -> dict[str, str]:
    """Map each name to the one partner that has the same key."""
    by_key = defaultdict(list)
    for partner in sorted(partners):
        by_key[key(partner)].append(partner)
    return {name: _only(name, by_key[key(name)], table) for name in sorted(names) if key(name) in by_key}


def _stem(path: str) -> str:
    return _EXTENSION.sub("", path.rpartition("/")[2].lower())


def _match_ends(paths: dict[str, str], root: Path, images: Sequence[str], table: Path) -> dict[str, str]:
    wanted = {form for path in paths.values() for form in (path, _EXTENSION.sub("", path))}
    whole = defaultdict(list)
    bare = defaultdict(list)
    for image in images if wanted else ():
        end = _fold(f"{root.as_posix()}/{image}")
        while end:
            if end in wanted:
                whole[end].append(image)
            if (stem := _EXTENSION.sub("", end)) in wanted:
                bare[stem].append(image)
            end = end.partition("/")[2]
    fits = {
        name: whole.get(path) or bare.get(path) or bare.get(_EXTENSION.sub("", path)) for name, path in paths.items()
    }
    return {name: _only(name, found, table) for name, found in fits.items() if found}


def _share_a_folder(paths: Collection[str]) -> bool:
    return all("/" in path for path in paths) and len({path.partition("/")[0] for path in paths}) == 1


def _only(name: str, fits: list[str], table: Path | str) -> str:
    if len(fits) > 1:
        raise PeriroiError(f"{name!r} in {table} fits both {fits[0]!r} and {fits[1]!r}. Spell it out as one of those.")
    return fits[0]


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
