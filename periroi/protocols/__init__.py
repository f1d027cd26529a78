"""From a manifest to train, val and test manifests that cannot leak."""

import dataclasses
import itertools
import json
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from periroi import store
from periroi.choices import MANIFESTS
from periroi.errors import PeriroiError, reporting_io
from periroi.io.files import AnyPath, file_hash, locked
from periroi.protocols import folder as on_disk
from periroi.protocols.exclusions import Exclusion, check_enough_remain, excluded_people, read_exclusion, unknown_ids
from periroi.protocols.groups import keys_of
from periroi.protocols.pair_lists import read_pair_list, resolve_pairs
from periroi.protocols.pairs import PAIR_RULES
from periroi.protocols.selection import choose, labelled_rows
from periroi.protocols.settings import Settings, filters_for, shares_for
from periroi.protocols.splitting import SplitCounts, split_listed, split_rows
from periroi.rows import people, relative


@dataclass(frozen=True)
class ProtocolSummary:
    """What `protocol` wrote.

    `splits` describes the first repeat. `excluded` and `remaining` count the manifest's people, and
    `left_out` counts rows by reason. `unusable_pairs` are listed pairs that lack a crop, and
    `unknown_ids` are ids to exclude that fit nobody.
    """

    name: str
    folder: Path
    world: str
    seed: int
    repeats: int
    filters: list[str]
    splits: dict[str, SplitCounts]
    excluded: int
    remaining: int
    unknown_ids: list[str]
    left_out: dict[str, int]
    unusable_pairs: int


def protocol(
    name: AnyPath,
    *,
    manifests: AnyPath = MANIFESTS,
    out: AnyPath | None = None,
    world: str = "open",
    split: str | Sequence[float] | None = None,
    seed: int = 0,
    repeats: int = 1,
    classes: str = "eye",
    min_images: int | None = None,
    by_session: bool = False,
    where: str | Sequence[str] = (),
    all_photos: bool = False,
    exclude: AnyPath | Sequence[AnyPath] = (),
    pairs: AnyPath | None = None,
    force: bool = False,
) -> ProtocolSummary:
    """Split a data set, given by its name, its folder or its manifest, and write the protocol.

    The options are those of `periroi protocol`. A mistake raises `PeriroiError`.
    """
    manifests = Path(manifests)
    with reporting_io(), ExitStack() as writing:
        manifest = store.find_manifest(name, manifests)
        layout = "" if pairs else store.layout_of(manifest)
        folder = _folder(manifest.parent, out or ("pairs" if pairs else world))
        settings = Settings(
            world=world,
            split=shares_for(split, layout, world),
            seed=seed,
            repeats=repeats,
            classes=classes,
            min_images=(2 if world == "closed" else 1) if min_images is None else min_images,
            by_session=by_session,
            where=filters_for(_listed(where), layout, world, all_photos),
        )
        exclusions = [read_exclusion(text, manifests) for text in _listed(exclude)]
        description = _describe(manifest, folder, manifests, settings, exclusions, pairs)
        writing.enter_context(locked(folder))
        if not force:
            on_disk.check_replaceable(folder, description)

        rows = labelled_rows(manifest, manifests)
        everybody = people(rows)
        excluded = people(pl.concat([everybody.clear(), *(excluded_people(rows, e, manifests) for e in exclusions)]))
        remaining = everybody.height - excluded.height
        check_enough_remain(str(name), everybody.height, remaining, exclusions, manifests)
        keys, left_out = choose(rows, keys_of(rows), excluded, settings)

        listed = resolve_pairs(read_pair_list(Path(pairs)), rows[keys["row"]], Path(pairs)) if pairs else None
        draws = [
            split_rows(keys, settings, repeat) if listed is None else split_listed(rows, keys, listed, settings, repeat)
            for repeat in range(repeats)
        ]
        if unused := keys.height - sum(counts.eyes for counts in draws[0].counts.values()):
            left_out["unused"] = unused
        tables = (
            (f"repeat-{number}/{split}.csv" if repeats > 1 else f"{split}.csv", rows[members])
            for number, draw in enumerate(draws, 1)
            for split, members in draw.members.items()
        )
        description |= {"excluded": excluded.to_dicts(), "left_out": left_out}
        extras = [] if listed is None else [(on_disk.PAIRS, listed)]
        on_disk.write_protocol(folder, itertools.chain(tables, extras), manifest.parent, description)

    return ProtocolSummary(
        name=str(name),
        folder=folder,
        world=world,
        seed=seed,
        repeats=repeats,
        filters=settings.where,
        splits=draws[0].counts,
        excluded=excluded.height,
        remaining=remaining,
        unknown_ids=unknown_ids(rows, exclusions),
        left_out=left_out,
        unusable_pairs=0 if listed is None else int((~listed["usable"]).sum()),
    )


def _folder(dataset: Path, out: AnyPath) -> Path:
    """A bare name lies in the data set's folder; anything else is a path."""
    folder = dataset / out if os.fspath(out) == Path(out).name else Path(out)
    if dataset.resolve().is_relative_to(folder.resolve()) or folder.resolve() == (dataset / store.CROPS).resolve():
        raise PeriroiError(f"{folder} holds the data set itself. Pass --out with a folder for the protocol alone.")
    return folder


def _listed(values: AnyPath | Sequence[AnyPath]) -> list[str]:
    return [os.fspath(values)] if isinstance(values, str | os.PathLike) else [os.fspath(value) for value in values]


def _describe(
    manifest: Path,
    folder: Path,
    manifests: Path,
    settings: Settings,
    exclusions: list[Exclusion],
    pairs: AnyPath | None,
) -> dict[str, object]:
    for exclusion in exclusions:
        if any(path.resolve().is_relative_to(folder.resolve()) for path in exclusion.files if exclusion.dataset):
            raise PeriroiError(f"--exclude {exclusion.text} reads the protocol that it would replace. Pass --out too.")
    inputs = {"exclude": [e.portable(folder) for e in exclusions], "pairs": pairs and relative(Path(pairs), folder)}
    return {
        "world": settings.world,
        "seed": settings.seed,
        "pair_rule": PAIR_RULES["listed" if pairs else settings.world],
        "manifest": relative(manifest, folder),
        "manifest_hash": file_hash(manifest),
        "manifests": relative(manifests, folder),
        "settings": json.loads(json.dumps(dataclasses.asdict(settings))) | inputs,
        "exclusions": {exclusion.portable(folder): exclusion.fingerprint() for exclusion in exclusions},
    }
