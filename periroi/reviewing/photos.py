"""One photo as the page shows it: its eyes where the corrections put them, and its pictures."""

import functools
from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any

import simplejpeg

from periroi.cropping.corrections.applied import Applied
from periroi.cropping.corrections.eyes import Misplaced, moves_of, place_eyes
from periroi.cropping.corrections.overlay import CHANGED, first_hash, hash_now, open_photo
from periroi.cropping.corrections.table import Correction, is_label
from periroi.cropping.corrections.uncorrected import detected_eyes
from periroi.errors import PeriroiError, Rejected
from periroi.geometry import SIDES, Eye, Side, Window
from periroi.io.images import Pixels, encode_png, read_file
from periroi.io.photos import Photo
from periroi.reviewing.detections import Detections
from periroi.reviewing.state import DROPPED, Owner, State, Unknown

_LONGEST_SIDE = 4096  # Of a photo on the page.


class ShownPhoto:
    """Only a photo that the data set's tables name can be shown. Threads must take turns with its pixels."""

    def __init__(self, state: State, source: str) -> None:
        self.source = source
        self.rows = state.photo_rows(source)
        self.subject = self.rows[0]["subject"]
        self.corrections = state.of(Owner(source))
        self._detections = state.detections
        self._cropped = [row for row in self.rows if row["path"]]
        self._detected = detected_eyes(self._cropped)
        for path in source, *(row["path"] for row in self._cropped):
            _refuse_outside(path)

    @functools.cached_property
    def source_hash(self) -> str:
        return hash_now(self._detections.cropper, self.source, self._cropped)

    @functools.cached_property
    def outdated(self) -> list[Correction]:
        """Those of its corrections that were written for other bytes."""
        if not (self.corrections and self.source_hash):
            return []
        applied = Applied.of(self._detections.folder)
        return [row for row in self.corrections if first_hash(row, applied) not in ("", self.source_hash)]

    def pixels(self) -> Photo:
        """Raises `Rejected` where the file cannot be shown."""
        return _opened(self._detections, self.source, self.source_hash)

    def moved_eyes(self, trying: Mapping[Side, dict[str, float]] | None = None) -> dict[Side, Eye]:
        """Return the eyes that are cut anew, with the corners that the user is `trying` too."""
        moves = moves_of((row for row in self.corrections if row not in self.outdated), self._detected)
        for side, corners in (trying or {}).items():
            moves[side] = moves.get(side, {}) | corners
        if not moves:
            return {}
        dropped = [row.side for row in self.corrections if row.drop]
        return {eye.side: eye for eye in place_eyes(self.pixels(), self._detected, moves, dropped)}

    def whole_picture(self) -> bytes:
        """Return the upright photo as a JPEG file."""
        photo = self.pixels()
        step = max(1, max(photo.width, photo.height) / _LONGEST_SIDE)
        window = Window(photo.centre, step, max(1, round(photo.width / step)), max(1, round(photo.height / step)))
        return bytes(simplejpeg.encode_jpeg(photo.patch(window), 92))

    def eye_picture(self, side: Side, trying: dict[str, float] | None = None) -> bytes:
        """Return an eye's crop as a PNG file: the very pixels that the data set has, or will have."""
        return encode_png(self._crop(side, trying))

    def describe(self) -> dict[str, Any]:
        """Return what the page needs to know, as JSON."""
        faults = [CHANGED] if self.outdated else []
        size = None
        moved: dict[Side, Eye] = {}
        try:
            size = self.pixels().width, self.pixels().height
            moved = self.moved_eyes()
        except Misplaced as fault:
            faults.append(f"its correction does not fit: {fault}")
        except Rejected as fault:
            faults.append(f"the photo cannot be shown: {fault}")
        is_dropped = any(row.drop and not row.side for row in self.corrections)
        return {
            "source": self.source,
            "subject": self.subject,
            "size": size,
            "faults": faults,
            "labels": {name: cell for name, cell in self.rows[0].items() if cell and _is_shown(name)},
            "eyes": {side: self._describe_eye(side, moved) for side in SIDES},
            "dropped": is_dropped,
            "corrected": bool(self.corrections),
        }

    def _describe_eye(self, side: Side, moved: Mapping[Side, Eye]) -> dict[str, Any]:
        eye = moved.get(side) or self._detected.get(side)
        row = next((row for row in self._cropped if row["side"] == side), None)
        is_dropped = any(correction.drop and correction.side in ("", side) for correction in self.corrections)
        return {
            "corners": eye and (eye.outer, eye.inner),
            "has_crop": bool(eye or row),
            "moved": side in moved and any(given.landmarks and given.side == side for given in self.corrections),
            "dropped": is_dropped or bool(row and row[DROPPED]),
        }

    def _crop(self, side: Side, trying: dict[str, float] | None) -> Pixels:
        try:
            eye = self.moved_eyes({side: trying} if trying else None).get(side)
        except PeriroiError:
            if trying:
                raise
            eye = None  # A correction that does not fit leaves the crop as it was.
        if eye:
            return self.pixels().cut(self._detections.cropper.window(self.pixels(), eye))
        for row in self._cropped:
            if row["side"] == side:
                crop = Photo.from_bytes(read_file(self._detections.folder / row["path"]))
                return crop.patch(Window(crop.centre, 1, crop.width, crop.height))
        raise Unknown(f"{self.source} has no {side} eye.")


@functools.lru_cache(2)
def _opened(detections: Detections, source: str, source_hash: str) -> Photo:
    photo = open_photo(detections.cropper, source, source_hash)
    photo.decode_for(max(photo.width, photo.height) / _LONGEST_SIDE)
    return photo


def _is_shown(column: str) -> bool:
    return is_label(column) and column != "subject" and not column.startswith("#")


def _refuse_outside(path: str) -> None:
    """A data set may have come from somebody else, and name any file. Windows knows both kinds of slash."""
    parsed = PureWindowsPath(path)
    if parsed.anchor or ".." in parsed.parts:
        raise Unknown(f"{path!r} lies outside the data set.")
