"""The `crop` command: read the source, then locate, cut and record each photo's eyes."""

import dataclasses
import os
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from pathlib import Path

import msgspec

from periroi.choices import LAYOUTS, MANIFESTS, MIN_CONFIDENCE, MIN_FACE, check_choice
from periroi.compute.parallel import FEW, check_workers, map_here, map_processes
from periroi.cropping.backlog import Backlog
from periroi.cropping.earlier import Earlier
from periroi.cropping.job import Cropper, Job, PhotoResult, crashed
from periroi.cropping.ledger import open_ledger
from periroi.cropping.publish import publish
from periroi.cropping.settings import CropSettings
from periroi.cropping.summary import CropSummary
from periroi.cropping.survey import scaled, survey
from periroi.data.folder import (
    CORRECTIONS,
    CROPS,
    MANIFEST,
    DataSetRecord,
    DataSetSettings,
    Survey,
    corrections_hash,
    dataset_folder,
)
from periroi.datasets.patterns import pattern_for
from periroi.datasets.source import Source, open_source, with_eyes_paired
from periroi.errors import PeriroiError, reporting_io
from periroi.io.files import AnyPath, file_hash
from periroi.io.records import versions_of
from periroi.locate.nets import EYE_LOCATOR, prepare
from periroi.roi import Roi

Progress = Callable[[int, int], object]


@dataclasses.dataclass
class _Joined:
    """The part of `CropSummary` that tells of the user's tables."""

    joined_on: str = ""
    labels: list[str] = dataclasses.field(default_factory=list)
    code_page: str = ""
    unused_labels: list[str] = dataclasses.field(default_factory=list)
    unlabelled: list[str] = dataclasses.field(default_factory=list)
    unused_landmarks: list[str] = dataclasses.field(default_factory=list)


