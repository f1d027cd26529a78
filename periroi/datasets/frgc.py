"""FRGC 2.0: photos named 04207d82.JPG, with optional metadata in or beside their root."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

from periroi.data.values import clean_label
from periroi.datasets.record import Reader, Record, mostly
from periroi.datasets.walk import find_near
from periroi.errors import PeriroiError
from periroi.locate.hints import Hints

_NAME = re.compile(r"(?:^|/)(\d{5})d\d+\.\w+$", re.IGNORECASE)
_NOT_PHOTOS = re.compile(r"(?:^|/)(?:(?:Fall|Spring)\d{4}range|BEE_DIST)/", re.IGNORECASE)
_SEASON = re.compile(r".*/((?:Fall|Spring)\d{4})/(?:(\d{4}-\d{3})/)?", re.IGNORECASE)
_BEE = ("BEE_DIST/FRGC2.0", "BEE_DIST/linux/FRGC/FRGC2.0", "linux/FRGC/BEE_DIST/FRGC2.0")


def is_frgc(root: Path, sample: Sequence[str]) -> bool:
    return mostly(_NAME, frgc_photos(sample))


def frgc_photos(images: Sequence[str]) -> list[str]:
    """Leave out the 3D scans' textures and the documentation's pictures."""
    return [image for image in images if not _NOT_PHOTOS.search(image)]


def read_frgc(root: Path, images: Sequence[str]) -> Reader:
    """Read subjects from the file names, and all else from whatever metadata is there."""
    recordings = _recordings(root)
    people = _people(root)

    def read(source: str) -> Record:
        name = _NAME.search(source)
        if not name:
            return Record(source)
        place = _SEASON.match(f"{root.as_posix()}/{source}")
        season, day = place.groups("") if place else ("", "")
        date, hints = recordings.get(_stem(source), ("", Hints()))
        labels = {"subject": name[1], "session": date or day, **people.get(name[1], {}), "season": season, "day": day}
        return Record(source, labels, hints)

    return read


def _recordings(root: Path) -> dict[str, tuple[str, Hints]]:
    """Map each photo's stem to its capture date and annotated eye centres."""
    by_id = {
        recording.get("recording_id"): (_capture_date(recording), Hints(centres=_centres(recording)))
        for file in find_near(root, _BEE, "metadata/FRGC_2.0_Metadata.xml")
        for recording in _elements(file, "recording")
    }
    return {
        _stem(presentation.get("file-name", "")): by_id[presentation.get("name")]
        for file in find_near(root, _BEE, "signature_sets/experiments/*.xml")
        for presentation in _elements(file, "presentation")
        if presentation.get("name") in by_id
    }


def _people(root: Path) -> dict[str, dict[str, str]]:
    """Read gender and race from the subject rows of the database dump."""
    people: dict[str, dict[str, str]] = {}
    places = ("bbaselite_FRGC_2.0", "BEE_DIST/bbaselite_FRGC_2.0", "linux/FRGC/bbaselite_FRGC_2.0")
    for file in find_near(root, places, "bbaselite_data_frgc2.0.sql"):
        with file.open(encoding="latin-1") as lines:
            for line in lines:
                row = [cell.strip() for cell in line.split("\t")]
                if re.fullmatch(r"nd1S\d{5}", row[0]) and len(row) > 6 and row[6].upper() in ("M", "F", r"\N"):
                    labels = {"gender": clean_label("gender", row[6]), "ethnicity": clean_label("ethnicity", row[2])}
                    if people.setdefault(row[0][4:], labels) != labels:
                        raise PeriroiError(f"{file} gives {row[0]} two different genders or races. Remove one row.")
    return people


def _elements(file: Path, tag: str) -> Iterator[ElementTree.Element]:
    try:
        with file.open("rb") as stream:
            for _, element in ElementTree.iterparse(stream):
                if _tag(element) == tag:
                    yield element
                    element.clear()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise PeriroiError(
            f"{file} is not valid XML ({error}). Restore it, or move it away to crop without it."
        ) from None


def _capture_date(recording: ElementTree.Element) -> str:
    return next((date.strip() for key, date in recording.items() if re.fullmatch("(?i)capture.?date", key)), "")


def _centres(recording: ElementTree.Element) -> tuple[complex, complex] | None:
    points = {_tag(child): child.attrib for child in recording}
    try:
        right, left = (complex(*(float(points[f"{side}eyecenter"][k]) for k in "xy")) for side in ("right", "left"))
    except KeyError, ValueError:
        return None
    return right, left


def _tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2].lower()


def _stem(path: str) -> str:
    return PureWindowsPath(path).stem.lower()
