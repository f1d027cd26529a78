"""The record that every reader yields."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from periroi.data.values import clean_label
from periroi.geometry import Side
from periroi.locate.hints import Hints

Labels = dict[str, str]


@dataclass(frozen=True)
class Record:
    """What is known of one image file before it is opened.

    `source` is its path from the source root. `labels` are manifest cells, such as subject, session,
    gender and covariates; unknown ones are empty or absent. `eye_labels` hold for one eye only.
    `other_eye` is the name that the file would share with that of its photograph's other eye, and
    `misfiled` says why it does not show its subject, if it does not.
    """

    source: str
    labels: Labels = field(default_factory=dict)
    hints: Hints = field(default_factory=Hints)
    eye_labels: dict[Side, Labels] = field(default_factory=dict)
    other_eye: str = ""
    misfiled: str = ""

    @property
    def subject(self) -> str:
        return self.labels.get("subject", "")


Reader = Callable[[str], Record]


def mostly(pattern: re.Pattern[str], paths: Sequence[str]) -> bool:
    """Whether more than half of the paths match."""
    return sum(bool(pattern.search(path)) for path in paths) > len(paths) / 2


def label_of_name(column: str, name: str) -> str:
    """Return a part of a path as a label. macOS spells accents apart from their letters, and other systems do not."""
    return clean_label(column, unicodedata.normalize("NFC", name))


def repeated(names: Iterable[str]) -> set[str]:
    """Return the names that come more than once, as a photograph's does in a set that holds several releases."""
    return {name for name, times in Counter(names).items() if name and times > 1}
