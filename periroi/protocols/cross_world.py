"""Open worlds that test across conditions, such as distances, sensors, sessions or spectra."""

import itertools
from dataclasses import dataclass

import polars as pl

from periroi.data.groups import MAX_GROUPS, values_in_order
from periroi.data.keys import from_zero, keys_of
from periroi.data.manifest import check_column
from periroi.errors import PeriroiError
from periroi.protocols.cross_trials import (
    count_cross_pairs,
    count_template_pairs,
    cross_trials,
    template_trials,
    with_roles,
    with_templates,
)
from periroi.protocols.filters import passing_all
from periroi.protocols.open_world import OpenWorld
from periroi.protocols.pairs import PairCounts
from periroi.protocols.settings import Conditions
from periroi.protocols.trials import Trials
from periroi.protocols.world import Matrix, Splits, check_size


@dataclass(frozen=True)
class CrossWorld(OpenWorld):
    """People are split as in the open world, and train keeps all their rows. The conditions shape val and test."""

    conditions: Conditions

    @property
    def pair_rule(self) -> str:
        enrol, probe, templates, _ = self.conditions
        references = f"templates of up to {templates} photographs" if templates else "references"
        ends = f"probes{_with(probe, enrol)} against {references}{_with(enrol, probe)}"
        return f"{ends}; {super().pair_rule}"

    @property
    def val_rule(self) -> str:
        return self.pair_rule

    @property
    def genuine_needs(self) -> str:
        return "the same eye in a photograph to enrol and in another to probe with"

    def check_rows(self, rows: pl.DataFrame) -> None:
        for rules in self.conditions.enrol, self.conditions.probe:
            passing_all(rows, rules)

    def count_open_pairs(self, rows: pl.DataFrame, keys: pl.DataFrame, seed: int) -> PairCounts:
        roles = self._roles(rows, keys, seed)
        return count_template_pairs(roles) if self.conditions.templates else count_cross_pairs(roles)

    def trials(self, splits: Splits, split: str, seed: int) -> tuple[pl.DataFrame, Trials]:
        everything = splits[split]
        keys = keys_of(everything)
        pairs = self.count_open_pairs(everything, keys, seed)
        check_size(pairs)
        if not pairs.genuine:
            raise PeriroiError(f"The {split} split has no genuine pair, which takes {self.genuine_needs}.")

        # Leave out the rows without a role, so that no matcher works on them.
        roles = self._roles(everything, keys, seed)
        rows = everything[roles["row"]]
        roles = roles.with_columns(row=pl.int_range(pl.len()))
        person = from_zero(roles["person"])
        return rows, template_trials(roles, person) if self.conditions.templates else cross_trials(roles, person, seed)

    def _roles(self, rows: pl.DataFrame, keys: pl.DataFrame, seed: int) -> pl.DataFrame:
        """Where only one condition is given, the other is all the rest."""
        enrol = passing_all(rows, self.conditions.enrol, strict=False).gather(keys["row"])
        probe = passing_all(rows, self.conditions.probe, strict=False).gather(keys["row"])
        if self.conditions.enrol and not self.conditions.probe:
            probe = ~enrol
        if self.conditions.probe and not self.conditions.enrol:
            enrol = ~probe
        roles = with_roles(keys, enrol, probe)
        return with_templates(roles, self.conditions.templates, seed) if self.conditions.templates else roles


@dataclass(frozen=True)
class MatrixWorld(OpenWorld):
    """The open world, and besides a test of each value of a `column` against each."""

    column: str

    def check_rows(self, rows: pl.DataFrame) -> None:
        check_column(rows, self.column, f"--matrix {self.column}")
        values = values_in_order(rows[self.column])
        if not 1 < len(values) <= MAX_GROUPS:
            raise PeriroiError(
                f"--matrix needs a column with 2 to {MAX_GROUPS} values, and {self.column} has {len(values):,}. "
                "For ranges of numbers, use --enrol and --probe."
            )

    def matrix(self, rows: pl.DataFrame, seed: int) -> Matrix:
        """Scores do not depend on which end is enrolled, so each two values meet once."""
        keys = keys_of(rows)
        person = from_zero(keys["person"])
        cells = {}
        for enrol, probe in itertools.combinations_with_replacement(values_in_order(rows[self.column]), 2):
            roles = with_roles(keys, rows[self.column] == enrol, rows[self.column] == probe)
            if all(count_cross_pairs(roles)):
                cells[enrol, probe] = cross_trials(roles, person, seed)
        return Matrix(self.column, cells)


def _with(own: tuple[str, ...], other: tuple[str, ...]) -> str:
    if own:
        return f" with {' and '.join(own)}"
    return " of the other rows" if other else ""
