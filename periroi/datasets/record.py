"""The record that every reader yields."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from periroi.hints import Hints


@dataclass(frozen=True)
class Record:
    """What is known of one image file before it is opened.

    `source` is its path from the source root. `labels` are manifest cells: subject, session,
    gender, ethnicity and any covariates. Those that are unknown are empty or absent.
    """

    source: str
    labels: Mapping[str, str] = field(default_factory=dict)
    hints: Hints = field(default_factory=Hints)

    @property
    def subject(self) -> str:
        return self.labels.get("subject", "")


Reader = Callable[[str], Record]
