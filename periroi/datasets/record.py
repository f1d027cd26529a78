"""The record that every reader yields."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from periroi.geometry import Side
from periroi.locate.hints import Hints

Labels = dict[str, str]


@dataclass(frozen=True)
class Record:
    """What is known of one image file before it is opened.

    `source` is its path from the source root. `labels` are manifest cells, such as subject, session,
    gender and covariates; unknown ones are empty or absent. `eye_labels` hold for one eye only.
    """

    source: str
    labels: Labels = field(default_factory=dict)
    hints: Hints = field(default_factory=Hints)
    eye_labels: dict[Side, Labels] = field(default_factory=dict)

    @property
    def subject(self) -> str:
        return self.labels.get("subject", "")


Reader = Callable[[str], Record]


def mostly(pattern: re.Pattern[str], paths: Sequence[str]) -> bool:
    """Whether more than half of the paths match."""
    return sum(bool(pattern.search(path)) for path in paths) > len(paths) / 2
