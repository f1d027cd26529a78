"""From a manifest to train, val and test manifests that cannot leak."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from periroi.choices import MANIFESTS
from periroi.data.folder import CROPS, find_manifest, layout_of
from periroi.data.identity import people
from periroi.data.keys import keys_of
from periroi.errors import PeriroiError, reporting_io
from periroi.io.files import AnyPath, file_hash, relative
from periroi.io.outputs import claim, locked
from periroi.io.records import versions_of
from periroi.protocols import folder as on_disk
from periroi.protocols.earlier import with_earlier
from periroi.protocols.exclusions import Exclusion, apply_exclusions, read_exclusion, unknown_ids
from periroi.protocols.pair_lists import read_pair_list, resolve_pairs
from periroi.protocols.selection import choose, labelled_rows
from periroi.protocols.settings import SPLITS, ProtocolSettings, parse_shares
from periroi.protocols.staleness import refuse_stale
from periroi.protocols.world import Draw, SplitCounts, World
from periroi.protocols.worlds import world_named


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
    """Split a data set into train, val and test, and write the protocol. A rerun keeps everybody in their split.

    Args:
        name: The data set's name, its folder or a manifest.
        manifests: The folder that holds the data sets.
        out: A name inside the data set's folder, or a path. By default it is the world's name, or "pairs".
        world: "open" splits people, and "closed" each class's photographs.
        split: Percentages for train, val and test, as "70/10/20" or a sequence. The default is the layout's.
        seed: The same seed gives the same split.
        repeats: How many random splits to write.
        classes: Whether a class is one "eye" or a "person".
        min_images: The photographs that a class needs: by default 1 in the open world, and 2 in the closed.
        by_session: In the closed world, test on sessions that training never sees.
        where: Filters that each row must pass, such as "distance<=5".
        all_photos: For FRGC, use every photo and both eyes, not the ADPR paper's subset.
        exclude: People to keep out: files, ids, NAME:train, NAME:val, NAME:test, NAME:all or NAME-subjects.
        pairs: A list of pairs to test on, in the form of LFW's pairs.txt.
        force: Draw the splits afresh, even of a protocol that was edited or made with other settings.

    Raises:
        PeriroiError: The data set, a file or a setting is wrong, or the splits could not be scored.
    """
    manifests = Path(manifests)
    kind = world_named(world, classes)
    with reporting_io():
        manifest = find_manifest(name, manifests)
        layout = "" if pairs else layout_of(manifest)
        folder = _folder(manifest.parent, out or ("pairs" if pairs else world))
        exclusions = _read_exclusions(_listed(exclude), manifests, folder)
        settings = ProtocolSettings(
            world=world,
            split=kind.default_shares(layout) if split is None else parse_shares(split),
            seed=seed,
            repeats=repeats,
            classes=classes,
            min_images=kind.least_photographs if min_images is None else min_images,
            by_session=by_session,
            where=kind.filters(_listed(where), "" if all_photos else layout),
            exclude=[exclusion.portable(folder) for exclusion in exclusions],
            pairs=relative(Path(pairs), folder) if pairs else None,
        )
        kind.check_settings(settings)

        with locked(folder):
            chosen = on_disk.chosen_settings(relative(manifest, folder), settings)
            claim(folder, on_disk.existing_protocol(folder), chosen, force=force)

            # Choose the rows.
            manifest_hash = file_hash(manifest)
            rows = labelled_rows(manifest, manifests)
            excluded = apply_exclusions(str(name), rows, exclusions, manifests)
            keys, left_out = choose(rows, keys_of(rows), excluded, settings, kind)

            # Split them.
            if pairs:
                listed = resolve_pairs(read_pair_list(Path(pairs)), rows[keys["row"]], Path(pairs))
                kind = world_named(world, classes, listed)
            earlier = (splits for _, splits in (() if force else on_disk.read_repeats(folder)))
            draws = [
                kind.draw(rows, with_earlier(keys, rows, next(earlier, {}), kind.tests_strangers), settings, repeat)
                for repeat in range(repeats)
            ]
            if unused := keys.height - sum(counts.eyes for counts in draws[0].counts.values()):
                left_out["unused"] = unused

            record = on_disk.ProtocolRecord(
                world=world,
                seed=seed,
                pair_rule=kind.pair_rule,
                manifest=relative(manifest, folder),
                manifest_hash=manifest_hash,
                manifests=relative(manifests, folder),
                settings=settings,
                exclusions={exclusion.portable(folder): exclusion.fingerprint() for exclusion in exclusions},
                excluded=[on_disk.Person(*person) for person in excluded.iter_rows()],
                left_out=left_out,
                versions=versions_of("numpy", "polars"),
            )
            on_disk.write_protocol(folder, _tables(rows, draws, kind), manifest.parent, record)

    return ProtocolSummary(
        name=str(name),
        folder=folder,
        world=world,
        seed=seed,
        repeats=repeats,
        filters=settings.where,
        splits=draws[0].counts,
        excluded=excluded.height,
        remaining=people(rows).height - excluded.height,
        unknown_ids=unknown_ids(rows, exclusions),
        left_out=left_out,
        unusable_pairs=kind.unusable_pairs() or 0,
    )


def _folder(dataset: Path, out: AnyPath) -> Path:
    """A bare name lies in the data set's folder; anything else is a path."""
    folder = dataset / out if os.fspath(out) == Path(out).name else Path(out)
    if dataset.resolve().is_relative_to(folder.resolve()) or folder.resolve() == (dataset / CROPS).resolve():
        raise PeriroiError(f"{folder} holds the data set itself. Pass --out with a folder for the protocol alone.")
    return folder


def _listed(values: AnyPath | Sequence[AnyPath]) -> list[str]:
    return [os.fspath(values)] if isinstance(values, str | os.PathLike) else [os.fspath(value) for value in values]


def _read_exclusions(texts: list[str], manifests: Path, folder: Path) -> list[Exclusion]:
    exclusions = [read_exclusion(text, manifests) for text in texts]
    for exclusion in exclusions:
        if exclusion.dataset and any(path.resolve().is_relative_to(folder.resolve()) for path in exclusion.files):
            raise PeriroiError(f"--exclude {exclusion.text} reads the protocol that it would replace. Pass --out too.")
        for file in exclusion.files[:1]:
            if file.stem in SPLITS:
                refuse_stale(file.parent.parent if file.parent.match("repeat-*") else file.parent)
    return exclusions


def _tables(rows: pl.DataFrame, draws: list[Draw], world: World) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield each file's name and its rows, one at a time."""
    for number, draw in enumerate(draws, 1):
        place = f"repeat-{number}/" if len(draws) > 1 else ""
        for split, members in draw.members.items():
            yield f"{place}{split}.csv", rows[members]
    yield from world.tables().items()
