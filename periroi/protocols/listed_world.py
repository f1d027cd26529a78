"""An open world whose test is a list of pairs. People whom the list never names go to train and val."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from periroi.data.keys import from_zero, keys_of, possible_people
from periroi.errors import PeriroiError
from periroi.protocols.open_split import split_for_fitting
from periroi.protocols.open_world import OpenWorld
from periroi.protocols.pair_lists import PAIRS
from periroi.protocols.pairs import PairCounts
from periroi.protocols.settings import SPLITS, ProtocolSettings
from periroi.protocols.trials import ABSENT, Tile, Trials, any_row, by_photo, in_parts
from periroi.protocols.world import Splits, keys_by_split

_TILE = 16  # A tile is scored as a matrix, of which only the diagonal counts.
_LEAST_TO_FIT = 4  # People: two each for train and val.


@dataclass(frozen=True)
class ListedWorld(OpenWorld):
    """`pairs` holds the rows of pairs.csv."""

    pairs: pl.DataFrame

    @property
    def pair_rule(self) -> str:
        return "the photos of each row of pairs.csv, same side"

    def split(self, rows: pl.DataFrame, keys: pl.DataFrame, settings: ProtocolSettings, repeat: int) -> Splits:
        listed = pl.concat([_ends(self.pairs, "a"), _ends(self.pairs, "b")])
        names = rows.select("subject", "photo")[keys["row"]].with_columns(row=keys["row"])
        listed_rows = names.join(listed, ["subject", "photo"], "semi")["row"]
        if listed_rows.is_empty():
            example = f"photo {self.pairs['number_a'][0]} of {self.pairs['subject_a'][0]}"
            raise PeriroiError(
                f"No photo of the pair list, such as {example}, is in the manifest. Crop those photos first."
            )

        keys = keys.with_columns(unit=possible_people(keys), named=names["subject"].is_in(listed["subject"].implode()))
        parts = _split_unnamed(keys.filter(~pl.col("named").any().over("unit")), settings, repeat)
        return parts | {"test": keys.filter(pl.col("row").is_in(listed_rows.implode()))}

    def count_pairs(self, rows: pl.DataFrame, parts: Splits, seed: int) -> dict[str, PairCounts]:
        is_genuine = self.pairs.filter("usable")["genuine"]
        listed = PairCounts(int(is_genuine.sum()), int((~is_genuine).sum()))
        return super().count_pairs(rows, parts, seed) | {"test": listed}

    def trials(self, splits: Splits, split: str, seed: int) -> tuple[pl.DataFrame, Trials]:
        if split == "test":
            return splits[split], listed_trials(splits[split], self.pairs)
        return super().trials(splits, split, seed)

    def tables(self) -> dict[str, pl.DataFrame]:
        return {PAIRS: self.pairs}

    def unusable_pairs(self) -> int:
        return int((~self.pairs["usable"]).sum())


def listed_trials(rows: pl.DataFrame, pairs: pl.DataFrame) -> Trials:
    """Compare the two photos of each usable pair, on each side that both have."""
    keys = keys_of(rows)
    person = from_zero(keys["person"])
    photos = by_photo(keys)
    names = rows.select("subject", "photo")[any_row(photos)].iter_rows()
    number_of = {name: number for number, name in enumerate(names)}

    def rule(probes: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        is_listed = np.eye(len(probes), dtype=bool)
        same_person = person[probes, None] == person[references]
        return is_listed & same_person, is_listed & ~same_person

    def tiles_of(fold: pl.DataFrame) -> Iterator[Tile]:
        probes, references = (photos[[number_of[name] for name in _ends(fold, end).iter_rows()]] for end in "ab")
        unmatched = (probes == ABSENT) | (references == ABSENT)
        probes[unmatched] = ABSENT
        references[unmatched] = ABSENT
        for some_probes, their_references in zip(in_parts(probes, _TILE), in_parts(references, _TILE), strict=True):
            yield Tile(some_probes, their_references, rule, has_genuine=True, fold=int(fold["fold"][0]))

    tiles = [tile for fold in pairs.filter("usable").partition_by("fold") for tile in tiles_of(fold)]
    nobody = np.zeros(rows.height, bool)
    return Trials(tiles, person, template=np.arange(rows.height), gallery=nobody, is_probe=~nobody)


def _ends(pairs: pl.DataFrame, end: str) -> pl.DataFrame:
    """Return the subject and the photo at the end "a" or "b" of each pair."""
    return pairs.select(subject=f"subject_{end}", photo=f"photo_{end}")


def _split_unnamed(keys: pl.DataFrame, settings: ProtocolSettings, repeat: int) -> dict[str, pl.DataFrame]:
    if keys["unit"].n_unique() < _LEAST_TO_FIT:
        return dict.fromkeys(SPLITS, keys.clear())
    return keys_by_split(keys, split_for_fitting(keys, settings.split, settings.seed, repeat))
