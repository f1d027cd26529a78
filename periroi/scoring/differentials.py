"""How errors at one threshold fall on groups, within each and between two."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from periroi.compute.cores import limited_threads
from periroi.protocols.trials import Trials
from periroi.scoring.assessment import Groups
from periroi.scoring.errors import Ends, Errors
from periroi.scoring.intervals import Estimates
from periroi.scoring.jackknife import rate_estimate

Group = tuple[str, str]  # A column, and one of its values.


class GroupRates(NamedTuple):
    """`within` holds each group's "fmr" and "fnmr", and `between` the FMR of two values of one column."""

    within: dict[Group, Estimates]
    between: dict[tuple[str, str, str], float]


class GroupPairs:
    """Counts a test's impostor pairs by group, once for all methods."""

    def __init__(self, trials: Trials, groups: Groups) -> None:
        self._person = trials.person
        self._groups = groups
        # A column for each group, and a last one for everybody. Its cells count a row's pairs with that group.
        members = np.column_stack([*groups.values(), np.ones(len(trials.person), bool)]).astype(np.float32)
        self._rivals = np.zeros(members.shape)
        meetings = ((tile.rule, meeting) for tile in trials.tiles for meeting in tile.meetings())
        with limited_threads(1):  # These products are too small to share out.
            for rule, (_, probes, references) in meetings:
                is_impostor = rule(probes, references)[1].astype(np.float32)
                np.add.at(self._rivals, probes, (is_impostor @ members[references]).astype(float))
                np.add.at(self._rivals, references, (is_impostor.T @ members[probes]).astype(float))

    @property
    def impostors(self) -> int:
        return int(self._rivals[:, -1].sum()) // 2

    def rates(self, errors: Errors) -> GroupRates:
        within: dict[Group, Estimates] = {}
        between = {}
        for number, ((column, value), members) in enumerate(self._groups.items()):
            pairs = self._rivals[:, number]
            false_matches = _pairs_with(members, errors.false_matches)
            within[column, value] = self._rates_within(members, false_matches, pairs, errors)
            for (other_column, other), others in self._groups.items():
                if other_column == column and pairs[others].any():
                    between[column, other, value] = float(false_matches[others].sum() / pairs[others].sum())
        return GroupRates(within, between)

    def _rates_within(
        self, members: np.ndarray, false_matches: np.ndarray, pairs: np.ndarray, errors: Errors
    ) -> Estimates:
        rates = {}
        if pairs[members].any():
            by_person = (np.bincount(self._person, counts * members) for counts in (false_matches, pairs))
            rates["fmr"] = rate_estimate(next(by_person), next(by_person), ends=2)
        inside = members[errors.genuine.probes] & members[errors.genuine.references]
        if inside.any():
            owners = self._person[errors.genuine.probes[inside]]
            rates["fnmr"] = rate_estimate(np.bincount(owners, errors.rejected[inside]), np.bincount(owners), ends=1)
        return rates


def worst_over_mean(rates: Sequence[float]) -> float | None:
    """Return the highest rate over the geometric mean of all. It is None where a group has no error."""
    if len(rates) < 2 or not min(rates):
        return None
    return float(max(rates) / np.exp(np.log(rates).mean()))


def gini(rates: Sequence[float]) -> float | None:
    """Return the Gini coefficient, scaled so that it is 1 where one group has all the errors."""
    if len(rates) < 2 or not max(rates):
        return None
    gaps = abs(np.subtract.outer(rates, rates))
    return float(gaps.sum() / (2 * (len(rates) - 1) * sum(rates)))


def _pairs_with(members: np.ndarray, pairs: Ends) -> np.ndarray:
    """Count for each row its pairs whose other end is a member."""
    as_probe = np.bincount(pairs.probes, members[pairs.references], len(members))
    as_reference = np.bincount(pairs.references, members[pairs.probes], len(members))
    return np.asarray(as_probe + as_reference)
