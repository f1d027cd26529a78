"""The closed world: every class is in train, no photograph is in two splits, and each probe meets each class."""

import itertools
from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np
import polars as pl

from periroi.data.identity import PERSON, class_names, people
from periroi.data.keys import from_zero, keys_of
from periroi.data.manifest import joined
from periroi.errors import PeriroiError
from periroi.protocols.closed_split import split_photographs
from periroi.protocols.pairs import PairCounts
from periroi.protocols.settings import ProtocolSettings
from periroi.protocols.trials import (
    ABSENT,
    COLUMNS,
    SAME_SIDE,
    TILE,
    Templates,
    Trials,
    any_row,
    by_photo,
    side_columns,
    tiles_between,
)
from periroi.protocols.world import WHEN, Fault, Splits, World, keys_by_split

_ANY_SIDE = tuple(itertools.product(COLUMNS, COLUMNS))


class ClosedWorld(World):
    name = "closed"
    tests_strangers = False
    least_photographs = 2
    frgc_filters: ClassVar[Mapping[str, tuple[str, ...]]] = {"season=Spring2004": WHEN}

    @property
    def pair_rule(self) -> str:
        return "each probe against each class of train"

    @property
    def compares_sides(self) -> bool:
        return self.classes == "eye"

    @property
    def enrols_eyes(self) -> bool:
        return self.classes == "eye"

    def check_settings(self, settings: ProtocolSettings) -> None:
        train, _, test = settings.split
        if not (train and test and sum(settings.split) > 99.99):
            raise PeriroiError("A closed world's split needs train and test, and adds up to 100, such as 70/10/20.")
        if settings.folds:
            raise PeriroiError("--folds tests unseen people. In the closed world, pass --repeats.")

    def split(self, rows: pl.DataFrame, keys: pl.DataFrame, settings: ProtocolSettings, repeat: int) -> Splits:
        return keys_by_split(keys, split_photographs(keys, settings, repeat))

    def count_pairs(self, rows: pl.DataFrame, parts: Splits, seed: int) -> dict[str, PairCounts]:
        other_classes = max(0, parts["train"].n_unique(_class_keys(self.classes)) - 1)
        pairs = {split: PairCounts(part.height, part.height * other_classes) for split, part in parts.items()}
        return pairs | {"train": PairCounts(0, 0)}

    def trials(self, splits: Splits, split: str, seed: int) -> tuple[pl.DataFrame, Trials]:
        if "train" not in splits:
            raise PeriroiError("This closed world has no train.csv, which holds its classes. Add one.")
        rows = joined([splits["train"], splits[split]])
        return rows, closed_trials(rows, splits["train"].height, self.classes)

    def leaks(self, splits: Splits) -> Iterator[Fault]:
        yield from super().leaks(splits)
        if "train" in splits:
            for split, rows in splits.items():
                strangers = people(rows).join(people(splits["train"]), PERSON, "anti")
                yield Fault("untrained", f"People in {split} who are not in train", strangers["subject"])


def closed_trials(rows: pl.DataFrame, enrolled: int, classes: str, tile: int = TILE) -> Trials:
    """Make a template of each class in the first `enrolled` rows, and compare each later row with each template."""
    keys = keys_of(rows)
    person = from_zero(keys["person"])
    class_number = from_zero(keys.select(pl.struct(_class_keys(classes))).to_series())

    # A class's template goes by its first enrolled row. A probe is a sample of no template but its own.
    _, firsts, of_row = np.unique(class_number[:enrolled], return_index=True, return_inverse=True)
    template = np.r_[firsts[of_row], enrolled : rows.height]
    templates = Templates(template, "best")

    # Lay the templates out by person. One of both eyes stands in every column, and so meets every probe once.
    by_person = np.full((person.max() + 1, len(COLUMNS)), ABSENT)
    if classes == "eye":
        by_person[person[firsts], side_columns(keys)[firsts]] = firsts
    else:
        by_person[person[firsts]] = firsts[:, None]
    by_person = by_person[any_row(by_person) != ABSENT]
    sides = _ANY_SIDE if classes == "eye" else SAME_SIDE

    def rule(probes: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        same_class = class_number[probes, None] == class_number[references]
        return same_class, ~same_class

    tiles = tiles_between(by_photo(keys.slice(enrolled)), by_person, rule, person, tile, sides, templates)
    gallery = np.isin(np.arange(rows.height), firsts)
    is_probe = np.arange(rows.height) >= enrolled
    return Trials(tiles, person, template, gallery, is_probe, class_names(rows.head(enrolled), classes).to_list())


def _class_keys(classes: str) -> list[str]:
    return ["person", "side"] if classes == "eye" else ["person"]
