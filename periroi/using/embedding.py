"""A run's embeddings of a data set, and its network for other programs."""

import time
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from periroi import store
from periroi.choices import MANIFESTS
from periroi.errors import PeriroiError, reporting_io
from periroi.io.files import AnyPath, replacing
from periroi.matchers.adpr import Adpr
from periroi.roi import Roi
from periroi.runs import WEIGHTS, Run, load_run
from periroi.using.inputs import dataset_crops

if TYPE_CHECKING:
    from adpr_model import ADPR


@dataclass(frozen=True)
class EmbedSummary:
    """What `embed` wrote: a unit vector of `dimensions` numbers for each of the `eyes`."""

    file: Path
    eyes: int
    dimensions: int
    seconds: float


@dataclass(frozen=True)
class ExportSummary:
    """What `export` wrote. The network takes crops of `size`, which is (width, height)."""

    file: Path
    size: tuple[int, int]
    outputs: list[str]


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
    """Write the arrays `path` and `embedding`, row for row, for a data set or any manifest.

    The options are those of `periroi embed`. A mistake raises `PeriroiError`.
    """
    started = time.monotonic()
    with reporting_io():
        loaded, manifest = load_run(run), store.find_manifest(name, Path(manifests))
        matcher, title = loaded.fit(repeat).matcher, manifest.resolve().parent.name
        file = Path(out or (title if manifest.name == store.MANIFEST else f"{title}-{manifest.stem}") + ".npz")
        origin = f"periroi: {loaded.folder.resolve().name}, repeat {repeat}, on {title}/{manifest.name}"
        if file.exists() and not force and _origin_of(file) != origin:
            raise PeriroiError(f"{file} exists, and holds something else. Pass --force, or another --out.")
        file.parent.mkdir(parents=True, exist_ok=True)
        crops = dataset_crops(loaded, manifest, photos, workers, device)
        vectors = matcher.embed(matcher.describe(crops))
        labels = {column: crops.rows[column].to_numpy().astype(str) for column in ("path", "subject", "side")}
        with replacing(file, durable=True) as partial, partial.open("wb") as stream:
            np.savez(stream, allow_pickle=False, embedding=vectors, origin=origin, **labels)
    return EmbedSummary(file, len(vectors), vectors.shape[1], round(time.monotonic() - started, 2))


def export(run: AnyPath, *, out: AnyPath | None = None, repeat: int = 1, force: bool = False) -> ExportSummary:
    """Write an ADPR run's network as ONNX, which gives the embeddings of `embed`.

    The options are those of `periroi export`. A mistake raises `PeriroiError`.
    """
    with reporting_io():
        loaded = load_run(run)
        matcher, file = _network_of(loaded, repeat), Path(out or f"{loaded.folder.resolve().name}.onnx")
        origin = f"periroi: {loaded.folder.resolve().name}, repeat {repeat}."
        if file.exists() and not force and not _starts_with(file, origin):
            raise PeriroiError(f"{file} exists, and holds something else. Pass --force, or another --out.")
        roi = loaded.roi or Roi()
        model = matcher.as_onnx()
        model.doc_string = f"{origin} Weights: {loaded.description['files'][WEIGHTS]}. Region: {roi.as_json()}."
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file, durable=True) as partial:
            partial.write_bytes(model.SerializeToString())
    return ExportSummary(file, roi.size, matcher.about()["outputs"])


def load_model(run: AnyPath, repeat: int = 1) -> "ADPR":
    """Return an ADPR run's network as a PyTorch module, in evaluation mode."""
    with reporting_io():
        return _network_of(load_run(run), repeat).as_torch()


def _network_of(run: Run, repeat: int) -> Adpr:
    if not isinstance(matcher := run.fit(repeat).matcher, Adpr):
        raise PeriroiError(f"{run.folder} is a baseline, which has no network. Make one with periroi train.")
    return matcher


def _origin_of(file: Path) -> str:
    try:
        with zipfile.ZipFile(file) as archive, archive.open("origin.npy") as stream:
            return str(np.load(stream))
    except (zipfile.BadZipFile, KeyError, ValueError):
        return ""


def _starts_with(file: Path, origin: str) -> bool:
    """An ONNX file's description lies in its first bytes."""
    with file.open("rb") as stream:
        return origin.encode() in stream.read(4096)
