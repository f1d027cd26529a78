"""Makes a protocol from its settings: chooses the rows, splits them, and writes the folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from periroi.data.identity import people
from periroi.data.keys import keys_of
from periroi.errors import PeriroiError
from periroi.io.files import file_hash, relative
from periroi.io.outputs import claim
from periroi.io.records import versions_of
from periroi.protocols import folder as on_disk
from periroi.protocols.earlier import with_earlier
from periroi.protocols.exclusions import Exclusion, apply_exclusions, unknown_ids
from periroi.protocols.folds import deal_folds
from periroi.protocols.pair_lists import read_pair_list, resolve_pairs
from periroi.protocols.selection import choose, labelled_rows
from periroi.protocols.settings import ProtocolSettings
from periroi.protocols.sharing import Rebuilt, pair_eyes, read_shared
from periroi.protocols.world import Draw, World
from periroi.protocols.worlds import world_named
from periroi.wording import some


class Made(NamedTuple):
    """A protocol's draw for each repeat. `excluded` and `remaining` count people, and `left_out` rows."""

    settings: ProtocolSettings
    world: World
    draws: list[Draw]
    excluded: int
    remaining: int
    left_out: dict[str, int]
    unknown_ids: list[str]
    rebuilt: Rebuilt | None = None


class _Drawn(NamedTuple):
    """The manifest's `rows`, which each of the `draws` numbers."""

    rows: pl.DataFrame
    world: World
    draws: list[Draw]
    left_out: dict[str, int]
    rebuilt: Rebuilt | None = None


@dataclass(frozen=True)
class Making:
    """`name` is the data set's as the user gave it, and `folder` the protocol's, which the caller has locked."""

    name: str
    manifest: Path
    manifests: Path
    folder: Path
    settings: ProtocolSettings
    exclusions: Sequence[Exclusion]

    def run(self, force: bool) -> Made:
        chosen = on_disk.chosen_settings(relative(self.manifest, self.folder), self.settings)
        claim(self.folder, on_disk.existing_protocol(self.folder), chosen, force=force)
        manifest_hash = file_hash(self.manifest)
        rows = labelled_rows(self.manifest, self.manifests)
        excluded = apply_exclusions(self.name, rows, self.exclusions, self.manifests)
        if self.settings.shared:
            drawn = self._rebuild(rows, self._file(self.settings.shared))
        else:
            drawn = self._draw(rows, excluded, force)

        record = on_disk.ProtocolRecord(
            world=self.settings.world,
            seed=self.settings.seed,
            pair_rule=drawn.world.pair_rule,
            manifest=relative(self.manifest, self.folder),
            manifest_hash=manifest_hash,
            manifests=relative(self.manifests, self.folder),
            settings=self.settings,
            exclusions={exclusion.portable(self.folder): exclusion.fingerprint() for exclusion in self.exclusions},
            excluded=[on_disk.Person(*person) for person in excluded.iter_rows()],
            left_out=drawn.left_out,
            versions=versions_of("numpy", "polars"),
        )
        on_disk.write_protocol(self.folder, _tables(drawn), self.manifest.parent, record)
        return Made(
            settings=self.settings,
            world=drawn.world,
            draws=drawn.draws,
            excluded=excluded.height,
            remaining=people(rows).height - excluded.height,
            left_out=drawn.left_out,
            unknown_ids=unknown_ids(rows, [*self.exclusions]),
            rebuilt=drawn.rebuilt,
        )

    def _draw(self, rows: pl.DataFrame, excluded: pl.DataFrame, force: bool) -> _Drawn:
        settings = self.settings
        keys, left_out = choose(rows, keys_of(rows), excluded, settings, world_named(settings.world, settings.classes))
        world = self._world(rows[keys["row"]])
        parts = (
            world.split(rows, own, settings, repeat) for repeat, own in enumerate(self._keys(keys, rows, world, force))
        )
        draws = [world.draw(rows, own, settings) for own in parts]
        return _Drawn(rows, world, draws, left_out | _unused(keys, draws))

    def _keys(self, keys: pl.DataFrame, rows: pl.DataFrame, world: World, force: bool) -> Iterator[pl.DataFrame]:
        """Yield each repeat's keys, with the splits that they had before and, where there are folds, their fold."""
        earlier = (splits for _, splits in (() if force else on_disk.read_repeats(self._earlier())))
        repeats = range(self.settings.repeats)
        by_repeat = (with_earlier(keys, rows, next(earlier, {}), world.tests_strangers) for _ in repeats)
        if not self.settings.folds:
            return by_repeat
        by_fold = [*by_repeat]
        folds = deal_folds(by_fold, self.settings.seed)
        return (own.with_columns(fold=folds) for own in by_fold)

    def _earlier(self) -> Path:
        """Return the protocol whose people keep their splits.

        A new test across conditions follows the open protocol of the same settings, so that its runs serve for both.
        """
        plain = self.manifest.parent / on_disk.DEFAULT_NAME
        if on_disk.is_protocol(self.folder) or not any(self.settings.conditions):
            return self.folder
        record = on_disk.read_record(plain)
        is_alike = record and record.settings.without_conditions() == self.settings.without_conditions()
        return plain if is_alike else self.folder

    def _rebuild(self, rows: pl.DataFrame, file: Path) -> _Drawn:
        shared = read_shared(file)
        pairing = pair_eyes(shared, rows)
        rows = pairing.rows
        keys = keys_of(rows)
        world = self._world(rows[pairing.shared["row"].drop_nulls().unique()])
        draws = [
            world.draw(rows, pairing.parts(keys, repeat), self.settings) for repeat in range(self.settings.repeats)
        ]
        for draw in draws:
            for fault in world.leaks({split: rows[members] for split, members in draw.members.items()}):
                if len(fault.cases):
                    cases = some(sorted(fault.cases), 3)
                    raise PeriroiError(f"The splits of {file} leak on these photos. {fault.message}: {cases}.")
        return _Drawn(rows, world, draws, _unused(keys, draws), pairing.outcome(shared, draws))

    def _world(self, chosen: pl.DataFrame) -> World:
        """Return the world of the `chosen` rows."""
        listed = None
        if self.settings.pairs:
            file = self._file(self.settings.pairs)
            listed = resolve_pairs(read_pair_list(file), chosen, file)
        world = world_named(self.settings.world, self.settings.classes, listed, self.settings.conditions)
        world.check_rows(chosen)
        return world

    def _file(self, stored: str) -> Path:
        """Settings name a file from the protocol's folder, and messages from the current one."""
        return Path(relative(self.folder / stored, Path()))


def _unused(keys: pl.DataFrame, draws: list[Draw]) -> dict[str, int]:
    unused = keys.height - sum(counts.eyes for counts in draws[0].counts.values())
    return {"unused": unused} if unused else {}


def _tables(drawn: _Drawn) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield each file's name and its rows, one at a time."""
    for number, draw in enumerate(drawn.draws, 1):
        place = f"repeat-{number}/" if len(drawn.draws) > 1 else ""
        for split, members in draw.members.items():
            yield f"{place}{split}.csv", drawn.rows[members]
    yield from drawn.world.tables().items()
