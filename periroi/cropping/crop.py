"""The `crop` command: read the source, then locate, cut and record each photo's eyes."""

import os
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import msgspec

from periroi.choices import LAYOUTS, MANIFESTS, MIN_CONFIDENCE, MIN_FACE, check_choice
from periroi.compute.parallel import FEW, check_workers, map_here, map_processes
from periroi.cropping.job import Cropper, Job, PhotoResult, crashed
from periroi.cropping.ledger import open_ledger
from periroi.cropping.publish import publish
from periroi.cropping.reruns import Backlog, claim_dataset, first_locator
from periroi.cropping.settings import CropSettings
from periroi.data.folder import CROPS, MANIFEST, DataSetRecord, DataSetSettings, dataset_folder, read_record
from periroi.datasets.source import Source, open_source
from periroi.errors import PeriroiError, reporting_io
from periroi.io.files import AnyPath, file_hash
from periroi.io.records import versions_of
from periroi.locate.nets import EYE_LOCATOR, prepare
from periroi.roi import Roi

Progress = Callable[[int, int], object]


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
    """Crop the eyes of some photos into a data set. A rerun does only the photos that are new or changed.

    Args:
        source: A folder of photos, or one photo.
        name: The data set's name, by default the source's.
        manifests: The folder that holds the data sets.
        layout: How the photos lie, such as "folders" or "frgc". By default it is recognised.
        input: What the images show: "faces" or "eyes". The default is the layout's.
        population: Whose subject ids these are. The default is the layout's, or else the source folder's name.
        labels: A table to join by subject or by file name.
        landmarks: A table of eye corners to use instead of detection.
        reference: What sets the region's centre and scale; see `Roi`.
        extent: The region's (width, height); see `Roi`.
        size: The crop's (width, height) in pixels; see `Roi`.
        level: Whether to make the line between the two eyes horizontal.
        faces: Whose eyes to crop: the "subject"'s, or "all" that are seen.
        min_face: The smallest face to look for, in pixels.
        min_confidence: Detected eyes below this are rejected.
        device: Where the nets run: "cpu", "cuda" or "cuda:N".
        workers: The cores to use, by default all.
        scheduler: The address of a Dask cluster to crop on, which shares this file system.
        force: Replace a data set that was edited, or made with other settings.
        progress: Is called with the number of photos done, and their total.

    Raises:
        PeriroiError: The source, a table or a setting is wrong. A photo that gives no crop is only rejected.
    """
    started = time.monotonic()
    path = Path(os.path.abspath(source))
    name = name or (path.name if path.is_dir() else path.stem)
    folder = dataset_folder(Path(manifests), name)
    check_workers(workers)
    if workers and scheduler:
        raise PeriroiError("--workers counts this machine's cores, and --scheduler uses a cluster's. Pass only one.")
    if layout:
        check_choice("layout", layout, LAYOUTS)

    with reporting_io():
        # Read all that is known before any photo is opened.
        photos = open_source(Path(source), layout)
        _check_apart(photos, folder)
        photos = photos._replace(population=population or photos.population)
        photos, unused_labels, unlabelled, unused_landmarks = _join_tables(photos, labels, landmarks)
        roi = _roi(photos, reference, extent, size, level)
        settings = CropSettings(roi, faces, min_face, min_confidence, input or photos.defaults.input, not landmarks)
        if not scheduler:
            prepare(device)

        (folder / CROPS).mkdir(parents=True, exist_ok=True)
        with open_ledger(folder) as ledger:
            # Claim the folder.
            old = read_record(folder)
            current_locator = file_hash(EYE_LOCATOR)[:16]
            locator = first_locator(old, settings, current_locator)
            chosen = {"layout": photos.layout, "population": photos.population, "locator": locator}
            record = DataSetRecord(
                source=str(photos.root if path.is_dir() else photos.root / path.name),
                source_root=str(photos.root),
                labels=os.path.abspath(labels) if labels else None,
                landmarks=os.path.abspath(landmarks) if landmarks else None,
                population_stated=bool(population),
                device=device,
                settings=msgspec.convert(settings.as_json() | chosen, DataSetSettings),
                versions=versions_of("cv2", "onnxruntime", "PIL", "simplejpeg") | {"locator": current_locator},
            )
            claim_dataset(folder, old, record, force)

            # Crop what is new or changed.
            backlog = Backlog(photos, ledger, settings, locator, has_other_locator=locator != current_locator)
            if old:
                backlog.recover(folder, old)
            cropper = Cropper(photos.root, folder.resolve(), settings, device)
            with closing(_run_jobs(cropper, iter(backlog), len(photos.images), workers, scheduler)) as results:
                for job, result in results:
                    ledger.record(job, result)
                    if progress:
                        progress(backlog.unchanged + ledger.recorded, len(photos.images))
            if progress:
                progress(len(photos.images), len(photos.images))
            counts = publish(folder, photos, ledger, record)

    return CropSummary(
        name=name,
        folder=folder,
        manifest=folder / MANIFEST,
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
        from periroi.datasets.labels import join_labels

        photos, unused_labels, unlabelled, *_ = join_labels(photos, Path(labels))
    if landmarks:
        from periroi.datasets.landmarks import join_landmarks

        photos, unused_landmarks = join_landmarks(photos, Path(landmarks))
    return photos, unused_labels, unlabelled, unused_landmarks


def _roi(
    photos: Source, reference: str, extent: tuple[float, float] | None, size: tuple[int, int] | None, level: bool
) -> Roi:
    roi = Roi(reference, extent, size, level)
    width = photos.defaults.extent
    if extent or not width or reference == "iris":
        return roi
    return Roi(reference, (width, round(width * roi.size[1] / roi.size[0], 6)), size, level)


def _run_jobs(
    cropper: Cropper, jobs: Iterator[Job], photos: int, workers: int | None, scheduler: str | None
) -> Generator[tuple[Job, PhotoResult]]:
    if scheduler:
        from periroi.cropping.cluster import map_cluster

        return map_cluster(cropper, jobs, scheduler)
    return map_processes(cropper.run_all, jobs, workers, crashed) if photos > FEW else map_here(cropper.run_all, jobs)
