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


def unless_unreadable(
    where: Path,
    findings: Iterator[Finding],
    level: str = "note",
    message: str = "It cannot be read here, so it was not compared",
) -> Iterator[Finding]:
    """Pass on the findings of one step. A fault in what it reads is a finding too, and not the end of the check."""
    try:
        yield from findings
    except PeriroiError as error:
        yield Finding(level, "unchecked", str(where), message, [str(error)])
