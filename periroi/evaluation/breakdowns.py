"""A method's main score with one eye, broken down by group, by condition and by quality, over all repeats."""

import statistics
from typing import NamedTuple

import numpy as np
import polars as pl

from periroi.data.groups import values_in_order
from periroi.evaluation.pooling import Pooled, pool
from periroi.evaluation.results import Evaluation, MethodResult
from periroi.scoring.differentials import Group, gini, worst_over_mean
from periroi.scoring.tally import Result

RATES = ("fmr", "fnmr")


class GroupResult(NamedTuple):
    """One group's figures, with "fmr" and "fnmr" at the shared threshold.

    `repeats` holds the results of those in which it has both kinds of pair. The counts are over all repeats.
    """

    value: str
    people: int
    genuine: int
    impostor: int
    repeats: list[Result]
    pooled: Pooled


class ColumnResult(NamedTuple):
    """The groups of one column.

    `differentials` holds "worst_over_mean" and "gini" for each of RATES. For a label of people, `between` is the FMR
    of each value against each.
    """

    column: str
    groups: list[GroupResult]
    differentials: dict[str, dict[str, float | None]]
    between: dict[tuple[str, str], float]


class MatrixResult(NamedTuple):
    """The figures of each of a column's `values` against each, both ways round. Some cells may lack pairs."""

    column: str
    values: list[str]
    cells: dict[tuple[str, str], Pooled]


class Breakdowns(NamedTuple):
    """`discards` holds the FNMR at each of `scoring.discards.SHARES`, by quality column."""

    columns: list[ColumnResult]
    matrix: MatrixResult | None
    discards: dict[str, np.ndarray]


def breakdowns_of(evaluation: Evaluation, method: MethodResult) -> Breakdowns:
    columns = dict.fromkeys(column for column, _ in evaluation.repeats[0].groups)
    discards = {
        column: np.mean([own.discards[column] for own in method.outcomes if column in own.discards], axis=0)
        for column in method.first.discards
    }
    return Breakdowns([_column(evaluation, method, column) for column in columns], _matrix(method), discards)


def _column(evaluation: Evaluation, method: MethodResult, column: str) -> ColumnResult:
    values = [value for own, value in evaluation.repeats[0].groups if own == column]
    groups = [_group(method, (column, value)) for value in values]
    differentials = {}
    for rate in RATES:
        rates = [group.pooled.mean[rate] for group in groups if rate in group.pooled.mean]
        differentials[rate] = {"worst_over_mean": worst_over_mean(rates), "gini": gini(rates)}

    between: dict[tuple[str, str], list[float]] = {}
    for outcome in method.outcomes if column in evaluation.of_people else ():
        for (own, one, other), fmr in outcome.rates.between.items():
            if own == column:
                between.setdefault((one, other), []).append(fmr)
    return ColumnResult(column, groups, differentials, {cell: statistics.fmean(own) for cell, own in between.items()})


def _group(method: MethodResult, group: Group) -> GroupResult:
    people: set[int] = set()
    results = []
    estimates = []
    for outcome in method.outcomes:
        trials = outcome.repeat.test.trials
        people.update(outcome.repeat.who[trials.person[outcome.repeat.groups[group] & trials.is_probe]].tolist())
        own = outcome.rates.within[group]
        if result := outcome.assessment.groups.get(group):
            results.append(result)
            own = result.estimates | own
        estimates.append(outcome.across_repeats(own))

    def pairs_at_ends(rate: str) -> int:
        return int(sum(own[rate].trials.sum() for own in estimates if rate in own))

    pooled = pool(estimates, of_every_repeat=False)
    return GroupResult(group[1], len(people), pairs_at_ends("fnmr"), pairs_at_ends("fmr") // 2, results, pooled)


def _matrix(method: MethodResult) -> MatrixResult | None:
    matrix = method.first.repeat.test.matrix
    if matrix is None:
        return None
    cells = {}
    for cell in dict.fromkeys(cell for outcome in method.outcomes for cell in outcome.cells):
        estimates = [own.across_repeats(own.cells[cell].estimates) for own in method.outcomes if cell in own.cells]
        # Who searches for whom matters in identification, so only verification holds both ways round.
        symmetric = [{key: own[key] for key in own if not key.startswith(("rank", "fnir"))} for own in estimates]
        cells[cell] = cells[cell[::-1]] = pool(symmetric)
    tested = pl.concat([outcome.repeat.test.data.rows[matrix.column] for outcome in method.outcomes])
    return MatrixResult(matrix.column, values_in_order(tested), cells)
