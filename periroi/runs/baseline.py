"""The `baseline` command."""

import time
from pathlib import Path

from periroi.choices import MANIFESTS
from periroi.errors import reporting_io
from periroi.io.files import AnyPath
from periroi.protocols.loading import load_protocol
from periroi.protocols.settings import FITTED_ON
from periroi.runs.fitting import Fitting, RunSummary


def baseline(
    protocol: AnyPath,
    *,
    out: AnyPath = "runs/baseline",
    extent: tuple[float, float] | None = None,
    photos: AnyPath | None = None,
    seed: int = 0,
    workers: int | None = None,
    force: bool = False,
    manifests: AnyPath = MANIFESTS,
) -> RunSummary:
    """Fit the HOG, LBP and SIFT baseline and its two fusions on a protocol's train split, once for each repeat.

    Args:
        protocol: Its folder, NAME/PROTOCOL, or a data set's NAME for its open protocol.
        out: The run's folder.
        extent: Cut the eyes again with this (width, height), in the units of their data set's region.
        photos: Where the photos are now, if eyes must be cut again and they have moved.
        seed: The same seed gives the same run.
        workers: The cores to use, by default all.
        force: Replace a run that was made with other settings.
        manifests: The folder that holds the data sets.

    Raises:
        PeriroiError: The protocol leaks or is out of date, a crop cannot be read, or a setting is wrong.
    """
    started = time.monotonic()
    with reporting_io():
        loaded = load_protocol(protocol, Path(manifests), photos, FITTED_ON)
        return Fitting("baseline", loaded, Path(out), {"seed": seed}, extent, workers).run(force, started)
