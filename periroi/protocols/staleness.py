"""Whether a protocol is older than what it was made from. `check` reports this, and every other command refuses."""

from contextlib import suppress
from pathlib import Path

from periroi.data.folder import CORRECTIONS, MANIFEST, has_new_corrections
from periroi.errors import PeriroiError
from periroi.protocols.exclusions import read_exclusion
from periroi.protocols.folder import ProtocolRecord, read_record
from periroi.wording import some


def refuse_stale(folder: Path) -> None:
    record = read_record(folder)
    if record is None:
        return
    again = "Run its periroi protocol command again."
    if missing := record.missing_files(folder):
        raise PeriroiError(f"{folder} lacks {some(missing)}. {again}")
    manifest = record.manifest_path(folder)
    if not manifest.is_file():
        raise PeriroiError(f"{folder} was made from {manifest}, which is gone. Put it back, or crop again.")
    if record.is_stale(folder):
        raise PeriroiError(f"{folder} is older than {manifest}, so its people or labels may be out of date. {again}")
    if awaits_corrections(folder, record):
        raise PeriroiError(f"{folder} is older than {manifest.with_name(CORRECTIONS)}. {again}")
    for text in record.exclusions:
        if _is_known_to_have_changed(folder, record, text):
            raise PeriroiError(f"{folder} is older than the people of its --exclude {text}. {again}")


def awaits_corrections(folder: Path, record: ProtocolRecord) -> bool:
    """Whether its manifest has corrections that are still to be applied."""
    manifest = record.manifest_path(folder)
    return manifest.name == MANIFEST and has_new_corrections(manifest.parent)


def exclusion_has_changed(folder: Path, record: ProtocolRecord, text: str) -> bool:
    return read_exclusion(text, folder / record.manifests, folder).fingerprint() != record.exclusions[text]


def _is_known_to_have_changed(folder: Path, record: ProtocolRecord, text: str) -> bool:
    """A data set can be passed on without the other one, or the list, whose people it excluded."""
    with suppress(PeriroiError):
        return exclusion_has_changed(folder, record, text)
    return False
