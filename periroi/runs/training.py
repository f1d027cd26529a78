"""The `train` command."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch

from adpr_model import Status
from adpr_model.hardware import choose_device, on_first_rank, process_group
from periroi.choices import MANIFESTS
from periroi.compute.cores import usable_cores
from periroi.errors import PeriroiError, reporting_io
from periroi.io.files import AnyPath
from periroi.matchers.adpr.in_torch import reporting_adpr
from periroi.matchers.adpr.matcher import Adpr
from periroi.matchers.adpr.settings import Config, complete_settings, extent_of, read_config, released_settings
from periroi.protocols.loading import load_protocol
from periroi.protocols.settings import FITTED_ON
from periroi.runs.fitting import Fitting, RunSummary
from periroi.runs.run import Run, load_run


def train(
    protocol: AnyPath,
    *others: AnyPath,
    out: AnyPath = "runs/adpr",
    from_run: AnyPath | None = None,
    recipe: str | None = None,
    config: Config = None,
    attributes: str | Sequence[str] | None = None,
    backbone: str | None = None,
    weights: AnyPath | None = None,
    size: tuple[int, int] | None = None,
    epochs: int | Sequence[int] | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    extent: tuple[float, float] | None = None,
    photos: AnyPath | None = None,
    seed: int | None = None,
    device: str = "auto",
    workers: int | None = None,
    force: bool = False,
    manifests: AnyPath = MANIFESTS,
    progress: Callable[[Status], object] | None = None,
) -> RunSummary:
    """Train ADPR on a protocol's train split, once for each repeat. A stopped training carries on.

    An argument that is None takes its value from `config`, and else from the recipe.

    Args:
        protocol: Its folder, NAME/PROTOCOL, or a data set's NAME for its open protocol.
        others: More protocols, which add their train splits. The first one's val still judges the run.
        out: The run's folder.
        from_run: An ADPR run to start from, such as "builtin". Its network and region are taken over, and the
            people whom it has seen count as seen.
        recipe: The settings to start from: "default" or "paper".
        config: A TOML file or a mapping of settings, which docs/training.md lists.
        attributes: The label columns to learn and fuse, or "none". The default is gender and ethnicity.
        backbone: Any timm model's name.
        weights: The backbone's: a safetensors file, "pretrained" or "random".
        size: The network's input, as (width, height) in pixels.
        epochs: The most for every step, or for each in turn.
        batch_size: The eyes in a batch, over all processes.
        learning_rate: Its peak.
        extent: Cut the eyes again with this (width, height), in the units of their data set's region.
        photos: Where the photos are now, if eyes must be cut again and they have moved.
        seed: On a CPU, the same seed gives the same run. The default is 0.
        device: "auto", "cpu", "mps", "cuda" or "cuda:N".
        workers: The cores to use, by default all.
        force: Replace a run that was made with other settings.
        manifests: The folder that holds the data sets.
        progress: Is called with an `adpr_model.Status` after each batch.

    Raises:
        PeriroiError: A val or a test would leak, a protocol is out of date, a crop or a setting is wrong, or
            training diverged.
    """
    started = time.monotonic()
    options = {
        "recipe": recipe,
        "attributes": attributes,
        "backbone": backbone,
        "weights": weights,
        "size": size,
        "epochs": epochs,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "extent": extent,
        "seed": seed,
    }
    with reporting_io(), reporting_adpr():
        chosen = read_config(config) | {name: value for name, value in options.items() if value is not None}
        loaded = load_protocol(protocol, Path(manifests), photos, FITTED_ON)
        added = [load_protocol(other, Path(manifests), photos, ["train"]) for other in others]
        columns = [*dict.fromkeys(name for source in (loaded, *added) for name in source.columns)]
        start = None if from_run is None else _load_start(from_run, Path(out))
        settings = complete_settings(chosen, loaded.world, columns, start.record.settings if start else None)
        place = choose_device(device)
        fitting = Fitting(
            kind="adpr",
            protocol=loaded,
            out=Path(out),
            settings=settings,
            extent=extent_of(chosen),
            workers=workers,
            device=str(place),
            progress=progress or (lambda status: None),
            once=on_first_rank,
            others=added,
            start=start,
            tune=Adpr.tuned,
            skips_lone_photos=True,
            released_settings=released_settings(chosen, settings),
        )
        with process_group(place), _threads(workers):
            return fitting.run(force, started)


def _load_start(run: AnyPath, out: Path) -> Run:
    start = load_run(run)
    if not isinstance(start.fits[0].matcher, Adpr):
        raise PeriroiError(f"{run} has no ADPR network to start from. Pass builtin, or a run that periroi train made.")
    if start.folder.resolve() == out.resolve():
        raise PeriroiError(f"{out} is the run to start from, and would be lost. Pass another --out.")
    return start


@contextmanager
def _threads(workers: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(workers or min(before, usable_cores()))
    try:
        yield
    finally:
        torch.set_num_threads(before)
