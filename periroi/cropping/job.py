"""The work on one photo, as a worker does it: read, locate, cut, save."""

import os
import posixpath
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from periroi.cropping.eyes import Found, locate
from periroi.cropping.settings import CropSettings
from periroi.data.columns import LANDMARKS, eye_of
from periroi.data.folder import CROPS
from periroi.errors import Rejected
from periroi.io.files import digest, replacing
from periroi.io.images import Pixels, encode_png, read_file
from periroi.io.photos import Photo
from periroi.locate.hints import Hints
from periroi.locate.nets import load_nets

# A crop's name changes with its photo and settings, so the old manifest holds until the new one is whole.
CROP_NAME = re.compile(r".*-[0-9a-f]{10}-(face\d+-)?(right|left)\.png", re.DOTALL)


class PhotoResult(NamedTuple):
    """What became of a photo: its crops' manifest cells and file sizes, and each (side, reason, detail)."""

    source_hash: str
    rows: list[dict[str, Any]]
    sizes: list[int]
    rejections: list[tuple[str, str, str]]


class Job(NamedTuple):
    """A photo to crop. `signature` hashes its hints and the settings; `stamp` is its file's size and times.

    `earlier` is a result under the same signature, which stands if the file's bytes turn out unchanged.
    If it `lacks_crops`, they are cut again from its landmarks.
    """

    source: str
    hints: Hints
    signature: str
    stamp: str
    earlier: PhotoResult | None = None
    lacks_crops: bool = False


class Cropper(NamedTuple):
    """Crops photos from `root` into the data set at `folder`."""

    root: Path
    folder: Path
    settings: CropSettings
    device: str

    def run_all(self, jobs: Sequence[Job]) -> list[PhotoResult]:
        if self.device == "cpu":
            return [*map(self.run, jobs)]
        # Photos advance together, so that the GPU gets their patches in shared batches.
        load_nets(self.device)
        with ThreadPoolExecutor(len(jobs)) as threads:
            return [*threads.map(self.run, jobs)]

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
                return self._recut(Photo.from_bytes(data), job.earlier) if job.lacks_crops else job.earlier
            return self._crop(Photo.from_bytes(data), job, source_hash)
        except Rejected as rejection:
            return PhotoResult(source_hash, [], [], [("", rejection.reason, rejection.detail)])

    def _crop(self, photo: Photo, job: Job, source_hash: str) -> PhotoResult:
        if not (self.settings.detect or job.hints.annotations):
            raise Rejected("no_landmarks", "the landmarks file has no eyes for this photo")
        eyes, faces = locate(photo, job.hints, self.settings, load_nets(self.device))
        if not eyes:
            raise self._no_face(photo)
        result = PhotoResult(source_hash, [], [], [])
        for found in eyes:
            if found.fault:
                whose = f"bystander {found.face}: " if found.face else ""
                result.rejections.append((found.eye.side, found.fault.reason, whose + found.fault.detail))
                continue
            window = self.settings.roi.window(found.eye)
            pixels = photo.cut(window)
            path = _crop_path(job, source_hash, found)
            result.sizes.append(self._save(path, pixels))
            quality = {"faces": faces, "coverage": round(photo.coverage(window), 3), "sharpness": _sharpness(pixels)}
            result.rows.append({"path": path, **_cells(found), **quality})
        return result

    def _recut(self, photo: Photo, earlier: PhotoResult) -> PhotoResult:
        sizes = []
        for row in earlier.rows:
            eye = eye_of(row)
            assert eye
            sizes.append(self._save(row["path"], photo.cut(self.settings.roi.window(eye))))
        return earlier._replace(sizes=sizes)

    def _no_face(self, photo: Photo) -> Rejected:
        least = self.settings.min_face
        if min(photo.width, photo.height) < least:
            return Rejected("too_small", f"{photo.width}x{photo.height} pixels cannot hold a face of {least}")
        return Rejected(
            "no_face", f"no face of {least} pixels or more, any way up; a close-up of one eye needs --input eyes"
        )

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


def _crop_path(job: Job, source_hash: str, found: Found) -> str:
    stem, _ = posixpath.splitext(job.source.replace("\\", "_"))
    token = crop_token(job, source_hash)
    folder, slash, name = stem.rpartition("/")
    face = f"face{found.face}-" if found.face else ""
    return f"{CROPS}/{folder}{slash}{name[:50]}-{token}-{face}{found.eye.side}.png"


def _cells(found: Found) -> dict[str, Any]:
    eye = found.eye
    return {
        **dict(zip(LANDMARKS, (*eye.outer, *eye.inner, *eye.iris, eye.iris_radius), strict=True)),
        "side": eye.side,
        "roll": eye.roll,
        "landmarks": found.landmarks,
        "mended": found.mended,
        "confidence": eye.confidence,
        "face": found.face,
        "eye_width": round(eye.width, 2),
    }


def _sharpness(pixels: Pixels) -> float:
    """Return the variance of the grey crop's Laplacian."""
    laplacian = cv2.Laplacian(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.CV_16S)
    return round(float(cv2.meanStdDev(laplacian)[1].item()) ** 2, 2)
