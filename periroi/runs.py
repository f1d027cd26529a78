"""A run's folder: run.json, the weights, and fitted.csv, which lists all that the run has seen."""

import dataclasses
import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import safetensors.numpy

from periroi.errors import PeriroiError
from periroi.files import AnyPath, file_hash, read_versioned, replacing, write_json
from periroi.matchers import Matcher
from periroi.roi import Roi, described_roi
from periroi.rows import IDENTITY
from periroi.tables import read_table, write_table
from periroi.wording import changes

FORMAT_VERSION = 1
DESCRIPTION, WEIGHTS, FITTED = "run.json", "weights.safetensors", "fitted.csv"
FITTED_COLUMNS = ("repeat", "split", *IDENTITY, "photo", "crop_hash")
MATCHERS = {"baseline": "periroi.matchers.baseline.Baseline"}  # Imported on use.
_SHAPE = {"kind": str, "settings": {"protocol": str}, "thresholds": [dict], "files": dict}


class Fit(NamedTuple):
    """The matcher of one repeat, its thresholds from val, and the rows that it was fitted or validated on."""

    matcher: Matcher
    thresholds: dict[str, dict[str, dict[str, float]]]
    seen: pl.DataFrame


@dataclasses.dataclass(frozen=True)
class Run:
    folder: Path
    description: dict[str, Any]
    roi: Roi | None
    fits: list[Fit]

    @property
    def protocol(self) -> Path:
        return Path(self.folder, self.description["settings"]["protocol"]).resolve()


def check_replaceable(folder: Path, kind: str, settings: dict[str, Any]) -> None:
    """Refuse to replace a run that the same command would not have written."""
    if (folder / DESCRIPTION).is_file():
        old = read_versioned(folder / DESCRIPTION, FORMAT_VERSION, _SHAPE)
        if changed := changes({"kind": old["kind"], **old["settings"]}, {"kind": kind, **settings}):
            raise PeriroiError(f"{folder} was made with other settings ({changed}). Pass --force, or another --out.")
    elif any((folder / name).exists() for name in (WEIGHTS, FITTED)):
        raise PeriroiError(f"{folder} holds files that periroi did not write. Pass --force, or another --out.")


def save_run(folder: Path, description: dict[str, Any], fits: Sequence[Fit]) -> None:
    """Write a run. run.json holds the other files' hashes, so a stop half-way cannot mix two runs unnoticed."""
    folder.mkdir(parents=True, exist_ok=True)
    weights = {f"{n}.{key}": value for n, fit in enumerate(fits, 1) for key, value in fit.matcher.weights().items()}
    seen = pl.concat(
        [fit.seen.with_columns(repeat=pl.lit(str(n))).select(FITTED_COLUMNS) for n, fit in enumerate(fits, 1)]
    )
    with replacing(folder / WEIGHTS, durable=True) as new_weights, replacing(folder / FITTED, durable=True) as fitted:
        new_weights.write_bytes(safetensors.numpy.save(weights))
        write_table(seen, fitted)
        files = {WEIGHTS: file_hash(new_weights), FITTED: file_hash(fitted)}
        head = {"format": "periroi-run", "format_version": FORMAT_VERSION}
        write_json(
            folder / DESCRIPTION, head | description | {"thresholds": [f.thresholds for f in fits], "files": files}
        )


def load_run(path: AnyPath) -> Run:
    folder = Path(path)
    if not (folder / DESCRIPTION).is_file():
        raise PeriroiError(f"{folder} is no run: it has no {DESCRIPTION}. Make one with periroi baseline.")
    description = read_versioned(folder / DESCRIPTION, FORMAT_VERSION, _SHAPE)
    if description["kind"] not in MATCHERS:
        raise PeriroiError(f"{folder} is a run of the kind {description['kind']!r}. Upgrade periroi to use it.")
    for name in WEIGHTS, FITTED:
        if not (folder / name).is_file() or file_hash(folder / name) != description["files"].get(name):
            raise PeriroiError(
                f"{folder / name} is missing or was changed, so leaks cannot be ruled out. Fit the run again."
            )
    module, _, name = MATCHERS[description["kind"]].rpartition(".")
    kind: type[Matcher] = getattr(importlib.import_module(module), name)
    weights = safetensors.numpy.load_file(folder / WEIGHTS)
    seen = read_table(folder / FITTED, set(FITTED_COLUMNS).issubset, ", ".join(FITTED_COLUMNS))
    fits = [
        Fit(
            kind.load({key.partition(".")[2]: value for key, value in weights.items() if key.startswith(f"{n}.")}),
            thresholds,
            seen.filter(repeat=str(n)),
        )
        for n, thresholds in enumerate(description["thresholds"], 1)
    ]
    roi = description["settings"].get("roi")
    return Run(folder, description, described_roi(roi) if roi else None, fits)
