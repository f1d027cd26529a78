"""From photos to a data set: read, locate, cut, record."""

import functools
import os
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from periroi import datasets, store
from periroi.choices import LAYOUTS, MANIFESTS, MIN_CONFIDENCE, MIN_FACE, check_choice
from periroi.compute.parallel import FEW, check_workers, map_here, map_processes
from periroi.cropping.job import Cropper, Job, Outcome, crashed
from periroi.cropping.ledger import Ledger, open_ledger
from periroi.cropping.publish import publish
from periroi.cropping.settings import CropSettings
from periroi.datasets import Source, open_source
from periroi.errors import PeriroiError, reporting_io
from periroi.io.files import AnyPath, file_hash
from periroi.locate.nets import EYE_LOCATOR, prepare
from periroi.roi import Roi

Progress = Callable[[int, int], object]
Spread = Callable[[Cropper, Iterator[Job]], Generator[tuple[Job, Outcome]]]


@dataclass(frozen=True)
class CropSummary:
    """What `crop` did.

    Of the `photos` found, `cropped` gave at least one of the `eyes`, and `processed` were read in
    this run. `rejected` counts the rows of rejected.csv by reason. `unused_labels` and
    `unused_landmarks` are table rows that fit no photo; `unlabelled` are subjects or photos that no
    row of the labels fits.
    """

    name: str
    folder: Path
    manifest: Path
    layout: str
    photos: int
    processed: int
    cropped: int
    eyes: int
    subjects: int
    first_subjects: list[str]
    rejected: dict[str, int]
    unused_labels: list[str]
    unlabelled: list[str]
    unused_landmarks: list[str]
    seconds: float


def crop(
    source: AnyPath,
    *,
    name: str | None = None,
    manifests: AnyPath = MANIFESTS,
    layout: str | None = None,
    input: str | None = None,
    population: str | None = None,
    labels: AnyPath | None = None,
    landmarks: AnyPath | None = None,
    reference: str = "corners",
    extent: tuple[float, float] | None = None,
    size: tuple[int, int] | None = None,
    level: bool = True,
    faces: str = "subject",
    min_face: int = MIN_FACE,
    min_confidence: float = MIN_CONFIDENCE,
    device: str = "cpu",
    workers: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> CropSummary:
    """Crop the eyes of a folder of photos, or of one photo, into the data set `manifests`/`name`.

    The options are those of `periroi crop`; `Roi` explains `reference`, `extent`, `size` and `level`.
    `progress` is called with the photos done and the total. A mistake raises `PeriroiError`.
    """
    started, path = time.monotonic(), Path(os.path.abspath(source))
    name = name or (path.name if path.is_dir() else path.stem)
    folder = store.dataset_folder(Path(manifests), name)
    check_workers(workers)
    if workers and scheduler:
        raise PeriroiError("--workers counts this machine's cores, and --scheduler uses a cluster's. Pass only one.")
    if layout:
        check_choice("layout", layout, LAYOUTS)

    with reporting_io():
        photos = open_source(Path(source), layout)
        _check_apart(photos, folder)
        photos = photos._replace(population=population or photos.population)
        photos, unused_labels, unlabelled, unused_landmarks = _join_tables(photos, labels, landmarks)
        defaults = datasets.LAYOUTS[photos.layout]
        roi = Roi(reference, extent, size, level)
        if defaults.extent and not extent and reference != "iris":
            roi = Roi(reference, (defaults.extent, round(defaults.extent * roi.size[1] / roi.size[0], 6)), size, level)
        settings = CropSettings(roi, faces, min_face, min_confidence, input or defaults.input, detect=not landmarks)
        recipe = settings.as_json() | {"locator": file_hash(EYE_LOCATOR)[:16]}
        description = {
            "source": str(photos.root if path.is_dir() else photos.root / path.name),
            "source_root": str(photos.root),
            "labels": labels and os.path.abspath(labels),
            "landmarks": landmarks and os.path.abspath(landmarks),
            "population_stated": bool(population),
            "device": device,
            "settings": {"layout": photos.layout, "population": photos.population, **recipe},
        }
        if not scheduler:
            prepare(device)

        (folder / store.CROPS).mkdir(parents=True, exist_ok=True)
        with open_ledger(folder) as ledger:
            store.claim(folder, description, force)
            cropper = Cropper(photos.root, folder.resolve(), settings, device)
            spread = functools.partial(_spread, workers, scheduler, len(photos.images))
            _crop_changed(photos, cropper, ledger, str(recipe), spread, progress or (lambda done, total: None))
            counts = publish(folder, photos, ledger, description)

    return CropSummary(
        name=name,
        folder=folder,
        manifest=folder / store.MANIFEST,
        layout=photos.layout,
        photos=len(photos.images),
        processed=ledger.recorded,
        cropped=counts.cropped,
        eyes=counts.eyes,
        subjects=len(counts.subjects),
        first_subjects=sorted(counts.subjects)[:3],
        rejected=dict(counts.rejected.most_common()),
        unused_labels=unused_labels,
        unlabelled=unlabelled,
        unused_landmarks=unused_landmarks,
        seconds=round(time.monotonic() - started, 2),
    )


def _check_apart(photos: Source, folder: Path) -> None:
    """Refuse an output folder that holds photos of the source."""
    out = folder.resolve()
    below = f"{out.relative_to(photos.root).as_posix()}/" if out.is_relative_to(photos.root) else None
    if photos.root.is_relative_to(out) or (below and any(image.startswith(below) for image in photos.images)):
        raise PeriroiError(f"The output folder {folder} holds source photos. Pass another --name or --manifests.")


def _join_tables(
    photos: Source, labels: AnyPath | None, landmarks: AnyPath | None
) -> tuple[Source, list[str], list[str], list[str]]:
    """Apply the user's tables. Their reader is slow to import, so a run without them does not load it."""
    unused_labels: list[str] = []
    unlabelled: list[str] = []
    unused_landmarks: list[str] = []
    if labels:
        from periroi.labels import join_labels

        photos, unused_labels, unlabelled = join_labels(photos, Path(labels))
    if landmarks:
        from periroi.landmarks import join_landmarks

        photos, unused_landmarks = join_landmarks(photos, Path(landmarks))
    return photos, unused_labels, unlabelled, unused_landmarks


def _crop_changed(
    photos: Source, cropper: Cropper, ledger: Ledger, recipe: str, spread: Spread, progress: Progress
) -> None:
    unchanged, total = 0, len(photos.images)

    def jobs() -> Iterator[Job]:
        nonlocal unchanged
        for image in photos.images:
            if job := ledger.job_for(photos.root, photos.read(image), recipe):
                yield job
            else:
                unchanged += 1
                progress(unchanged + ledger.recorded, total)

    with closing(spread(cropper, jobs())) as outcomes:
        for job, outcome in outcomes:
            ledger.record(job, outcome)
            progress(unchanged + ledger.recorded, total)


def _spread(
    workers: int | None, scheduler: str | None, photos: int, cropper: Cropper, jobs: Iterator[Job]
) -> Generator[tuple[Job, Outcome]]:
    if scheduler:
        from periroi.cropping.cluster import map_cluster

        return map_cluster(cropper, jobs, scheduler)
    return map_processes(cropper.run_all, jobs, workers, crashed) if photos > FEW else map_here(cropper.run_all, jobs)
