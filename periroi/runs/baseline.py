"""The `baseline` command."""

import os
import time
from pathlib import Path

from periroi.choices import FROZEN_SIZE, MANIFESTS, checked_size
from periroi.errors import PeriroiError, reporting_io
from periroi.io.files import AnyPath, file_hash
from periroi.protocols.loading import load_protocol
from periroi.protocols.settings import FITTED_ON
from periroi.runs.fitting import Fitting, RunSummary
from periroi.wording import file_name


def baseline(
    protocol: AnyPath,
    *,
    out: AnyPath | None = None,
    features: str | None = None,
    weights: AnyPath | None = None,
    size: tuple[int, int] | None = None,
    extent: tuple[float, float] | None = None,
    photos: AnyPath | None = None,
    seed: int = 0,
    device: str = "cpu",
    workers: int | None = None,
    force: bool = False,
    manifests: AnyPath = MANIFESTS,
) -> RunSummary:
    """Fit a baseline on a protocol's train split, once for each repeat.

    It is HOG, LBP, SIFT and their two fusions or, with `features`, a frozen backbone that is whitened on train.

    Args:
        protocol: Its folder, NAME/PROTOCOL, or a data set's NAME for its open protocol.
        out: The run's folder, by default runs/baseline or, for a backbone, runs/ and its name.
        features: Any timm model's name, such as "resnet18.tv_in1k".
        weights: The backbone's, as a safetensors file. By default they are fetched from the model hub.
        size: The backbone's input, as (width, height) in pixels.
        extent: Cut the eyes again with this (width, height), in the units of their data set's region.
        photos: Where the photos are now, if eyes must be cut again and they have moved.
        seed: The same seed gives the same run.
        device: Where a backbone runs: "cpu", "cuda" or "cuda:N".
        workers: The cores to use, by default all.
        force: Replace a run that was made with other settings.
        manifests: The folder that holds the data sets.

    Raises:
        PeriroiError: The protocol leaks or is out of date, a crop cannot be read, or a setting is wrong.
    """
    started = time.monotonic()
    with reporting_io():
        if not features and (weights or size):
            raise PeriroiError("--weights and --size describe a backbone. Name it with --features.")
        settings = _backbone_settings(features, weights, size or FROZEN_SIZE) if features else {}
        fitting = Fitting(
            kind="frozen" if features else "baseline",
            protocol=load_protocol(protocol, Path(manifests), photos, FITTED_ON),
            out=Path(out or f"runs/{file_name(features or 'baseline')}"),
            settings={"seed": seed, **settings},
            extent=extent,
            workers=workers,
            device=device,
        )
        return fitting.run(force, started)


def _backbone_settings(features: str, weights: AnyPath | None, size: tuple[int, int]) -> dict[str, object]:
    settings: dict[str, object] = {
        "features": features,
        "size": [*checked_size(size)],
        "weights": os.fspath(weights or "pretrained"),
    }
    if weights and os.path.isfile(weights):
        settings |= {"weights": os.path.abspath(weights), "weights_hash": file_hash(Path(weights))}
    return settings
