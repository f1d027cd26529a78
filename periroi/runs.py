"""A run's folder: run.json, the weights, and fitted.csv, which lists all that the run has seen."""

import dataclasses
import functools
import importlib
import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import safetensors.numpy

from periroi.errors import PeriroiError
from periroi.io.files import AnyPath, file_hash, read_versioned, replacing, write_json
from periroi.io.tables import read_table, write_table
from periroi.matchers import Matcher
from periroi.roi import Roi, described_roi
from periroi.rows import IDENTITY, relative
from periroi.scoring.decisions import Tail
from periroi.wording import changes, command, count

FORMAT_VERSION = 1
DESCRIPTION, WEIGHTS, FITTED = "run.json", "weights.safetensors", "fitted.csv"
UNFINISHED = ".unfinished"
_HEAD = {"format": "periroi-run", "format_version": FORMAT_VERSION}
FITTED_COLUMNS = ("repeat", "split", *IDENTITY, "photo", "crop_hash")
MATCHERS = {"baseline": "periroi.matchers.baseline.Baseline", "adpr": "periroi.matchers.adpr.Adpr"}
COMMANDS = {"baseline": "baseline", "adpr": "train"}
_SHAPE = {
    "kind": str,
    "settings": {"protocol": str},
    "thresholds": [dict],
    "impostors": [dict],
    "models": [dict],
    "files": dict,
}


class Fit(NamedTuple):
    """The matcher of one repeat, and its thresholds from val.

    `impostors` holds, for each view, the rates at which val's impostor pairs pass some scores.
    """

    matcher: Matcher
    thresholds: dict[str, dict[str, dict[str, float]]]
    impostors: dict[str, Tail]


@dataclasses.dataclass(frozen=True)
class Run:
    folder: Path
    description: dict[str, Any]
    roi: Roi | None
    fits: list[Fit]

    @property
    def protocol(self) -> Path:
        return Path(self.folder, self.description["settings"]["protocol"]).resolve()

    @functools.cached_property
    def seen(self) -> pl.DataFrame:
        """The rows that each repeat was fitted or validated on."""
        path = _unchanged(self.folder / FITTED, self.description)
        return read_table(path, set(FITTED_COLUMNS).issubset, ", ".join(FITTED_COLUMNS))

    def fit(self, repeat: int) -> Fit:
        if not 1 <= repeat <= len(self.fits):
            raise PeriroiError(f"{self.folder} has {count(len(self.fits), 'repeat')}, so there is no repeat {repeat}.")
        return self.fits[repeat - 1]

    def narrower(self, own: Roi) -> str:
        """Say how to fit this run on a region that a data set can fill."""
        extent, settings = f"{own.extent[0]:g}x{own.extent[1]:g}", self.description["settings"]
        recipe = ("--recipe", settings["recipe"]) if "recipe" in settings else ()
        options = *recipe, "--extent", extent, "--out", f"{self.folder}-{extent}"
        fit = command(COMMANDS[self.description["kind"]], relative(self.protocol, Path()), *options)
        return f"Fit a run on the narrower region, and use that: {fit}"


def matcher_class(kind: str) -> type[Matcher]:
    """Import a kind's matcher, which is slow for some."""
    module, _, name = MATCHERS[kind].rpartition(".")
    found: type[Matcher] = getattr(importlib.import_module(module), name)
    return found


def check_replaceable(folder: Path, kind: str, settings: dict[str, Any]) -> None:
    """Refuse to replace a run that the same command would not have written. An unfinished one is the newer."""
    if path := next(filter(Path.is_file, (folder / UNFINISHED / DESCRIPTION, folder / DESCRIPTION)), None):
        old = read_versioned(path, FORMAT_VERSION, {"kind": str, "settings": dict})
        if changed := changes({"kind": old["kind"], **old["settings"]}, {"kind": kind, **settings}):
            made = "was made" if path.parent == folder else "holds an unfinished run"
            raise PeriroiError(f"{folder} {made} with other settings ({changed}). Pass --force, or another --out.")
    elif any((folder / name).exists() for name in (WEIGHTS, FITTED)):
        raise PeriroiError(f"{folder} holds files that periroi did not write. Pass --force, or another --out.")


