"""Matches the names in a user's table to photos and subjects."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from periroi.errors import PeriroiError

FILE_ALIASES = dict.fromkeys(
    ("file", "filename", "file_name", "image", "image_id", "image_name", "path", "photo"), "source"
)
_EXTENSION = re.compile(r"\.[a-z][a-z0-9]{1,3}$")
_ABSOLUTE = re.compile(r"/|[a-z]:/")


def match_files(names: Collection[str], root: Path, images: Sequence[str], table: Path) -> dict[str, str]:
    """Map each name that fits a photo to that photo.

    A name is the end of the photo's path, with either slash, in any letter case, and with any
    extension or none. The closest fit wins, and a tie is an error.
    """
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
    if not matches:
        example = f" such as {min(names)!r}" if names else ""
        raise PeriroiError(f"None of the files in {table}{example} is among the photos, such as {images[0]!r}.")
    return matches


def match_subjects(names: Iterable[str], subjects: Collection[str], table: Path | str) -> dict[str, str]:
    """Map each name that is a subject's, in any letter case, to that subject."""
    folded = defaultdict(list)
    for subject in sorted(subjects):
        folded[_fold(subject)].append(subject)
    matches = {}
    strangers = []
    for name in names:
        if fits := [name] if name in subjects else folded.get(_fold(name)):
            matches[name] = _only(name, fits, table)
        else:
            strangers.append(name)
    unpadded = {subject.lstrip("0"): subject for subject in sorted(set(subjects) - set(matches.values()))}
    for name in strangers:
        if twin := unpadded.get(name.lstrip("0")):
            raise PeriroiError(
                f"{table} has the subject {name!r} where the photos have {twin!r}. Subjects are text, and "
                "spreadsheets drop leading zeros: format the column as text and spell it as the photos do."
            )
    return matches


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
