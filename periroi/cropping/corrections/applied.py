"""The record of the corrections that were last laid over a data set."""

from pathlib import Path
from typing import ClassVar

import msgspec

from periroi.data.folder import UNCORRECTED
from periroi.io.records import StoredRecord

APPLIED = f"{UNCORRECTED}/applied.json"


class Applied(StoredRecord, frozen=True, kw_only=True):
    """With this, corrections are laid on again without their photos.

    Attributes:
        misfits: The rows that did not fit, each with its reason.
        reasons: Those reasons, by the corrections' keys.
        photos: The source_hash that each correction first met, by its key.
        cuts: The cells of each photo's new crops, by a hash of all that shaped them.
        added: The labels of each eye that a correction added, by "SIDE/SOURCE".
    """

    FORMAT: ClassVar[str] = "periroi-corrections"

    misfits: list[str] = msgspec.field(default_factory=list)
    reasons: dict[str, str] = msgspec.field(default_factory=dict)
    photos: dict[str, str] = msgspec.field(default_factory=dict)
    cuts: dict[str, list[dict[str, str]]] = msgspec.field(default_factory=dict)
    added: dict[str, dict[str, str]] = msgspec.field(default_factory=dict)

    @classmethod
    def of(cls, folder: Path) -> Applied:
        return cls.read(folder / APPLIED) if (folder / APPLIED).is_file() else cls()

    def crops(self) -> set[str]:
        return {cells["path"] for cut in self.cuts.values() for cells in cut}
