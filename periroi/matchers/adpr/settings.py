"""A training's settings: options override a config file, which overrides the recipe."""

import dataclasses
import numbers
import os
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from adpr_model import RECIPES, Recipe
from adpr_model.backbones import PRETRAINED, RANDOM
from adpr_model.tuning import STRUCTURE
from periroi.choices import check_choice
from periroi.data.columns import ADDED, COPY_GROUP, FINGERPRINT
from periroi.data.values import PERSONAL
from periroi.errors import PeriroiError
from periroi.io.files import AnyPath, file_hash
from periroi.io.headers import column_name
from periroi.io.text import read_text
from periroi.protocols.world import World

Config = AnyPath | Mapping[str, Any] | None

_BESIDE_THE_RECIPE = ("recipe", "attributes", "seed", "extent")
_NOT_ATTRIBUTES = ("subject", "path", "source", "photo", "source_hash", FINGERPRINT, COPY_GROUP, *ADDED)
# How the recipes of release 0.1.0 differ from today's. None is for a setting that it lacked.
_RELEASED: dict[str, dict[str, Any]] = {
    "default": {"width": None, "frames": None, "back_end": None},
    "paper": {"batch_norm": False, "width": None, "frames": None, "back_end": None},
}


def read_config(config: Config) -> dict[str, Any]:
    """Return the settings of a mapping or a TOML file, in which a path is taken from the file's folder."""
    if config is None or isinstance(config, Mapping):
        return _known(config or {}, "config")
    try:
        settings = _known(tomllib.loads(read_text(Path(config))), os.fspath(config))
    except tomllib.TOMLDecodeError as error:
        raise PeriroiError(f"{config} is not TOML: {error}. Write lines such as: recipe = 'paper'") from None
    if _names_a_file(settings.get("weights")):
        settings["weights"] = Path(config).parent / settings["weights"]
    return settings


def complete_settings(
    chosen: Mapping[str, Any], world: World, columns: Sequence[str], start: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Return every setting of a run, with the recipe's filled in.

    `columns` are the manifests', and `start` holds the settings of a run to start from.
    """
    name = chosen.get("recipe", start["recipe"] if start else "default")
    check_choice("recipe", name, [*RECIPES])
    recipe = RECIPES[name] if world.tests_strangers else RECIPES[name].for_closed_world(world.compares_sides)

    changes = {key: value for key, value in chosen.items() if key not in _BESIDE_THE_RECIPE}
    if start:
        recipe = _carrying_on(recipe, start, changes)
    hashes = {}
    if _names_a_file(changes.get("weights")):
        changes["weights"] = os.path.abspath(changes["weights"])
        if os.path.isfile(changes["weights"]):
            hashes["weights_hash"] = file_hash(Path(changes["weights"]))

    own = {"recipe": name, "seed": seed_of(chosen), "attributes": attributes_of(chosen.get("attributes"), columns)}
    return own | dataclasses.asdict(recipe.changed(**changes)) | hashes


def released_settings(chosen: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `settings` that release 0.1.0 made of the same choices, so that its runs are left as they are."""
    return {**settings} | {name: value for name, value in _RELEASED[settings["recipe"]].items() if name not in chosen}


def _carrying_on(recipe: Recipe, start: Mapping[str, Any], changes: Mapping[str, Any]) -> Recipe:
    """Return the recipe for the network of a run to start from, which no change may alter."""
    known = {"width": RECIPES["paper"].width, **start}  # 0.1.0 had only that width.
    tuning = recipe.for_tuning().changed(**{name: known[name] for name in STRUCTURE})
    for name in (*STRUCTURE, "weights"):
        if name in changes and (name == "weights" or tuning.changed(**{name: changes[name]}) != tuning):
            raise PeriroiError(f"The run to start from decides the setting {name}. Leave it out, or leave out --from.")
    return tuning


def attributes_of(wanted: object, columns: Sequence[str]) -> list[str]:
    """Return the columns that `--attributes` names: by default, gender and ethnicity."""
    if wanted is None:
        return [*PERSONAL]
    texts = wanted if isinstance(wanted, list | tuple) else [wanted]
    parts = [column_name(part) for text in texts for part in str(text).split(",")]
    names = [*dict.fromkeys(filter(None, parts))]
    if names == ["none"]:
        return []
    labels = [name for name in columns if name not in _NOT_ATTRIBUTES and not name.startswith("#")]
    if unknown := [name for name in names if name not in labels]:
        raise PeriroiError(f"The attribute {unknown[0]!r} is no label here. Choose none, or from: {', '.join(labels)}.")
    return names


def seed_of(chosen: Mapping[str, Any]) -> int:
    seed = chosen.get("seed", 0)
    if not isinstance(seed, numbers.Integral):
        raise PeriroiError(f"The seed must be a whole number, not {seed!r}.")
    return int(seed)


def extent_of(chosen: Mapping[str, Any]) -> tuple[float, float] | None:
    match chosen.get("extent"):
        case None:
            return None
        case [int() | float() as width, int() | float() as height]:
            return width, height
    raise PeriroiError(f"The extent must be [width, height], such as [1.2, 0.9], not {chosen['extent']!r}.")


def _names_a_file(weights: object) -> bool:
    return isinstance(weights, str | os.PathLike) and weights not in (PRETRAINED, RANDOM)


def _known(table: Mapping[str, Any], where: str) -> dict[str, Any]:
    settings = {column_name(name): value for name, value in table.items()}
    known = (*_BESIDE_THE_RECIPE, *vars(Recipe()))
    if unknown := [name for name in settings if name not in known]:
        raise PeriroiError(f"{where} has the unknown setting {unknown[0]!r}. The settings are: {', '.join(known)}.")
    if len(settings) < len(table):
        raise PeriroiError(f"{where} has one setting under two spellings. Remove one.")
    return settings
