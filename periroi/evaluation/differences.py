"""Whether one method is really better than another, on the same people."""

import itertools
from dataclasses import dataclass

from periroi.evaluation.results import Evaluation, Line
from periroi.protocols.trials import VIEWS
from periroi.scoring.intervals import difference_of


@dataclass(frozen=True)
class Change:
    """One figure of the first method less the second's. It is `significant` if its 95% `interval` leaves out 0."""

    difference: float
    interval: tuple[float, float] | None
    significant: bool


@dataclass(frozen=True)
class Difference(Change):
    """The main score of the `first` method against the `second`'s, `on` one test.

    Its own fields are for the EER with one eye. `figures` holds every figure's, by view.
    """

    on: str
    first: str
    second: str
    figures: dict[str, dict[str, Change]]


def differences_of(evaluation: Evaluation, on: str) -> list[Difference]:
    """Compare each two methods, in the order that they were given."""
    differences = []
    for first, second in itertools.combinations(evaluation.methods, 2):
        lines = {view: (first.line(view), second.line(view)) for view in VIEWS}
        figures = {view: _changes(one, other) for view, (one, other) in lines.items() if one and other}
        eer = figures[VIEWS[0]]["eer"]
        differences.append(
            Difference(eer.difference, eer.interval, eer.significant, on, first.name, second.name, figures)
        )
    return differences


def _changes(one: Line, other: Line) -> dict[str, Change]:
    changes = {}
    for name, estimate in one.pooled.estimates.items():
        if name in other.pooled.estimates:
            difference, interval = difference_of(estimate, other.pooled.estimates[name])
            changes[name] = Change(difference, interval, interval is not None and not interval[0] <= 0 <= interval[1])
    return changes
