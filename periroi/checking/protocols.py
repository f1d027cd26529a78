"""Checks a protocol for leaks, and against what it was made from."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from periroi.checking.findings import Finding, found, unless_unreadable
from periroi.checking.manifests import check_files, check_labels
from periroi.data.folder import MANIFEST
from periroi.data.identity import PERSON, people, same_people
from periroi.data.manifest import joined
from periroi.protocols import folder as on_disk
from periroi.protocols.folder import ProtocolRecord
from periroi.protocols.settings import FITTED_ON
from periroi.protocols.staleness import awaits_corrections, exclusion_has_changed
from periroi.wording import quote

_AGAIN = "run periroi protocol again"


def check_protocol(folder: Path, others: list[Path], world_name: str | None) -> Iterator[Finding]:
    world = on_disk.world_of(folder, world_name)
    if record := on_disk.read_record(folder):
        yield from _check_up_to_date(folder, record)
    for repeat, splits in on_disk.read_repeats(folder):
        for split, rows in splits.items():
            yield from check_files(rows, repeat / f"{split}.csv")
        together = joined(splits.values())
        yield from check_labels(together, repeat)
        for fault in (*world.leaks(splits), *world.gaps(splits)):
            yield from found("error", fault.kind, repeat, fault.message, fault.cases)
        put_back = _excluded(together, folder)["subject"]
        yield from found("error", "leak", repeat, "Excluded people who are in a split; remove their rows", put_back)
    if world.tests_strangers:
        for other in others:
            yield from unless_unreadable(other, _check_against(folder, other))


def _check_against(folder: Path, other: Path) -> Iterator[Finding]:
    """Find test people whom an open protocol of another data set trains on."""
    dataset = folder.resolve().parent
    is_of_same_dataset = other.resolve().parent == dataset and (dataset / MANIFEST).is_file()
    if is_of_same_dataset or not on_disk.world_of(other).tests_strangers:
        return
    leaked = same_people(on_disk.identities_in(folder, ["test"]), on_disk.identities_in(other, FITTED_ON))
    if leaked.is_empty():
        return
    # If the other was made to test this one's models, only the reverse use would leak.
    trained = on_disk.identities_in(folder, FITTED_ON)
    was_made_for_this = _excluded(trained, other).height > 0
    is_planned = was_made_for_this and same_people(on_disk.identities_in(other, ["test"]), trained).is_empty()
    who = f"{other.resolve().parent.name}-subjects" if other.name == on_disk.DEFAULT_NAME else f"{other}:train"
    message = f"Test people whom {other} is fitted on; to test its models, make this again with --exclude {quote(who)}"
    yield from found("note" if is_planned else "error", "shared_people", folder, message, leaked["subject"])


def _excluded(rows: pl.DataFrame, folder: Path) -> pl.DataFrame:
    """Return the people of `rows` whom the protocol in `folder` excluded."""
    record = on_disk.read_record(folder)
    names = [(person.population, person.subject) for person in record.excluded] if record else []
    return people(rows).join(pl.DataFrame(names, dict.fromkeys(PERSON, pl.String), orient="row"), PERSON, "semi")


def _check_up_to_date(folder: Path, record: ProtocolRecord) -> Iterator[Finding]:
    """Compare what a protocol was made from with what is there now."""
    yield from found(
        "error", "missing_file", folder, f"Splits that are missing; {_AGAIN}", record.missing_files(folder)
    )
    if record.is_stale(folder) or awaits_corrections(folder, record):
        manifest = str(record.manifest_path(folder))
        yield from found("error", "stale", folder, f"It is older than its manifest; {_AGAIN}", [manifest])
    for text in record.exclusions:
        yield from unless_unreadable(Path(text), _check_exclusion(folder, record, text))


def _check_exclusion(folder: Path, record: ProtocolRecord, text: str) -> Iterator[Finding]:
    if exclusion_has_changed(folder, record, text):
        yield from found("error", "stale", folder, f"It is older than the people that it excluded; {_AGAIN}", [text])
