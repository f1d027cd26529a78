"""What all methods from outside periroi share: their files, and what the user says they were trained on."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from periroi.data.columns import FILE
from periroi.data.identity import same_people, same_photographs
from periroi.data.manifest import with_empty
from periroi.errors import PeriroiError
from periroi.evaluation.methods.method import Method, Prepared, Split, Turn
from periroi.protocols.exclusions import read_exclusion
from periroi.scoring.scorer import COSINE, cosine_scorer, template_means, unit
from periroi.wording import count, count_with_some


def filled_in(text: str, split: Split) -> str:
    """A method may have a file for each test set and each fold, named with {dataset} and {repeat}."""
    return text.replace("{dataset}", split.protocol.dataset.name).replace("{repeat}", str(split.repeat + 1))


def has_placeholder(text: str) -> bool:
    return "{dataset}" in text or "{repeat}" in text


class Outside(Method):
    """`source` names it in messages. `trained_on` names its training people as --exclude does, or is empty."""

    def __init__(self, source: str, trained_on: Sequence[str], manifests: Path) -> None:
        self.source = source
        self._trained_on = trained_on
        self._manifests = manifests

    def file(self, split: Split) -> Path:
        path = Path(filled_in(self.source, split))
        if not path.is_file():
            raise PeriroiError(f"There is no file {path}, which {split} needs.")
        return path

    def check(self, turn: Turn) -> None:
        if found := self._leaked(turn.test):
            raise PeriroiError(
                f"{self.source} was trained on part of {turn.test}, which holds {found} that it has seen. "
                "Make that protocol again with --exclude, naming the same people."
            )

    def obstacle(self, turn: Turn, val: Split) -> str:
        return f"it was trained on some of {val.protocol.name}'s" if self._leaked(val) else ""

    @property
    def is_leak_checked(self) -> bool:
        return bool(self._trained_on)

    def _leaked(self, split: Split) -> str:
        rows = split.protocol.repeats[split.repeat][split.name]
        for text in self._trained_on:
            trained = self._identities(filled_in(text, split))
            if split.protocol.world.tests_strangers:
                names, noun = same_people(rows, trained)["subject"].to_list(), "person"
            elif (trained["source_hash"] == "").all():
                raise PeriroiError(f"In a closed world, --trained-on needs a manifest of photos, and {text} is none.")
            else:
                names, noun = same_photographs(rows, with_empty(trained, "photo")), "photo"
            if names:
                return count_with_some(names, noun)
        return ""

    def _identities(self, text: str) -> pl.DataFrame:
        try:
            named = read_exclusion(text, self._manifests)
        except PeriroiError as error:
            raise PeriroiError(str(error).replace("--exclude", "--trained-on")) from None
        if not named.files or named.rows.is_empty():
            raise PeriroiError(
                f"--trained-on {text} names nobody. Give a manifest, a list of ids, a data set or NAME:train."
            )
        return named.rows


class Embedding(Outside):
    """A method that gives each crop a vector. Pairs score by cosine."""

    @abstractmethod
    def embeddings(self, turn: Turn, split: Split) -> np.ndarray:
        """Return a row for each of the split's."""

    def score_names(self, test: Split) -> tuple[str, ...]:
        return (COSINE,)

    def prepare(self, turn: Turn, split: Split) -> Prepared:
        vectors = self.embeddings(turn, split)
        largest = self.check_usable(vectors, split)
        vectors = unit(vectors / largest[:, None])  # Their squares could overflow or vanish.
        references = template_means(vectors, split.trials.template) if split.trials.averages_templates else None
        return Prepared(cosine_scorer(vectors, references), split.data.rows[FILE].to_numpy(), {})

    def check_usable(self, vectors: np.ndarray, split: Split) -> np.ndarray:
        """Refuse embeddings without a direction, and return each one's largest magnitude."""
        largest: np.ndarray = abs(vectors).max(axis=1)
        if len(broken := np.flatnonzero(~np.isfinite(largest) | (largest == 0))):
            raise PeriroiError(
                f"{filled_in(self.source, split)} gives NaN, infinity or all zeros for {rows_named(split, broken)}. "
                "Mend those embeddings: no pair may be left out."
            )
        return largest


def rows_named(split: Split, rows: np.ndarray) -> str:
    paths = split.protocol.manifest_paths(split.data.rows[rows[:3]]).to_list()
    more = f" and {len(rows) - 3:,} more" if len(rows) > 3 else ""
    return f"{count(len(rows), 'crop')} of {split} ({', '.join(paths)}{more})"
