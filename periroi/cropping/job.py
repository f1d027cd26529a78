"""The work on one photo, as a worker does it: read, locate, cut, save."""

import dataclasses
import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from periroi.compute.lockstep import map_in_lockstep
from periroi.cropping.eyes import Found, locate
from periroi.cropping.settings import CropSettings
from periroi.data.columns import FINGERPRINT, eye_of, landmark_cells
from periroi.data.fingerprints import fingerprint
from periroi.data.folder import CROPS, Survey
from periroi.errors import Rejected
from periroi.geometry import Eye, Side, Window, opposite
from periroi.io.files import digest, replacing
from periroi.io.images import Pixels, encode_png, read_file
from periroi.io.photos import Photo
from periroi.locate.hints import Hints
from periroi.locate.nets import load_nets
from periroi.roi import MAX_SIDE

# A crop's name changes with its photo and settings, so the old manifest holds until the new one is whole.
CROP_NAME = re.compile(r".*-[0-9a-f]{10}-(face\d+-)?(right|left)\.png", re.DOTALL)
OUT_OF_REACH = ("unreadable", "crashed")  # The reasons that say nothing of the photo itself.
_BELOW_THE_EYES = 1.25  # The rows that a face needs decoded, in distances between its eyes.

Row = dict[str, Any]


class PhotoResult(NamedTuple):
    """What became of a photo: its crops' manifest cells and file sizes, and each (side, reason, detail)."""

    source_hash: str
    rows: list[Row]
    sizes: list[int]
    rejections: list[tuple[str, str, str]]


class Job(NamedTuple):
    """A photo to crop.

    Attributes:
        source: Its path from the source's root.
        hints: What is known of its eyes.
        signature: A hash of the hints and the settings.
        stamp: Its file's size and times.
        misfiled: Why it does not show its subject, if it does not.
        earlier: A result under the same signature, which stands if the file's bytes turn out unchanged.
        lacks_crops: Whether that result's crops must be cut again, from its landmarks.
        lacks_fingerprint: Whether its rows are to get one.
    """

    source: str
    hints: Hints
    signature: str
    stamp: str
    misfiled: str = ""
    earlier: PhotoResult | None = None
    lacks_crops: bool = False
    lacks_fingerprint: bool = False


class _Located(NamedTuple):
    photo: Photo
    eyes: list[Found]
    faces: int
    is_whole: bool = True  # Whether all the rows of the photo are decoded.


class Cropper(NamedTuple):
    """Crops photos from `root` into the data set at `folder`."""

    root: Path
    folder: Path
    settings: CropSettings
    survey: Survey
    device: str

    def run_all(self, jobs: Sequence[Job]) -> list[PhotoResult]:
        if self.device == "cpu":
            return [*map(self.run, jobs)]
        # Photos advance together, so that the GPU gets their patches in shared batches.
        load_nets(self.device)
        return map_in_lockstep(self.run, jobs)

    def run(self, job: Job) -> PhotoResult:
        source_hash = ""
        try:
            if printable(job.source) != job.source:
                raise Rejected(
                    "bad_name", "the name is not text in this system's encoding; rename it or set PYTHONUTF8=1"
                )
            data = read_file(self.root / job.source)
            source_hash = digest(data)
            if job.earlier and job.earlier.source_hash == source_hash:
                return self._completed(data, job, job.earlier)
            if job.misfiled:
                raise Rejected("misfiled", job.misfiled)
            if not (self.settings.detect or job.hints.annotations):
                raise Rejected("no_landmarks", "the landmarks file has no eyes for this photo")
            return self._crop(self._locate(data, job.hints), job, source_hash)
        except Rejected as rejection:
            return PhotoResult(source_hash, [], [], [("", rejection.reason, rejection.detail)])

    def window(self, photo: Photo, eye: Eye | None) -> Window:
        """Return where an eye's crop lies. A ready-made crop is the whole image."""
        if eye is None or self._keeps_pixels:
            return Window(photo.centre, 1, photo.width, photo.height)
        return self.settings.roi.window(eye)

    def cut(self, photo: Photo, eye: Eye, path: str) -> tuple[Row, int]:
        """Save an eye's crop. Return the cells that are measured on it, and its file's size."""
        window = self.window(photo, eye)
        pixels = photo.cut(window)
        measures = {"coverage": round(photo.coverage(window), 3), "sharpness": _sharpness(pixels)}
        return measures, self._save(path, pixels)

    @property
    def _keeps_pixels(self) -> bool:
        return self.settings.input == "crops"

    def _locate(self, data: bytes, hints: Hints) -> _Located:
        hints = hints._replace(side=self._believed_side(hints.side))
        settings = dataclasses.replace(self.settings, input="eyes") if self._keeps_pixels else self.settings
        nets = load_nets(self.device)

        # Where the eyes' places are known, most photos need only their upper part decoded.
        if hints.centres and settings.faces == "subject":
            first, second = hints.centres
            rows = int(max(first.imag, second.imag, 0) + _BELOW_THE_EYES * abs(first - second)) + 32
            photo = Photo.from_bytes(data, self.survey.whites, rows)
            eyes, faces = locate(photo, hints, settings, nets)
            if len(eyes) == 2 and all(not found.fault and self._lowest_row(photo, found.eye) < rows for found in eyes):
                return _Located(photo, eyes, faces, is_whole=False)

        photo = Photo.from_bytes(data, self.survey.whites)
        if self._keeps_pixels and max(photo.width, photo.height) > MAX_SIDE:
            raise Rejected("too_large", f"a crop may have {MAX_SIDE} pixels a side; for a close-up, pass --input eyes")
        return _Located(photo, *locate(photo, hints, settings, nets))

    def _believed_side(self, named: Side | None) -> Side | None:
        if named is None or self.survey.named_sides == "ignored":
            return None
        return opposite(named) if self.survey.named_sides == "swapped" else named

    def _lowest_row(self, photo: Photo, eye: Eye) -> float:
        """Return how far down a crop reaches, with room for its low-pass filter."""
        window = self.window(photo, eye)
        return max(corner.imag for corner in window.corners()) + 8 * abs(window.step) + 8

    def _crop(self, located: _Located, job: Job, source_hash: str) -> PhotoResult:
        photo, eyes, faces, is_whole = located
        if not eyes:
            raise self._no_eye(photo)
        if self._keeps_pixels and len(eyes) > 1:
            raise Rejected("not_a_crop", "it shows both eyes, and --input crops is for crops of one")
        result = PhotoResult(source_hash, [], [], [])
        for found in eyes:
            named = self._believed_side(job.hints.side)
            if not found.fault:
                row = _cells(found, job.hints.side)
            elif self._keeps_pixels and named:  # The user says that it is an eye, and which.
                row = {"side": named, "confidence": found.eye.confidence, "face": 0}
            else:
                whose = f"bystander {found.face}: " if found.face else ""
                result.rejections.append((found.eye.side, found.fault.reason, whose + found.fault.detail))
                continue
            row["path"] = crop_path(job.source, crop_token(job, source_hash), row["side"], row["face"])
            measures, size = self.cut(photo, found.eye, row["path"])
            result.rows.append(row | {"faces": faces} | measures)
            result.sizes.append(size)
        # An eye that is rejected in one copy may pass in another, so all that were found place the view.
        seen: list[tuple[int, Eye | None]] = [(found.face, found.eye) for found in eyes]
        return result._replace(rows=_with_fingerprints(photo, result.rows, seen, is_whole))

    def _completed(self, data: bytes, job: Job, earlier: PhotoResult) -> PhotoResult:
        """Make what an earlier result lacks, from its own landmarks."""
        if not (job.lacks_crops or job.lacks_fingerprint):
            return earlier
        photo = Photo.from_bytes(data, self.survey.whites)
        if job.lacks_crops:
            sizes = [self._save(row["path"], photo.cut(self.window(photo, eye_of(row)))) for row in earlier.rows]
            earlier = earlier._replace(sizes=sizes)
        if job.lacks_fingerprint:
            eyes = [(row["face"], eye_of(row)) for row in earlier.rows]
            earlier = earlier._replace(rows=_with_fingerprints(photo, earlier.rows, eyes, is_whole=True))
        return earlier

    def _no_eye(self, photo: Photo) -> Rejected:
        least = self.settings.min_face
        if min(photo.width, photo.height) < least:
            return Rejected("too_small", f"{photo.width}x{photo.height} pixels cannot hold a face of {least}")
        if self.settings.input == "faces":
            return Rejected(
                "no_face", f"no face of {least} pixels or more, any way up; a close-up of one eye needs --input eyes"
            )
        return Rejected("no_face", f"no eye, and no face of {least} pixels or more")

    def _save(self, path: str, pixels: Pixels) -> int:
        target = self.folder / path
        os.makedirs(target.parent, exist_ok=True)
        with replacing(target) as partial:
            return partial.write_bytes(encode_png(pixels))


