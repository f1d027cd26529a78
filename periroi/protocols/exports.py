"""The files that are made from a finished protocol: one to share it, and a list of its pairs."""

from pathlib import Path
from typing import NamedTuple

import polars as pl

from periroi.data.identity import people
from periroi.data.keys import keys_of
from periroi.data.manifest import joined
from periroi.errors import PeriroiError
from periroi.io.files import replacing
from periroi.io.tables import write_table
from periroi.protocols import folder as on_disk
from periroi.protocols.listing import is_pair_listing, list_pairs
from periroi.protocols.loading import Protocol, load_protocol
from periroi.protocols.making import Made
from periroi.protocols.pair_lists import PAIRS
from periroi.protocols.settings import SPLITS, ProtocolSettings
from periroi.protocols.sharing import is_shared, shared_table
from periroi.protocols.world import Draw, Splits, keys_by_split

_PROTOCOLS_OWN = (PAIRS, on_disk.RECORD, *(f"{split}.csv" for split in SPLITS))


class Exports(NamedTuple):
    """The files that were asked for."""

    shared: Path | None
    pair_listing: Path | None

    def claim(self, folder: Path) -> None:
        """Refuse to write over anything else. --force would draw the splits afresh, so it is never the remedy."""
        for file, is_own in (self.shared, is_shared), (self.pair_listing, is_pair_listing):
            if file is None:
                continue
            is_in_protocol = file.parent.resolve() == folder.resolve() or on_disk.is_protocol(file.parent)
            if is_in_protocol and file.name.lower() in _PROTOCOLS_OWN:
                raise PeriroiError(f"{file} would be taken for a part of the protocol there. Give another name.")
            if file.exists() and not is_own(file):
                raise PeriroiError(f"{file} exists, and holds something else. Remove it, or give another name.")

    def of_stored(self, folder: Path, manifests: Path) -> Made:
        """Write them for a protocol as it is stored, edits and all, and describe that."""
        self.claim(folder)
        protocol = load_protocol(folder, manifests, None, ())
        record = on_disk.read_record(folder)
        settings = record.settings if record else _settings_of_users(protocol)
        draws = [_as_draw(protocol, splits, settings) for splits in protocol.repeats]
        for file in filter(None, self):
            file.parent.mkdir(parents=True, exist_ok=True)
        if self.shared:
            with replacing(self.shared) as partial:
                write_table(shared_table(protocol.repeats, draws, settings), partial)
        if self.pair_listing:
            list_pairs(protocol, self.pair_listing)
        return Made(
            settings=settings,
            world=protocol.world,
            draws=draws,
            excluded=len(record.excluded) if record else 0,
            remaining=people(joined(protocol.repeats[0].values())).height,
            left_out=record.left_out if record else {},
            unknown_ids=[],
        )


def _settings_of_users(protocol: Protocol) -> ProtocolSettings:
    """Splits that a user wrote were never drawn, so only their world and their number say anything."""
    return ProtocolSettings(
        world=protocol.world.name,
        split=(0, 0, 0),
        seed=protocol.seed,
        repeats=len(protocol.repeats),
        classes=protocol.world.classes,
        min_images=1,
        by_session=False,
        where=[],
        exclude=[],
        pairs=None,
    )


def _as_draw(protocol: Protocol, splits: Splits, settings: ProtocolSettings) -> Draw:
    rows = joined(splits.values())
    names = pl.concat([pl.repeat(split, own.height, eager=True) for split, own in splits.items()])
    return protocol.world.draw(rows, keys_by_split(keys_of(rows), names), settings)
