"""A world is a kind of test: how rows are split, what would be a leak, and which trials a split gives."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import polars as pl

from periroi.data.columns import FINGERPRINT
from periroi.data.identity import same_photographs
from periroi.errors import PeriroiError
from periroi.protocols.filters import parse_filter
from periroi.protocols.pairs import PairCounts
from periroi.protocols.settings import SPLITS, ProtocolSettings, Shares
from periroi.protocols.trials import Trials

Splits = dict[str, pl.DataFrame]  # The rows of train, val and test.

MAX_GENUINE = 20_000_000  # Scoring holds these pairs in memory.
WHEN = ("season", "day", "session", "source")  # The columns that can say when an FRGC photo was taken.


@dataclass(frozen=True)
class SplitCounts:
    """A split's size, and the pairs that scoring it compares. A closed world's train has none."""

    people: int
    eyes: int
    genuine: int
    impostor: int


class Draw(NamedTuple):
    """One repeat: each split's row numbers in the manifest, and its counts."""

    members: dict[str, pl.Series]
    counts: dict[str, SplitCounts]


class Matrix(NamedTuple):
    """The trials of each value of a `column` against each. Two values without both kinds of pair have no cell."""

    column: str
    cells: dict[tuple[str, str], Trials]


class Fault(NamedTuple):
    """A way in which splits can be wrong, with every case of it. There may be none."""

    kind: str
    message: str
    cases: Sequence[str] | pl.Series


@dataclass(frozen=True)
class World(ABC):
    """`classes` says whether a class is one "eye" or a "person"."""

    classes: str

    name: ClassVar[str]
    tests_strangers: ClassVar[bool]  # Whether the test must hold nobody that a run was fitted on.
    least_photographs: ClassVar[int]  # The default of --min-images.
    layout_shares: ClassVar[Mapping[str, Shares]] = {}
    # The ADPR paper's FRGC photos. Each filter gives way to a user's filter on any of its columns.
    frgc_filters: ClassVar[Mapping[str, tuple[str, ...]]]

    def default_shares(self, layout: str) -> Shares:
        return self.layout_shares.get(layout, (70, 10, 20))

    def filters(self, where: Sequence[str], layout: str) -> list[str]:
        """Return the user's filters, after the layout's own that they do not replace."""
        given = [*map(parse_filter, where)]
        given_columns = {rule.column for rule in given}
        defaults = self.frgc_filters if layout == "frgc" else {}
        kept = [rule for rule, columns in defaults.items() if given_columns.isdisjoint(columns)]
        return [*kept, *map(str, given)]

    @property
    @abstractmethod
    def pair_rule(self) -> str:
        """Which pairs count, in words."""

    @property
    def val_rule(self) -> str:
        """What shapes val's pairs, and so a run's thresholds, beyond the world's name."""
        return ""

    @property
    def genuine_needs(self) -> str:
        """What a person must have to make a genuine pair."""
        return "two photographs of the same eye"

    @property
    @abstractmethod
    def compares_sides(self) -> bool:
        """Whether a person's right eye meets their left as an impostor, so that each eye is a class of its own."""

    @property
    @abstractmethod
    def enrols_eyes(self) -> bool:
        """Whether each template is of one eye, and not of a person's two."""

    @abstractmethod
    def check_settings(self, settings: ProtocolSettings) -> None:
        """Refuse settings that make no sense in this world."""

    def check_rows(self, rows: pl.DataFrame) -> None:
        """Refuse a manifest that lacks a column or a value that this world names."""
        return

    @abstractmethod
    def split(self, rows: pl.DataFrame, keys: pl.DataFrame, settings: ProtocolSettings, repeat: int) -> Splits:
        """Split those of a manifest's `rows` that have `keys`, and return each split's keys."""

    @abstractmethod
    def count_pairs(self, rows: pl.DataFrame, parts: Splits, seed: int) -> dict[str, PairCounts]:
        """Count the pairs of each split, given its keys."""

    def draw(self, rows: pl.DataFrame, parts: Splits, settings: ProtocolSettings) -> Draw:
        """Return the draw of each split's keys, unless its test or its val could not be scored."""
        pairs = self.count_pairs(rows, parts, settings.seed)
        needs = "two sessions" if settings.by_session else self.genuine_needs
        if settings.split[2] > 0 or parts["test"].height:
            _check_pairs("test", pairs["test"], needs)
            check_size(pairs["test"])
        if parts["val"].height:
            _check_pairs("val", pairs["val"], needs)
        counts = {
            split: SplitCounts(part["person"].n_unique(), part.height, *pairs[split]) for split, part in parts.items()
        }
        return Draw({split: part["row"] for split, part in parts.items()}, counts)

    @abstractmethod
    def trials(self, splits: Splits, split: str, seed: int) -> tuple[pl.DataFrame, Trials]:
        """Return the rows that the trials of val or test number, and those trials. The split's own rows come last."""

    def matrix(self, rows: pl.DataFrame, seed: int) -> Matrix | None:
        """Return the further tests of each condition against each, on the `rows` of the test's trials."""
        return None

    def validation_rows(self, val: pl.DataFrame, seed: int) -> pl.DataFrame:
        """Return the rows of val that choose among fits and set thresholds."""
        return val

    def leaks(self, splits: Splits) -> Iterator[Fault]:
        """Yield what would make a result wrong."""
        for (first, one), (second, other) in itertools.combinations(splits.items(), 2):
            message = f"Photographs or copies of them in both {first} and {second}; keep each in one split"
            # Their copy groups stand in for their fingerprints.
            yield Fault("leak", message, same_photographs(one.drop(FINGERPRINT, strict=False), other))
        for split, rows in splits.items():
            nameless = rows.filter(pl.col("subject") == "")["path"]
            yield Fault("unknown_subject", f"Rows of {split} without a subject; remove them", nameless)

    def gaps(self, splits: Splits) -> Iterator[Fault]:
        """Yield what a test lacks. It does not keep a run from being fitted."""
        yield from ()

    def tables(self) -> dict[str, pl.DataFrame]:
        """Return the protocol's further tables, by file name."""
        return {}

    def unusable_pairs(self) -> int | None:
        """Count the listed pairs that lack a crop. It is None where the pairs are not listed."""
        return None


def keys_by_split(keys: pl.DataFrame, splits: pl.Series) -> dict[str, pl.DataFrame]:
    return {split: keys.filter(splits == split) for split in SPLITS}


def check_size(pairs: PairCounts) -> None:
    """Refuse a test that is too large to score."""
    if pairs.genuine > MAX_GENUINE:
        raise PeriroiError(
            f"The test has {pairs.genuine:,} genuine pairs; the limit is {MAX_GENUINE:,}. "
            "Use fewer photos a person, as with protocol's --where, or a smaller test share in its --split."
        )


def _check_pairs(split: str, pairs: PairCounts, needs: str) -> None:
    if not pairs.genuine:
        raise PeriroiError(
            f"The {split} split has no genuine pair, which takes a person with {needs}. "
            "Add photos, pass --min-images 2, or enlarge the split with --split."
        )
    if not pairs.impostor:
        raise PeriroiError(
            f"The {split} split has no impostor pair, which takes the same eye of two people. Add people."
        )
