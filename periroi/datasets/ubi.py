"""UBIPr and UBIRIS.v2: C<class>_S<session>_I<n>, where a class is one eye of one person."""

import dataclasses
import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from periroi.data.values import clean_label
from periroi.datasets.record import Reader, Record, mostly
from periroi.datasets.ubi_frames import Frame, frame_of, misfiled_frames
from periroi.errors import PeriroiError
from periroi.geometry import Side
from periroi.locate.hints import Annotation, Hints

_NAME = re.compile(r"(?:^|/)C(\d{1,9})_S(\d{1,9})_I(\d{1,9})\.\w+$", re.IGNORECASE)
_MASK = re.compile(r"(?:^|/)Operator[A-Z]_[^/]*$", re.IGNORECASE)
_SIDES: dict[str, Side] = {"l": "right", "r": "left"}  # UBIPr's fields name the image's side, not the subject's.
_COVARIATES = {
    "poseangle": "pose",
    "gazeangle": "gaze",
    "pigm": "pigmentation",
    "eyeclosure": "eye_closure",
    "hairocclusion": "hair_occlusion",
    "glass": "glasses",
}
_MAX_ANNOTATION = 2**16


def is_ubiris(root: Path, sample: Sequence[str]) -> bool:
    return mostly(_NAME, ubiris_photos(sample))


def is_ubipr(root: Path, sample: Sequence[str]) -> bool:
    """The two sets share their file names. Only UBIPr has annotations, or else its folder's name."""
    return is_ubiris(root, sample) and any(
        "ubiperiocular" in f"{root.name}/{image}".lower() or _annotation_file(root / image) for image in sample
    )


def ubiris_photos(images: Sequence[str]) -> list[str]:
    return [image for image in images if not _MASK.search(image)]


def ubipr_photos(images: Sequence[str]) -> list[str]:
    """One release has a .png mask of the same name for each photo."""
    photos = {Path(image).stem for image in images if not image.lower().endswith(".png")}
    return [image for image in images if not (image.lower().endswith(".png") and Path(image).stem in photos)]


def read_ubiris(root: Path, images: Sequence[str]) -> Reader:
    """Read person, side and session from the file's name."""
    return _from_name


def read_ubipr(root: Path, images: Sequence[str]) -> Reader:
    """Add each photo's annotation. A person's gender also goes to those of their photos that lack one."""
    named = [_from_name(image) for image in images]
    # One release shows both eyes in each image, under odd classes only.
    both_eyes = len({record.subject for record in named}) > 1 and all(r.hints.side != "left" for r in named)
    records = {}
    frames = {}
    for record in named:
        fields = _read_fields(root / record.source)
        records[record.source] = _annotated(record, fields, both_eyes)
        if record.subject and (frame := frame_of(fields)):
            frames[record.source] = frame
    _apply_frames(records, frames)
    _share_genders([record for record in records.values() if not record.misfiled])
    return records.__getitem__


def _apply_frames(records: dict[str, Record], frames: Mapping[str, Frame]) -> None:
    """Mark the misfiled files, and give the files of one frame the name of the first."""
    by_person = defaultdict(set)
    for image, frame in frames.items():
        by_person[records[image].subject].add(frame)
    misfiled = misfiled_frames(by_person)
    photos: dict[tuple[str, Frame], str] = {}
    for image, frame in frames.items():
        record = records[image]
        record.labels["photo"] = photos.setdefault((record.subject, frame), record.labels["photo"])
        records[image] = dataclasses.replace(record, misfiled=misfiled.get((record.subject, frame), ""))


def _share_genders(records: Sequence[Record]) -> None:
    witnesses: dict[str, Record] = {}
    for record in records:
        gender = record.labels["gender"]
        if record.subject and gender:
            first = witnesses.setdefault(record.subject, record)
            if first.labels["gender"] != gender:
                raise PeriroiError(
                    f"Conflicting labels: person {record.subject} is {first.labels['gender']} in the annotation of "
                    f"{first.source} and {gender} in that of {record.source}. Correct the wrong .txt files in a copy."
                )
    for record in records:
        if record.subject in witnesses:
            record.labels["gender"] = witnesses[record.subject].labels["gender"]


def _from_name(image: str) -> Record:
    if not (name := _NAME.search(image)):
        return Record(image)
    eye_class, session, shot = map(int, name.groups())
    person = (eye_class + 1) // 2
    labels = {"subject": str(person), "session": str(session), "photo": f"P{person}_S{session}_I{shot}"}
    return Record(image, labels, Hints(side="right" if eye_class % 2 else "left"))


def _annotated(record: Record, fields: dict[str, str], both_eyes: bool) -> Record:
    labels = record.labels | {"gender": clean_label("gender", fields.get("gender", ""))}
    labels["distance"] = fields.get("camdist", "")
    prefixes = [prefix for prefix in _SIDES if any(prefix + name in fields for name in (*_COVARIATES, "corneroutptx"))]
    per_eye = {_SIDES[p]: {column: fields.get(p + name, "") for name, column in _COVARIATES.items()} for p in prefixes}
    eyes = tuple(filter(None, (_eye(fields, prefix) for prefix in prefixes)))
    side = None if both_eyes or len(prefixes) == 2 else record.hints.side
    hints = Hints(annotations=eyes if len(eyes) == len(prefixes) else (), side=side)
    if len(per_eye) == 2:
        return Record(record.source, labels | dict.fromkeys(_COVARIATES.values(), ""), hints, per_eye)
    return Record(record.source, labels | next(iter(per_eye.values()), {}), hints)


def _annotation_file(image: Path) -> Path | None:
    return next(filter(Path.is_file, map(image.with_suffix, (".txt", ".TXT"))), None)


def _read_fields(image: Path) -> dict[str, str]:
    """Return an annotation's values by lower-case name, or nothing where it is missing or broken."""
    if not (path := _annotation_file(image)):
        return {}
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = [line.strip() for line in file.read(_MAX_ANNOTATION).split("\n") if line.strip()]
    start = next((number for number, line in enumerate(lines) if "cornerout" in line.lower()), None)
    if start is None:
        return {}
    names = [name.strip().lower() for name in lines[start].split(";") if name.strip()]
    names = [name for name in names for _ in range(3 if name == "size" else 1)]
    values = [line.rstrip(";").strip() for line in lines[start + 1 :]]
    # With a line lost or added, values would land under the wrong names.
    return dict(zip(names, values, strict=True)) if len(names) == len(values) else {}


def _eye(fields: dict[str, str], prefix: str) -> Annotation | None:
    outer, inner, iris = (_point(fields, prefix + name) for name in ("cornerout", "cornerin", "iriscenter"))
    if outer is None or inner is None or outer == inner:
        return None
    plausible = iris is not None and abs(iris - (outer + inner) / 2) < abs(outer - inner)
    return Annotation(_SIDES[prefix], outer, inner, iris if plausible else None)


def _point(fields: dict[str, str], name: str) -> complex | None:
    """X is the row and Y the column."""
    try:
        row, column = (float(fields[f"{name}pt{axis}"].replace(",", ".")) for axis in "xy")
    except KeyError, ValueError:
        return None
    return complex(column, row) if math.hypot(row, column) < 1e6 else None
