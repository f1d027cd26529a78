"""The `calibrate` command: thresholds for the user's own people and kind of photo."""

import time
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from periroi.choices import FMR, MANIFESTS
from periroi.data.columns import FILE, ORIGIN
from periroi.data.dataset import DataSet, with_crop_hashes
from periroi.data.folder import MANIFEST, enclosing_dataset, find_manifest
from periroi.data.identity import people
from periroi.errors import PeriroiError, reporting_io
from periroi.io.files import AnyPath, digest, relative
from periroi.io.outputs import claim, locked
from periroi.io.records import versions_of
from periroi.matchers.extraction import extract
from periroi.recognition.inputs import check_sides, read_dataset
from periroi.runs.calibration import Calibration, calibration_of, calibration_sample
from periroi.runs.calibration_files import CalibrationRecord, calibration_file, existing_calibration
from periroi.runs.cues import read_cues
from periroi.runs.folder import FITTED
from periroi.runs.run import Run, load_run
from periroi.scoring.decisions import ENOUGH_PEOPLE
from periroi.wording import count, quote, some


@dataclass(frozen=True)
class CalibrationSummary:
    """What `calibrate` wrote, from some `eyes` of some `people`. A `file` that was `up_to_date` was left as it was.

    `groups` counts the people of each labelled group, and `least_fmr` is the lowest rate that gets a verdict.
    `fnmr` is by view: the share of these people's genuine pairs that fail at a false match rate of 1%.
    """

    run: Path
    file: Path
    people: int
    eyes: int
    groups: dict[str, int]
    least_fmr: float
    fnmr: dict[str, float]
    up_to_date: bool
    seconds: float


def calibrate(
    run: AnyPath,
    name: AnyPath,
    *,
    repeat: int = 1,
    photos: AnyPath | None = None,
    device: str = "cpu",
    workers: int | None = None,
    force: bool = False,
    manifests: AnyPath = MANIFESTS,
) -> CalibrationSummary:
    """Set thresholds from a data set's people, so that `compare` and `identify` can decide on images like theirs.

    Args:
        run: The run's folder, which keeps the calibration beside its others. For "builtin", runs/builtin keeps it.
        name: A data set's name or folder, or any manifest, with 15 or more people. One photo of each is enough.
        repeat: Which of the run's repeats to calibrate, from 1.
        photos: Where the photos are now, if eyes must be cut again and they have moved.
        device: Where a network runs: "cpu", "cuda" or "cuda:N".
        workers: The cores to use, by default all.
        force: Replace a calibration that has the same name and was made from another manifest.
        manifests: The folder that holds the data sets.

    Raises:
        PeriroiError: The run was trained on some of the people, they are too few, or a crop cannot be read.
    """
    started = time.monotonic()
    with reporting_io():
        loaded = load_run(run, device)
        manifest = find_manifest(name, Path(manifests))
        data = _strangers(loaded, repeat, manifest, photos)
        folder = loaded.outputs()
        file = calibration_file(folder, repeat, f"on-{_name_of(manifest)}")
        source = relative(manifest, folder)
        table = data.rows.drop(FILE, ORIGIN).write_csv()
        inputs = digest(f"{loaded.record.fingerprint} {table}".encode())

        with locked(folder):
            existing = existing_calibration(file)
            is_new = claim(file, existing, {"manifest": source}, inputs, force=force, option="data set's name")
            if is_new:
                CalibrationRecord(
                    run=loaded.record.fingerprint,
                    manifest=source,
                    inputs=inputs,
                    calibration=_measure(loaded, repeat, data, manifest, workers),
                    versions=versions_of("cv2", "numpy", "onnxruntime"),
                ).save(file)
            calibration = CalibrationRecord.read(file).calibration

    return CalibrationSummary(
        run=Path(loaded.argument),
        file=file,
        people=calibration.people,
        eyes=calibration.eyes,
        groups=calibration.groups,
        least_fmr=max(tail[0].fmr for tail in calibration.tails.values()),
        fnmr=calibration.fnmr,
        up_to_date=not is_new,
        seconds=round(time.monotonic() - started, 2),
    )


def _strangers(run: Run, repeat: int, manifest: Path, photos: AnyPath | None) -> DataSet:
    """Return a sample of a manifest's known people, unless they are too few or the run was trained on some."""
    data = read_dataset(manifest, photos)
    known = data.rows.filter(pl.col("subject") != "")
    if people(known).height < ENOUGH_PEOPLE:
        raise PeriroiError(
            f"{manifest} names {count(people(known).height, 'person')}, and a rate of {FMR:.0%} takes {ENOUGH_PEOPLE}. "
            "Add people, or crop it with --labels or by folders so that each photo has its subject."
        )
    check_sides(known, manifest)
    sample = with_crop_hashes(known[calibration_sample(known)])

    # Any row may name such a person, but only the sample's crops are worth reading for their hashes.
    trained_on = run.trained_on(data.with_rows(known), repeat) or run.trained_on(data.with_rows(sample), repeat)
    if trained_on:
        raise PeriroiError(
            f"{manifest} holds {count(len(trained_on), 'person')} ({some(trained_on, 3)}) whom {run.argument} was "
            "fitted on, and it tells those apart better than it does strangers. Pass other people, such as the "
            f"test.csv of a protocol made with --exclude {quote(run.folder / FITTED)}."
        )
    return data.with_rows(sample)


def _measure(run: Run, repeat: int, data: DataSet, manifest: Path, workers: int | None) -> Calibration:
    matcher = run.fit(repeat).matcher
    crops = run.crops(data, workers)
    cues = read_cues(data.rows, crops, workers)
    calibration = calibration_of(matcher, data.rows, extract(matcher, crops, workers), cues, workers)
    if not calibration.shows(FMR):
        raise PeriroiError(
            f"Too few of the people of {manifest} show the same eye for a rate of {FMR:.0%}. Add people or photos."
        )
    return calibration


def _name_of(manifest: Path) -> str:
    """Return "study" for a data set, and "study-open-val" for another table in it."""
    path = manifest.resolve()
    dataset = enclosing_dataset(path) or path.parent
    parts = path.relative_to(dataset).with_suffix("").parts
    return dataset.name if path == dataset / MANIFEST else "-".join([dataset.name, *parts])
