"""A protocol, loaded for fitting and testing."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from periroi.data.columns import FILE
from periroi.data.dataset import DataSet, with_crop_hashes
from periroi.data.folder import all_manifests
from periroi.data.origins import with_files
from periroi.errors import PeriroiError
from periroi.io.files import AnyPath
from periroi.protocols import folder as on_disk
from periroi.protocols.pair_lists import PAIRS, read_stored_pairs
from periroi.protocols.staleness import refuse_stale
from periroi.protocols.trials import Trials
from periroi.protocols.world import Splits, World
from periroi.wording import command, some


@dataclass(frozen=True)
class Protocol:
    """Splits that do not leak, and their trials.

    Attributes:
        folder: Where its splits lie.
        dataset: The folder of the manifest that it was made from.
        world: What kind of test it is.
        seed: That of its split, which also draws its galleries.
        repeats: The splits of each repeat, without the empty ones.
        photos: Where the user says that the photos are now.
        population_is_guessed: True where neither the splits nor all their crops come from one of periroi's data sets.
    """

    folder: Path
    dataset: Path
    world: World
    seed: int
    repeats: list[Splits]
    photos: AnyPath | None
    population_is_guessed: bool

    @property
    def name(self) -> str:
        """Such as "study/open"."""
        folder = self.folder.resolve()
        if folder.is_relative_to(self.dataset):
            return folder.relative_to(self.dataset.parent).as_posix()
        return self.folder.name

    @property
    def columns(self) -> list[str]:
        return [*dict.fromkeys(name for rows in self.repeats[0].values() for name in rows.columns)]

    def data(self, rows: pl.DataFrame) -> DataSet:
        return DataSet(rows, self.dataset, self.photos)

    def manifest_paths(self, rows: pl.DataFrame) -> pl.Series:
        """Return each crop's path from the data set's folder, which is how its manifest has it."""
        folders = rows[FILE].str.replace(r"[^/\\]*$", "")
        ways = {folder: Path(os.path.relpath(folder, self.dataset)).as_posix() + "/" for folder in folders.unique()}
        paths = folders.replace(ways) + rows[FILE].str.extract(r"([^/\\]*)$")
        return paths.str.strip_prefix("./").alias("path")

    def trials(self, splits: Splits, split: str) -> tuple[DataSet, Trials]:
        """Return the rows that a split's trials number, and those trials."""
        rows, trials = self.world.trials(splits, split, self.seed)
        return self.data(rows), trials


def load_protocol(name: AnyPath, manifests: Path, photos: AnyPath | None, using: Collection[str]) -> Protocol:
    """Read a protocol, given by its folder, as NAME/PROTOCOL, or as NAME for the open one. It must not leak.

    The crops of the splits in `using` must be there, and are hashed.
    """
    folder = _find(name, manifests)
    refuse_stale(folder)
    record = on_disk.read_record(folder)
    repeats = [
        {split: with_files(rows, place) for split, rows in splits.items() if rows.height}
        for place, splits in on_disk.read_repeats(folder)
    ]
    has_pairs = (folder / PAIRS).is_file() and "test" in repeats[0]
    world = on_disk.world_of(folder, pairs=read_stored_pairs(folder / PAIRS, repeats[0]["test"]) if has_pairs else None)
    for splits in repeats:
        _refuse_leaks(folder, world, splits)
        for split in splits.keys() & using:
            splits[split] = with_crop_hashes(splits[split])

    if record:
        dataset: Path | None = (folder / record.manifest).resolve().parent
    else:
        dataset = on_disk.sole_origin(rows for splits in repeats for rows in splits.values())
    seed = record.seed if record else 0
    return Protocol(folder, dataset or folder.resolve(), world, seed, repeats, photos, dataset is None)


def _find(name: AnyPath, manifests: Path) -> Path:
    for place in name, Path(name, on_disk.DEFAULT_NAME):
        if folder := on_disk.find_protocol(place, manifests):
            return folder
    datasets = (manifest.parent for manifest in all_manifests(manifests))
    known = [f"{dataset.name}/{place.name}" for dataset in datasets for place in on_disk.protocols_of(dataset)]
    example = command("protocol", Path(name).name if (manifests / name).is_dir() else "NAME", manifests=manifests)
    raise PeriroiError(
        f"{name} is no protocol: it has no train.csv, val.csv or test.csv. "
        f"{manifests} holds: {some(known) or 'none'}. Make one with: {example}"
    )


def _refuse_leaks(folder: Path, world: World, splits: Splits) -> None:
    for fault in world.leaks(splits):
        if len(fault.cases):
            raise PeriroiError(f"{folder}: {fault.message}: {some(sorted(fault.cases), 3)}. periroi check lists all.")
