"""The `identify` command: who in a gallery an image shows, or each image of a folder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from periroi.choices import FMR, IMAGES, MANIFESTS, check_choice
from periroi.compute.parallel import map_threads
from periroi.data.folder import find_manifest
from periroi.datasets.walk import list_files
from periroi.errors import PeriroiError, reporting_io
from periroi.io.files import AnyPath, replacing
from periroi.io.outputs import claim_file
from periroi.io.tables import write_table
from periroi.recognition.identifier import Identification, Identifier
from periroi.recognition.inputs import read_sample
from periroi.recognition.verdicts import check_rate
from periroi.runs.run import load_run

_COLUMNS = {
    "probe": pl.String,
    "outcome": pl.String,
    "rank": pl.Int64,
    "subject": pl.String,
    "photo": pl.String,
    "score": pl.Float64,
    "threshold": pl.Float64,
    "match": pl.Boolean,
    "reason": pl.String,
}


@dataclass(frozen=True)
class Identifications:
    """The search for each image of a folder, by its path from there.

    `failed` says why others gave none, `other_files` counts the files that are no images, and `file` is the table.
    """

    probes: dict[str, Identification]
    failed: dict[str, str]
    other_files: int
    file: Path | None


def identify(
    run: AnyPath,
    probe: AnyPath,
    *,
    gallery: AnyPath,
    out: AnyPath | None = None,
    top: int = 5,
    fmr: float | None = None,
    input: str | None = None,
    repeat: int = 1,
    photos: AnyPath | None = None,
    device: str = "cpu",
    workers: int | None = None,
    force: bool = False,
    manifests: AnyPath = MANIFESTS,
    progress: Callable[[int, int], object] | None = None,
) -> Identification | Identifications:
    """Rank a gallery's people by their best photo's score against a probe, and name one or nobody.

    A verdict takes a calibration for both probe and gallery, and a gallery of people who were not trained on.

    Args:
        run: The run's folder.
        probe: A photo of a face, a close-up of one eye, or a crop. A folder of them gives `Identifications`.
        gallery: The known people: a data set's name or folder, or a manifest.
        out: Also write the candidates to this CSV file.
        top: How many people to list.
        fmr: The chance that a stranger is taken for anybody, by default 0.01. A larger gallery raises the threshold.
        input: What the probe is: "faces", "eyes" or "crops". By default it is recognised.
        repeat: Which of the run's repeats to use, from 1.
        photos: Where the gallery's photos are now, if eyes must be cut again and they have moved.
        device: Where a network runs: "cpu", "cuda" or "cuda:N".
        workers: The cores to use, by default all.
        force: Replace a file that holds something else.
        manifests: The folder that holds the data sets.
        progress: Is called with a folder's images done, and their total.

    Raises:
        PeriroiError: The probe shows no eye, or the gallery has none of its side.
    """
    check_rate(fmr)
    if top < 1:
        raise PeriroiError(f"--top must be 1 or more, not {top}.")
    with reporting_io():
        if input:
            check_choice("input", input, IMAGES)
        loaded = load_run(run, device)
        loaded.fit(repeat)  # It refuses a repeat that the run lacks.
        manifest = find_manifest(gallery, Path(manifests))
        file = Path(out) if out else None
        if file:
            claim_file(file, lambda: _is_table_of_searches(file), force)

        folder = Path(probe)
        if not folder.is_dir():
            sample = read_sample(loaded, probe, input, photos)
            found = Identifier(loaded, repeat, manifest, photos, workers).identify(sample, probe, top, fmr or FMR)
            _write_searches(file, {str(probe): found})
            return found

        listing = list_files(folder)
        if not listing.images:
            raise PeriroiError(f"{folder} holds no image. Name an image, or a folder of them.")
        identifier = Identifier(loaded, repeat, manifest, photos, workers)

        def search(name: str) -> Identification | str:
            try:
                sample = read_sample(loaded, folder / name, input, photos)
                return identifier.identify(sample, folder / name, top, fmr or FMR)
            except PeriroiError as error:
                return str(error)

        searches = {}
        for name, searched in zip(listing.images, map_threads(search, listing.images, workers), strict=True):
            searches[name] = searched
            if progress:
                progress(len(searches), len(listing.images))
        _write_searches(file, searches)

    failed = {name: own for name, own in searches.items() if isinstance(own, str)}
    if len(failed) == len(searches):
        raise PeriroiError(f"No image of {folder} could be searched for. {next(iter(failed.values()))}")
    probes = {name: own for name, own in searches.items() if isinstance(own, Identification)}
    return Identifications(probes, failed, listing.other_files.total(), file)


def _write_searches(file: Path | None, searches: Mapping[str, Identification | str]) -> None:
    """Write a row for each candidate of each probe, and one for each probe that failed."""
    if file is None:
        return
    rows: list[dict[str, object]] = []
    for probe, found in searches.items():
        if isinstance(found, str):
            rows.append({"probe": probe, "outcome": "failed", "reason": found})
            continue
        for rank, candidate in enumerate(found.candidates, 1):
            rows.append(
                {"probe": probe, "outcome": found.outcome, "rank": rank, "reason": found.reason, **vars(candidate)}
            )
    with replacing(file) as partial:
        write_table(pl.DataFrame(rows, _COLUMNS), partial)


def _is_table_of_searches(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.readline().rstrip() == ",".join(_COLUMNS).encode()
