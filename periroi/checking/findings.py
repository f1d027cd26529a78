"""What a check reports."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path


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