def crop(
    source: AnyPath,
    *,
    name: str | None = None,
    manifests: AnyPath = MANIFESTS,
    layout: str | None = None,
    pattern: str | None = None,
    input: str | None = "auto",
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

    The data set's corrections.csv, if it has one, is laid over the result.

    Args:
        source: A folder of photos, or one photo.
        name: The data set's name, by default the source's.
        manifests: The folder that holds the data sets.
        layout: How the photos lie, such as "folders" or "frgc". By default it is recognised.
        pattern: Reads labels from each path below the source, as "{session}/p{subject}_*" does.
        input: What the images show: "faces", single "eyes", or ready-made "crops". "auto" tells from a sample.
        population: Whose subject ids these are. The default is the layout's, or else the source folder's name.
        labels: A table to join by subject or by file name.
        landmarks: A table of eye corners to use instead of detection.
        reference: What sets the region's centre and scale; see `Roi`.
        extent: The region's (width, height); see `Roi`. For single eyes the default is one that their frames fill.
        size: The crop's (width, height) in pixels; see `Roi`.
        level: Whether to make the line between the two eyes horizontal.
        faces: Whose eyes to crop: the "subject"'s, or "all" that are seen.
        min_face: The smallest face to look for, in pixels.
        min_confidence: Detected eyes below this are rejected.
        device: Where the nets run: "cpu", "cuda" or "cuda:N".
        workers: The cores to use, by default all.
        scheduler: The address of a Dask cluster to crop on, which shares this file system.
        force: Replace a data set that was edited or made with other settings, or remove many photos' rows.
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
        # Read the names and the tables.
        earlier = Earlier.at(folder)
        photos = open_source(Path(source), layout, pattern, earlier.rows)
        _check_apart(photos, folder)
        population, is_stated = (population, True) if population else earlier.population(photos)
        photos = photos._replace(population=population)
        photos, joined = _join_tables(photos, labels, landmarks)
        if landmarks:
            earlier.refuse_partial_landmarks(photos, Path(landmarks))
        _check_corrections(folder)

        # Settle what the images show, and so the region.
        settings = CropSettings(Roi(reference, extent, size, level), faces, min_face, min_confidence, input or "auto")
        if not scheduler:
            prepare(device)
        findings = _survey(photos, earlier, settings, bool(landmarks), workers)
        roi = settings.roi if extent else scaled(settings.roi, findings.extent_scale)
        settings = dataclasses.replace(settings, roi=roi, input=findings.input, detect=not landmarks)
        if settings.input != "faces":
            photos = with_eyes_paired(photos)
        cropper = Cropper(photos.root, folder.resolve(), settings, findings, device)

        (folder / CROPS).mkdir(parents=True, exist_ok=True)
        with open_ledger(folder) as ledger:
            # Claim the folder, which another command may have written before it was locked.
            earlier = Earlier.at(folder)
            current_locator = file_hash(EYE_LOCATOR)[:16]
            backlog = Backlog(photos, ledger, cropper, earlier, current_locator, force)
            chosen = {"layout": photos.layout, "population": population, "locator": backlog.locator}
            record = DataSetRecord(
                source=str(photos.root if path.is_dir() else photos.root / path.name),
                source_root=str(photos.root),
                labels=os.path.abspath(labels) if labels else None,
                landmarks=os.path.abspath(landmarks) if landmarks else None,
                population_stated=is_stated,
                device=device,
                settings=msgspec.convert(settings.as_json() | chosen, DataSetSettings),
                pattern=pattern,
                survey=None if findings == Survey(input=settings.input) else findings,
                versions=versions_of("cv2", "onnxruntime", "PIL", "simplejpeg") | {"locator": current_locator},
            )
            earlier.claim(record, force)

            # Crop what is new or changed.
            total = len(photos.images)
            with closing(_run_jobs(cropper, iter(backlog), total, workers, scheduler)) as results:
                for job, result in results:
                    backlog.finish(job, result)
                    if progress:
                        progress(backlog.done, total)
            if progress:
                progress(total, total)
            published = publish(earlier, photos, ledger, cropper, record, force)

    counts = published.counts
    return CropSummary(
        name=name,
        folder=folder,
        manifest=folder / MANIFEST,
        layout=photos.layout,
        input=settings.input,
        extent=None if settings.input == "crops" else roi.extent,
        photos=total,
        processed=ledger.recorded,
        cropped=counts.cropped,
        eyes=counts.eyes,
        subjects=len(counts.subjects),
        first_subjects=sorted(counts.subjects)[:3],
        rejected=dict(counts.rejected.most_common()),
        padded=counts.padded,
        mended_sides=counts.mended_sides,
        removed=published.removed,
        corrections=published.corrections,
        recut=published.recut,
        misfits=published.misfits,
        out_of_reach=backlog.out_of_reach,
        passed_over=photos.passed_over,
        without_photos=photos.without_images,
        without_crops=sorted(published.named - counts.subjects),
        suggested_pattern=None if counts.subjects or photos.defaults.population else pattern_for(photos.images),
        **vars(joined),
        seconds=round(time.monotonic() - started, 2),
    )


def _survey(
    photos: Source, earlier: Earlier, settings: CropSettings, is_annotated: bool, workers: int | None
) -> Survey:
    """A named data set's layout says what its images show, and a table of landmarks leaves nothing to look for."""
    layout = photos.defaults
    input = layout.input if settings.input == "auto" else settings.input
    if layout.population:
        return Survey(input=input, extent_scale=1.0 if settings.roi.reference == "iris" else layout.extent_scale)
    if is_annotated and input == "auto":
        input = "faces"
    return earlier.survey(photos, input) or survey(photos, input, settings.roi, workers)


def _check_apart(photos: Source, folder: Path) -> None:
    """Refuse an output folder that holds photos of the source."""
    out = folder.resolve()
    below = f"{out.relative_to(photos.root).as_posix()}/" if out.is_relative_to(photos.root) else None
    if photos.root.is_relative_to(out) or (below and any(image.startswith(below) for image in photos.images)):
        raise PeriroiError(f"The output folder {folder} holds source photos. Pass another --name or --manifests.")


def _join_tables(photos: Source, labels: AnyPath | None, landmarks: AnyPath | None) -> tuple[Source, _Joined]:
    """Apply the user's tables. Their reader is slow to import, so a run without them does not load it."""
    joined = _Joined()
    if labels:
        from periroi.datasets.labels import join_labels

        join = join_labels(photos, Path(labels))
        photos = join.source
        joined = _Joined(join.joined_on, join.labels, join.code_page, join.unused_rows, join.unlabelled)
    if landmarks:
        from periroi.datasets.landmarks import join_landmarks

        photos, joined.unused_landmarks = join_landmarks(photos, Path(landmarks))
    return photos, joined


def _check_corrections(folder: Path) -> None:
    """Report a mistake in the corrections now, and not after the long work."""
    if corrections_hash(folder):
        from periroi.cropping.corrections.table import read_corrections

        read_corrections(folder / CORRECTIONS)


def _run_jobs(
    cropper: Cropper, jobs: Iterator[Job], photos: int, workers: int | None, scheduler: str | None
) -> Generator[tuple[Job, PhotoResult]]:
    if scheduler:
        from periroi.cropping.cluster import map_cluster

        return map_cluster(cropper, jobs, scheduler)
    return map_processes(cropper.run_all, jobs, workers, crashed) if photos > FEW else map_here(cropper.run_all, jobs)