def crashed(job: Job) -> PhotoResult:
    """Without a hash, the photo is tried again in the next run."""
    return PhotoResult("", [], [], [("", "crashed", "it killed its worker twice: a decoder failed, or memory ran out")])


def printable(name: str) -> str:
    """Return a file's name with any bytes that are not Unicode written as escapes."""
    return name.encode(errors="backslashreplace").decode()


def crop_token(job: Job, source_hash: str) -> str:
    """Return the part of a crop's name that changes with its photo and settings."""
    return digest(f"{job.source}{source_hash}{job.signature}".encode())[:10]


def crop_path(source: str, token: str, side: str, face: int = 0) -> str:
    stem, _ = posixpath.splitext(source.replace("\\", "_"))
    folder, slash, name = stem.rpartition("/")
    whose = f"face{face}-" if face else ""
    return f"{CROPS}/{folder}{slash}{name[:50]}-{token}-{whose}{side}.png"


def eye_cells(eye: Eye) -> Row:
    """Return the manifest's cells that describe an eye."""
    return {
        **landmark_cells(eye),
        "side": eye.side,
        "roll": eye.roll,
        "confidence": eye.confidence,
        "corner_error": "" if eye.corner_error is None else eye.corner_error,
        "eye_width": round(eye.width, 2),
    }


def _cells(found: Found, named: Side | None) -> Row:
    eye = found.eye
    mended = found.mended
    if found.landmarks == "detected" and named and (found.pictured_side or not eye.roll):  # It is a lone eye.
        mended = "" if eye.side == named else "side"
    return eye_cells(eye) | {"landmarks": found.landmarks, "mended": mended, "face": found.face}


def _with_fingerprints(photo: Photo, rows: list[Row], eyes: list[tuple[int, Eye | None]], is_whole: bool) -> list[Row]:
    """Give the rows of each face one fingerprint. `eyes` holds each eye with its face's number."""
    by_face = {}
    for face in {row["face"] for row in rows}:
        own = [eye for number, eye in eyes if number == face and eye]
        by_face[face] = fingerprint(photo, own, with_frame=is_whole and face == 0)
    return [row | {FINGERPRINT: by_face[row["face"]]} for row in rows]


def _sharpness(pixels: Pixels) -> float:
    """Return the variance of the grey crop's Laplacian."""
    laplacian = cv2.Laplacian(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.CV_16S)
    return round(float(cv2.meanStdDev(laplacian)[1].item()) ** 2, 2)
