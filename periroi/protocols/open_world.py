"""The open world: no person is in two splits, and every two eyes of one side are compared."""

import itertools
from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np
import polars as pl

from periroi.data.identity import PERSON, same_people
from periroi.data.keys import from_zero, keys_of, random_keys, sample_people
from periroi.errors import PeriroiError
from periroi.protocols.open_split import split_for_fitting, split_people
from periroi.protocols.pairs import PairCounts, count_open_pairs, with_occasion
from periroi.protocols.settings import ProtocolSettings, Shares
from periroi.protocols.trials import ABSENT, LEFT, RIGHT, TILE, Tile, Trials, any_row, by_photo, in_parts
from periroi.protocols.world import (
    MAX_GENUINE,
    WHEN,
    Fault,
    Splits,
    World,
    check_size,
    keys_by_split,
)

_MOST_FOR_VAL = 8000  # Crops. Their pairs grow with the square of this, and 16 million are plenty.
_MOST_OF_ONE = _MOST_FOR_VAL // 10  # Crops of one person, where even ten people have too many pairs.


class OpenWorld(World):
    name = "open"
    tests_strangers = True
    least_photographs = 1
    layout_shares: ClassVar[Mapping[str, Shares]] = {"ubipr": (60, 10, 30), "ubiris": (0, 0, 100), "frgc": (0, 0, 100)}
    frgc_filters: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "day>=2002-269": WHEN,
        "day<=2002-317": WHEN,
        "side=right": ("side",),
    }

    @property
    def pair_rule(self) -> str:
        return "same side, different photographs; genuine pairs cross sessions where the person has several"

    @property
    def compares_sides(self) -> bool:
        return False

    @property
    def enrols_eyes(self) -> bool:
        return True

    def check_settings(self, settings: ProtocolSettings) -> None:
        if settings.by_session:
            raise PeriroiError("The open world splits by person. --by-session needs --world closed.")

    def split(self, rows: pl.DataFrame, keys: pl.DataFrame, settings: ProtocolSettings, repeat: int) -> Splits:
        if not settings.folds:
            return keys_by_split(keys, split_people(keys, settings.split, settings.seed, repeat))
        others = keys.filter(pl.col("fold") != repeat)
        fitted = keys_by_split(others, split_for_fitting(others, settings.split, settings.seed, repeat))
        return fitted | {"test": keys.filter(fold=repeat)}

    def count_pairs(self, rows: pl.DataFrame, parts: Splits, seed: int) -> dict[str, PairCounts]:
        scored = {split: self.count_open_pairs(rows, parts[split], seed) for split in ("val", "test")}
        return {"train": count_open_pairs(parts["train"]), **scored}

    def count_open_pairs(self, rows: pl.DataFrame, keys: pl.DataFrame, seed: int) -> PairCounts:
        """Count the pairs among those of `rows` that have `keys`."""
        return count_open_pairs(keys)

    def trials(self, splits: Splits, split: str, seed: int) -> tuple[pl.DataFrame, Trials]:
        return splits[split], open_trials(splits[split], seed)

    def validation_rows(self, val: pl.DataFrame, seed: int) -> pl.DataFrame:
        sample = val[sample_people(val, seed, _MOST_FOR_VAL)]
        if count_open_pairs(keys_of(sample)).genuine > MAX_GENUINE:
            sample = _thinned(sample, seed)
        if self._lacking_pairs(sample):
            raise PeriroiError(
                "The val split lacks genuine or impostor pairs, so it can set no threshold. "
                "Add people with two photographs to it, or remove it."
            )
        return sample

    def leaks(self, splits: Splits) -> Iterator[Fault]:
        for (first, one), (second, other) in itertools.combinations(splits.items(), 2):
            by_name = same_people(one.select(PERSON), other.select(PERSON))  # Shared photographs come next.
            message = f"People in both {first} and {second}; keep each person in one split"
            yield Fault("leak", message, by_name["subject"])
        yield from super().leaks(splits)

    def gaps(self, splits: Splits) -> Iterator[Fault]:
        if "test" in splits and splits["test"].height:
            message = "Kinds of pair that test lacks; add photos or people"
            yield Fault("no_pairs", message, self._lacking_pairs(splits["test"]))

    def _lacking_pairs(self, rows: pl.DataFrame) -> list[str]:
        pairs = self.count_open_pairs(rows, keys_of(rows), seed=0)
        return [kind for kind, number in pairs._asdict().items() if not number]


def open_trials(rows: pl.DataFrame, seed: int, tile: int = TILE) -> Trials:
    """Compare every two eyes of one side from different photographs, once. Genuine pairs cross sessions."""
    keys = with_occasion(keys_of(rows))
    check_size(count_open_pairs(keys))
    person = from_zero(keys["person"])
    photograph = from_zero(keys["photograph"])
    occasion = from_zero(keys["occasion"])
    photos = by_photo(keys)
    position = _positions(photos)

    def rule(probes: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probes = probes[:, None]
        counts = (position[probes] < position[references]) & (photograph[probes] != photograph[references])
        same_person = person[probes] == person[references]
        return counts & same_person & (occasion[probes] != occasion[references]), counts & ~same_person

    tiles = []
    for earlier, later in itertools.combinations_with_replacement(in_parts(photos, tile), 2):
        last_person = person[any_row(earlier[-1:])].item()
        first_person = person[any_row(later[:1])].item()
        tiles.append(Tile(earlier, later, rule, has_genuine=last_person >= first_person))
    gallery = _draw_gallery(keys, photos, position, seed)
    return Trials(tiles, person, template=np.arange(len(person)), gallery=gallery, is_probe=np.ones(len(person), bool))


def _positions(photos: np.ndarray) -> np.ndarray:
    """Return the number of each row's photo."""
    numbers, sides = np.nonzero(photos != ABSENT)
    position = np.zeros(len(numbers), np.int32)
    position[photos[numbers, sides]] = numbers
    return position


def _draw_gallery(keys: pl.DataFrame, photos: np.ndarray, position: np.ndarray, seed: int) -> np.ndarray:
    """Mark one random photo of each person's eye, and one with both eyes where there is one."""
    lacks_an_eye = (photos[:, [RIGHT, LEFT]] == ABSENT).any(axis=1)
    order = random_keys(len(photos), seed) + lacks_an_eye
    rank = pl.col("order").rank("ordinal").over("person", "side")
    return keys.with_columns(order=order[position]).select(rank == 1).to_series().to_numpy()


def _thinned(rows: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Keep a random `_MOST_OF_ONE` of each person's rows."""
    keys = rows.select(PERSON).with_columns(order=random_keys(rows.height, seed))
    return rows.filter(keys.select(pl.col("order").rank("ordinal").over(PERSON) <= _MOST_OF_ONE).to_series())