@contextmanager
def unfinished(folder: Path, description: dict[str, Any]) -> Iterator[None]:
    """Hold a fit's state until the block succeeds. An earlier state stays only if it had the same settings and data."""
    path, begun = folder / UNFINISHED / DESCRIPTION, _HEAD | description
    if not (path.is_file() and json.loads(path.read_bytes()) == begun):
        shutil.rmtree(path.parent, ignore_errors=True)
        path.parent.mkdir(parents=True)
        write_json(path, begun)
    try:
        yield
    except BaseException:
        if not any(path.parent.glob("*/*")):  # There is nothing to lose, so other settings need no --force.
            shutil.rmtree(path.parent)
        raise
    shutil.rmtree(path.parent)


def finished_run(folder: Path, description: dict[str, Any]) -> Run | None:
    """Return the folder's run, if it is whole and has these settings and data."""
    with suppress(PeriroiError):
        run = load_run(folder)
        _unchanged(folder / FITTED, run.description)
        return run if description.items() <= run.description.items() else None
    return None


def save_run(folder: Path, description: dict[str, Any], fits: Sequence[Fit], seen: Sequence[pl.DataFrame]) -> None:
    """Write a run. run.json holds the other files' hashes, so a stop half-way cannot mix two runs unnoticed."""
    weights = {f"{n}.{key}": value for n, fit in enumerate(fits, 1) for key, value in fit.matcher.weights().items()}
    rows = pl.concat(part.with_columns(repeat=pl.lit(str(n))).select(FITTED_COLUMNS) for n, part in enumerate(seen, 1))
    with replacing(folder / WEIGHTS, durable=True) as new_weights, replacing(folder / FITTED, durable=True) as fitted:
        new_weights.write_bytes(safetensors.numpy.save(weights))
        write_table(rows, fitted)
        files = {WEIGHTS: file_hash(new_weights), FITTED: file_hash(fitted)}
        each = {
            "thresholds": [fit.thresholds for fit in fits],
            "impostors": [fit.impostors for fit in fits],
            "models": [fit.matcher.about() for fit in fits],
        }
        write_json(folder / DESCRIPTION, _HEAD | description | each | {"files": files})


def load_run(path: AnyPath) -> Run:
    folder = Path(path)
    if not (folder / DESCRIPTION).is_file():
        stopped = (folder / UNFINISHED).is_dir()
        remedy = "Run its command again to finish it" if stopped else "Make one with periroi train or baseline"
        raise PeriroiError(f"{folder} is no run: it has no {DESCRIPTION}. {remedy}.")
    description = read_versioned(folder / DESCRIPTION, FORMAT_VERSION, _SHAPE)
    if description["kind"] not in MATCHERS:
        raise PeriroiError(f"{folder} is a run of the kind {description['kind']!r}. Upgrade periroi to use it.")
    kind = matcher_class(description["kind"])
    weights = safetensors.numpy.load_file(_unchanged(folder / WEIGHTS, description))
    per_repeat = (description[key] for key in ("thresholds", "impostors", "models"))
    fits = [
        Fit(
            kind.load({key.partition(".")[2]: w for key, w in weights.items() if key.startswith(f"{n}.")}, about),
            thresholds,
            impostors,
        )
        for n, (thresholds, impostors, about) in enumerate(zip(*per_repeat, strict=True), 1)
    ]
    roi = description["settings"].get("roi")
    return Run(folder, description, described_roi(roi) if roi else None, fits)


def _unchanged(path: Path, description: dict[str, Any]) -> Path:
    if not path.is_file() or file_hash(path) != description["files"].get(path.name):
        raise PeriroiError(f"{path} is missing or was changed, so leaks cannot be ruled out. Fit the run again.")
    return path
