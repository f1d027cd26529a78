"""The `embed` command: a run's vector for each eye of a data set."""

import json
import time
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from periroi.choices import MANIFESTS
from periroi.data.folder import MANIFEST, find_manifest
from periroi.errors import reporting_io
from periroi.io.files import AnyPath, replacing
from periroi.io.outputs import claim_file
from periroi.io.records import versions_of
from periroi.matchers.extraction import extract
from periroi.recognition.inputs import read_dataset
from periroi.runs.run import load_run

_LABELS = ("path", "subject", "side", "photo", "session")


@dataclass(frozen=True)
class EmbedSummary:
    """What `embed` wrote: a unit vector of `dimensions` numbers for each of the `eyes`."""

    file: Path
    eyes: int
    dimensions: int
    seconds: float


def embed(
    run: AnyPath,
    name: AnyPath,
    *,
    out: AnyPath | None = None,
    repeat: int = 1,
    photos: AnyPath | None = None,
    device: str = "cpu",
    workers: int | None = None,
    force: bool = False,
    manifests: AnyPath = MANIFESTS,
) -> EmbedSummary:
    """Write an .npz file with the arrays `embedding`, `path`, `subject`, `side`, `photo` and `session`.

    Args:
        run: The run's folder.
        name: A data set's name or folder, or any manifest.
        out: The file to write, by default NAME.npz.
        repeat: Which of the run's repeats to use, from 1.
        photos: Where the photos are now, if eyes must be cut again and they have moved.
        device: Where a network runs: "cpu", "cuda" or "cuda:N".
        workers: The cores to use, by default all.
        force: Replace a file that holds something else.
        manifests: The folder that holds the data sets.

    Raises:
        PeriroiError: The run, the manifest or a crop cannot be read.
    """
    started = time.monotonic()
    with reporting_io():
        loaded = load_run(run, device)
        matcher = loaded.fit(repeat).matcher
        manifest = find_manifest(name, Path(manifests))
        dataset = manifest.resolve().parent.name
        file = Path(out or (f"{dataset}.npz" if manifest.name == MANIFEST else f"{dataset}-{manifest.stem}.npz"))
        origin = f"periroi: {loaded.name}, repeat {repeat}, on {dataset}/{manifest.name}"
        claim_file(file, lambda: _origin_of(file) == origin, force)

        data = read_dataset(manifest, photos)
        vectors = matcher.embed(extract(matcher, loaded.crops(data, workers), workers))
        labels = {column: data.rows[column].to_numpy().astype(str) for column in _LABELS}
        versions = json.dumps(versions_of("cv2", "numpy", "onnxruntime"))
        with replacing(file, durable=True) as partial, partial.open("wb") as stream:
            np.savez(stream, allow_pickle=False, embedding=vectors, origin=origin, versions=versions, **labels)
    return EmbedSummary(file, len(vectors), vectors.shape[1], round(time.monotonic() - started, 2))


def _origin_of(file: Path) -> str:
    try:
        with zipfile.ZipFile(file) as archive, archive.open("origin.npy") as stream:
            return str(np.load(stream))
    except zipfile.BadZipFile, KeyError, ValueError:
        return ""
