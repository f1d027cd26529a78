"""What a check reports."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from periroi.errors import PeriroiError


@dataclass(frozen=True)
class Finding:
    """Something wrong ("error") or worth knowing ("note"). `items` lists every case."""

    level: str
    kind: str
    where: str
    message: str
    items: list[str]


def found(level: str, kind: str, where: Path, message: str, items: Iterable[str]) -> Iterator[Finding]:
    """Yield a finding if there are any cases of it."""
    if cases := sorted(items):
        yield Finding(level, kind, str(where), message, cases)


def unless_unreadable(where: Path, findings: Iterator[Finding]) -> Iterator[Finding]:
    """Pass on a comparison's findings. A fault in what it is compared with is a note, not the end of the check."""
    try:
        yield from findings
    except PeriroiError as error:
        yield Finding("note", "unchecked", str(where), "It cannot be read here, so it was not compared", [str(error)])
