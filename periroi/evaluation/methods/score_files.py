"""Anybody's scores, from a table with a row for each pair of crops."""

import functools
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from periroi.data.columns import FILE
from periroi.errors import PeriroiError
from periroi.evaluation.methods.crop_names import CropNames
from periroi.evaluation.methods.method import About, Prepared, Split, Turn
from periroi.evaluation.methods.outside import Outside
from periroi.io.files import file_hash
from periroi.io.headers import known
from periroi.io.tables import ROW, as_numbers, numbers, read_table
from periroi.protocols.fusion import Scores
from periroi.protocols.trials import ONE, Pairs
from periroi.scoring.scorer import Scorer
from periroi.wording import command, count

SCORE = "score"
_DISTANCE = "distance"
_LARGEST = 1e100  # Sums of squares must stay finite.
_ENDS = ("probe", "reference")
_ALIASES = {
    **dict.fromkeys(("probe_path", "probe_key"), "probe"),
    **dict.fromkeys(("reference_path", "reference_key", "bio_ref_key"), "reference"),
    "similarity": SCORE,
    **known("repeat", _DISTANCE),
}


class _Lookup:
    """The scores of pairs of `rows` rows. A pair that is listed one way round serves for the other too."""

    def __init__(self, pairs: pl.DataFrame, rows: int) -> None:
        self._rows = rows
        turned = pairs.select(probe="reference", reference="probe", score=SCORE)
        keyed = pl.concat([pairs, turned]).select(SCORE, key=pl.col("probe") * rows + pl.col("reference"))
        keyed = keyed.unique("key", keep="first").sort("key")
        self._keys = np.r_[keyed["key"].to_numpy(), rows * rows]  # The last catches what is past all the others.
        self._scores = np.r_[keyed[SCORE].to_numpy(), np.nan]

    def compare(self, probes: np.ndarray, references: np.ndarray) -> Scores:
        """A pair without a score gets NaN."""
        keys = probes.astype(np.int64)[:, None] * self._rows + references
        places = np.searchsorted(self._keys, keys)
        return {SCORE: np.where(self._keys[places] == keys, self._scores[places], np.nan)}


class ScoreFile(Outside):
    def __init__(self, source: str, trained_on: Sequence[str], manifests: Path) -> None:
        super().__init__(source, trained_on, manifests)
        self._names = CropNames()
        self._read = functools.lru_cache(maxsize=1)(_read)
        self._lookup = functools.lru_cache(maxsize=1)(self._new_lookup)

    def check(self, turn: Turn) -> None:
        super().check(turn)
        test = turn.test
        if lacking := self._lacking(test):
            listing = command("protocol", test.protocol.folder, "--list-pairs", "pairs.csv")
            raise PeriroiError(f"{self.file(test)} has no score for {lacking}. To list all that it needs: {listing}")
        self._check_direction(test)

    def score_names(self, test: Split) -> tuple[str, ...]:
        return (SCORE,)

    def obstacle(self, turn: Turn, val: Split) -> str:
        return f"{self.file(val)} lacks pairs of {val}" if self._lacking(val) else super().obstacle(turn, val)

    def about(self, test: Split) -> About:
        return About("scores", self.is_leak_checked, file_hash(self.file(test)))

    def prepare(self, turn: Turn, split: Split) -> Prepared:
        return Prepared(Scorer((SCORE,), self._lookup(split).compare), split.data.rows[FILE].to_numpy(), {})

    def _scored(self, split: Split) -> Iterator[Pairs]:
        compare = self._lookup(split).compare
        for trials in split.trials, *(split.matrix.cells.values() if split.matrix else ()):
            for tile in trials.tiles:
                yield from (pairs for pairs in tile.score(compare) if pairs.view == ONE)

    def _lacking(self, split: Split) -> str:
        """Describe the pairs without a finite score, if there are any."""
        total = 0
        examples: list[str] = []
        for pairs in self._scored(split):
            lacking = np.flatnonzero(~np.isfinite(pairs.scores[SCORE]))
            total += len(lacking)
            for place in lacking[: 2 - len(examples)]:
                ends = split.data.rows[[int(pairs.probes[place]), int(pairs.references[place])]]
                against = " against the template of " if split.trials.has_templates else " against "
                examples.append(against.join(split.protocol.manifest_paths(ends)))
        return f"{count(total, 'pair')} of {split}, such as {', and '.join(examples)}" if total else ""

    def _check_direction(self, test: Split) -> None:
        """Distances that are taken for scores would give a figure, and a wrong one."""
        by_kind: dict[bool, list[np.ndarray]] = {True: [], False: []}
        for pairs in self._scored(test):
            by_kind[pairs.genuine].append(pairs.scores[SCORE])
        if not all(by_kind.values()):
            return
        genuine = np.concatenate(by_kind[True])
        middle = np.median(np.concatenate(by_kind[False]))
        lead_of_lower = int((genuine < middle).sum()) - int((genuine > middle).sum())
        if lead_of_lower > max(len(genuine) / 4, 3 * len(genuine) ** 0.5):
            raise PeriroiError(
                f"In {self.file(test)}, genuine pairs look less alike than impostors. "
                "Name the column score if higher is more alike, and distance if lower is."
            )

    def _new_lookup(self, split: Split) -> _Lookup:
        return _Lookup(self._pairs(split), split.data.rows.height)

    def _pairs(self, split: Split) -> pl.DataFrame:
        """Return the rows and the score of the table's pairs that lie in a split."""
        file = self.file(split)
        table = self._read(file)
        if "repeat" in table.columns and len(split.protocol.repeats) > 1:
            table = table.filter(as_numbers(table["repeat"]) == split.repeat + 1)
        ends = (self._names.rows_of(table[end], split, file).alias(end) for end in _ENDS)
        pairs = table.select(ROW, *ends, SCORE).drop_nulls()
        clashing = pairs.filter(pl.struct(_ENDS).is_duplicated()).filter(pl.col(SCORE).n_unique().over(_ENDS) > 1)
        if clashing.height:
            raise PeriroiError(f"{file} gives the pair of row {clashing[ROW][0]} two scores. Keep one.")
        return pairs.drop(ROW)


def _read(file: Path) -> pl.DataFrame:
    def is_header(names: Collection[str]) -> bool:
        return set(_ENDS) <= set(names) and (SCORE in names or _DISTANCE in names)

    needs = "the columns probe, reference and score. periroi protocol --list-pairs writes the first two"
    table = read_table(file, is_header, needs, _ALIASES, only=[*_ENDS, SCORE, _DISTANCE, "repeat"])
    if SCORE in table.columns:
        table = numbers(table, [SCORE], file)
    else:
        table = numbers(table, [_DISTANCE], file).with_columns(score=-pl.col(_DISTANCE))
    if (huge := table.filter(pl.col(SCORE).abs() > _LARGEST)).height:
        raise PeriroiError(f"{file}, row {huge[ROW][0]} has a score beyond {_LARGEST:g}. Give the scores' logarithms.")
    return table
