"""From a protocol and some settings to a trained ADPR run."""

import dataclasses
import numbers
import os
import time
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from adpr_model import RECIPES, Recipe, Status
from adpr_model.backbones import PRETRAINED, RANDOM
from adpr_model.hardware import choose_device, on_first_rank, process_group
from periroi.choices import MANIFESTS, check_choice
from periroi.errors import PeriroiError, reporting_io
from periroi.experiment import Experiment, load_experiment
from periroi.fitting import Fitting, RunSummary
from periroi.io.files import AnyPath, file_hash
from periroi.io.tables import column_name, read_bytes
from periroi.matchers.adpr_fit import reporting_adpr
from periroi.protocols.settings import FITTED_ON
from periroi.values import PERSONAL

Config = AnyPath | Mapping[str, Any] | None
_RUN_SETTINGS = ("recipe", "attributes", "seed", "extent")
_NOT_ATTRIBUTES = ("subject", "path", "source", "photo", "source_hash", "file", "crop_hash")


def train(
    protocol: AnyPath,
    *,
    out: AnyPath = "runs/adpr",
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

    The options are those of `periroi train`. `config` is a TOML file or a mapping of settings; those
    given here override it, and it overrides the recipe. A mistake raises `PeriroiError`.
    """
    started = time.monotonic()
    given: dict[str, Any] = {
        "recipe": recipe,
        "attributes": attributes,
        "backbone": backbone,
        "weights": weights,
        "size": size,
    }
    given |= {
        "epochs": epochs,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "extent": extent,
        "seed": seed,
    }
    with reporting_io(), reporting_adpr():
        chosen = read_config(config) | {name: value for name, value in given.items() if value is not None}
        experiment = load_experiment(protocol, Path(manifests), photos, FITTED_ON)
        settings, place = _settings(chosen, experiment), choose_device(device)
        with process_group(place), _threads(workers):
            hardware = workers, str(place), progress or (lambda status: None), on_first_rank
            return Fitting("adpr", experiment, Path(out), settings, _extent(chosen), *hardware).run(force, started)


def read_config(config: Config) -> dict[str, Any]:
    """Return the settings of a mapping or a TOML file, in which a path is taken from the file's folder."""
    if config is None or isinstance(config, Mapping):
        return _known(config or {}, "config")
    try:
        settings = _known(tomllib.loads(read_bytes(Path(config)).decode("utf-8-sig")), os.fspath(config))
    except tomllib.TOMLDecodeError as error:
        raise PeriroiError(f"{config} is not TOML: {error}. Write lines such as: recipe = 'paper'") from None
    if isinstance(weights := settings.get("weights"), str) and weights not in (PRETRAINED, RANDOM):
        settings["weights"] = Path(config).parent / weights
    return settings


def _known(table: Mapping[str, Any], where: str) -> dict[str, Any]:
    settings, known = {column_name(name): value for name, value in table.items()}, (*_RUN_SETTINGS, *vars(Recipe()))
    if unknown := [name for name in settings if name not in known]:
        raise PeriroiError(f"{where} has the unknown setting {unknown[0]!r}. The settings are: {', '.join(known)}.")
    if len(settings) < len(table):
        raise PeriroiError(f"{where} has one setting under two spellings. Remove one.")
    return settings


def attributes_of(wanted: object, experiment: Experiment) -> list[str]:
    """Return the columns that `--attributes` names: by default, gender and ethnicity."""
    if wanted is None:
        return [*PERSONAL]
    listed = wanted if isinstance(wanted, list | tuple) else [wanted]
    names = [*dict.fromkeys(filter(None, (column_name(part) for text in listed for part in str(text).split(","))))]
    rows = next(iter(experiment.repeats[0].values()))
    columns = [name for name in rows.columns if name not in _NOT_ATTRIBUTES and not name.startswith("#")]
    if unknown := [name for name in names if name not in columns and names != ["none"]]:
        raise PeriroiError(
            f"The attribute {unknown[0]!r} is no label here. Choose none, or from: {', '.join(columns)}."
        )
    return [] if names == ["none"] else names


def seed_of(chosen: Mapping[str, Any]) -> int:
    if not isinstance(seed := chosen.get("seed", 0), numbers.Integral):
        raise PeriroiError(f"The seed must be a whole number, not {seed!r}.")
    return int(seed)


def _settings(chosen: dict[str, Any], experiment: Experiment) -> dict[str, Any]:
    """Return every setting of the run, with the recipe's filled in."""
    name, seed = chosen.get("recipe", "default"), seed_of(chosen)
    hashes: dict[str, str] = {}
    check_choice("recipe", name, [*RECIPES])
    changes = {key: value for key, value in chosen.items() if key not in _RUN_SETTINGS}
    if isinstance(weights := changes.get("weights"), str | os.PathLike) and weights not in (PRETRAINED, RANDOM):
        changes["weights"] = os.path.abspath(weights)
        hashes = {"weights_hash": file_hash(Path(weights))} if os.path.isfile(weights) else {}
    recipe = (
        RECIPES[name].for_closed_world(experiment.classes == "eye") if experiment.world == "closed" else RECIPES[name]
    )
    attributes = attributes_of(chosen.get("attributes"), experiment)
    return {
        "recipe": name,
        "seed": seed,
        "attributes": attributes,
        **dataclasses.asdict(recipe.changed(**changes)),
    } | hashes


def _extent(chosen: dict[str, Any]) -> tuple[float, float] | None:
    match chosen.get("extent"):
        case None:
            return None
        case [int() | float() as width, int() | float() as height]:
            return width, height
    raise PeriroiError(f"The extent must be [width, height], such as [1.2, 0.9], not {chosen['extent']!r}.")


@contextmanager
def _threads(workers: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(workers or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)
