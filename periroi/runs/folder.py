"""A run's folder: run.json, the weights, and fitted.csv, which lists all that the run has seen."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import msgspec
import polars as pl
import safetensors.numpy

from periroi.data.columns import CROP_HASH, FINGERPRINT, LEAST_COVERAGE
from periroi.data.identity import PERSON
from periroi.io.files import digest, file_hash, replacing
from periroi.io.outputs import FOREIGN, Existing
from periroi.io.records import StoredRecord
from periroi.io.tables import write_table
from periroi.matchers.interface import Matcher, Weights
from periroi.roi import StoredRoi
from periroi.scoring.assessment import Thresholds

RECORD, WEIGHTS, FITTED = "run.json", "weights.safetensors", "fitted.csv"
UNFINISHED = ".unfinished"
FITTED_COLUMNS = ("repeat", "split", *PERSON, "source_hash", "photo", CROP_HASH)  # FINGERPRINT may follow.
_LEAST_FRAMED_COVERAGE = 0.25  # Half the width and half the height.


class Fit(NamedTuple):
    """The matcher of one repeat, with the `thresholds` at which `evaluate` counts errors. Val set them."""

    matcher: Matcher
    thresholds: Thresholds


class CommonSettings(msgspec.Struct, frozen=True):
    """The settings that every kind of run has. `roi` is None where periroi cut none of its crops.

    `frames` is the share of its training crops that were cut to the frame of a close-up.
    """

    protocol: str
    seed: int
    roi: StoredRoi | None
    frames: float = 0

    @property
    def least_coverage(self) -> float:
        """How much of the region a photo must fill. A run that has learnt from close frames takes them."""
        return _LEAST_FRAMED_COVERAGE if self.frames else LEAST_COVERAGE


class RunPlan(StoredRecord, frozen=True, kw_only=True):
    """What a run is to be made from. `data` hashes all that it learns from."""

    FORMAT: ClassVar[str] = "periroi-run"

    kind: str
    world: str
    settings: dict[str, Any]
    data: str

    def __post_init__(self) -> None:
        self.common()  # Damaged settings then show as the record is read.

    def common(self) -> CommonSettings:
        return msgspec.convert(self.settings, CommonSettings)

    def chosen(self) -> dict[str, Any]:
        """Return what tells one fitting command from another."""
        return {"kind": self.kind, **self.settings}


class RunRecord(RunPlan, frozen=True, kw_only=True):
    """run.json. Its lists have an item for each repeat, and `files` holds the other files' hashes."""

    val_eer: dict[str, float]
    thresholds: list[Thresholds]
    models: list[dict[str, Any]]
    files: dict[str, str]

    @property
    def fingerprint(self) -> str:
        """A hash that changes with whatever could change a score, or the people who were trained on."""
        region = json.dumps(self.settings["roi"], sort_keys=True)
        return digest(f"{self.kind} {region} {self.data} {self.files.get(WEIGHTS)}".encode())

    def vouches_for(self, path: Path) -> bool:
        return path.is_file() and file_hash(path) == self.files.get(path.name)


def existing_runs(folder: Path) -> list[Existing]:
    """Return what a folder holds: an unfinished run, which is the newer, and a finished one."""
    found = []
    if (folder / UNFINISHED / RECORD).is_file():
        plan = RunPlan.read(folder / UNFINISHED / RECORD)
        found.append(Existing(settings=plan.chosen(), state="holds an unfinished run"))
    if (folder / RECORD).is_file():
        record = RunRecord.read(folder / RECORD)
        is_whole = record.vouches_for(folder / WEIGHTS) and record.vouches_for(folder / FITTED)
        found.append(Existing(settings=record.chosen(), inputs=record.data if is_whole else None))
    elif (folder / WEIGHTS).exists() or (folder / FITTED).exists():
        found.append(Existing(loss=FOREIGN))
    return found


@contextmanager
def unfinished(folder: Path, plan: RunPlan) -> Iterator[None]:
    """Hold a fit's state until the block succeeds. An earlier state stays only if it had the same plan."""
    place = folder / UNFINISHED
    if not ((place / RECORD).is_file() and plan.says_the_same(RunPlan.read(place / RECORD))):
        shutil.rmtree(place, ignore_errors=True)
        place.mkdir(parents=True)
        plan.write(place / RECORD)
    try:
        yield
    except BaseException:
        if not any(place.glob("*/*")):  # There is nothing to lose, so other settings need no --force.
            shutil.rmtree(place)
        raise
    shutil.rmtree(place)


def save_run(
    folder: Path, plan: RunPlan, fits: Sequence[Fit], seen: Sequence[pl.DataFrame], val_eer: dict[str, float]
) -> RunRecord:
    """Write a run. run.json holds the other files' hashes, so a stop half-way cannot mix two runs unnoticed."""
    weights: Weights = {}
    fitted = []
    for repeat, (fit, rows) in enumerate(zip(fits, seen, strict=True), 1):
        weights |= {f"{repeat}.{name}": values for name, values in fit.matcher.weights().items()}
        columns = (*FITTED_COLUMNS, FINGERPRINT) if FINGERPRINT in rows.columns else FITTED_COLUMNS
        fitted.append(rows.with_columns(repeat=pl.lit(str(repeat))).select(columns))
    with (
        replacing(folder / WEIGHTS, durable=True) as weights_file,
        replacing(folder / FITTED, durable=True) as fitted_file,
    ):
        weights_file.write_bytes(safetensors.numpy.save(weights))
        write_table(pl.concat(fitted, how="diagonal"), fitted_file)
        record = RunRecord(
            **msgspec.structs.asdict(plan),
            val_eer=val_eer,
            thresholds=[fit.thresholds for fit in fits],
            models=[fit.matcher.about() for fit in fits],
            files={WEIGHTS: file_hash(weights_file), FITTED: file_hash(fitted_file)},
        )
        record.write(folder / RECORD)
    return record
