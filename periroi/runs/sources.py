"""All that a fit learns from: its own protocol, the train splits of others, and a run that it starts from."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from periroi.data.columns import FILE
from periroi.data.keys import keys_of
from periroi.data.manifest import joined
from periroi.errors import PeriroiError
from periroi.matchers.interface import Matcher
from periroi.protocols.loading import Protocol
from periroi.protocols.settings import FITTED_ON
from periroi.runs.folder import FITTED
from periroi.runs.leaks import refuse_namesakes, shared_with
from periroi.runs.run import Run
from periroi.wording import quote

_LEAST_SHARE = 0.1  # With less than this left of train, people of one photograph are better than nobody.


@dataclass(frozen=True)
class Sources:
    """The fit has the repeats of its `protocol`, counted here from 0. A source with one repeat serves them all."""

    protocol: Protocol
    others: Sequence[Protocol] = ()
    start: Run | None = None

    def check(self) -> None:
        """Refuse sources that do not match, or that would leak into a val or a test."""
        repeats = len(self.protocol.repeats)
        lengths = {str(other.folder): len(other.repeats) for other in self.others}
        if self.start:
            lengths[self.start.argument] = len(self.start.fits)
        for name, length in lengths.items():
            if length not in (1, repeats):
                raise PeriroiError(
                    f"{name} has {length} repeats and {self.protocol.folder} has {repeats}. "
                    "Give it as many, or one, or name the protocol with the most repeats first."
                )
        for other in self.others:
            if not all("train" in splits for splits in other.repeats):
                raise PeriroiError(f"{other.folder} has no training split. Leave it out, or give it one with --split.")
        for repeat in range(repeats):
            self._refuse_leaks(repeat)

    def train(self, repeat: int) -> pl.DataFrame:
        """Return the rows of every protocol's train split."""
        tables = [_of(repeat, protocol.repeats)["train"] for protocol in (self.protocol, *self.others)]
        return joined(tables).unique(FILE, keep="first", maintain_order=True) if self.others else tables[0]

    def fitted(self, repeat: int) -> pl.DataFrame:
        """Return the rows of train and val, each with its `split`."""
        splits = self.protocol.repeats[repeat] | {"train": self.train(repeat)}
        return joined(splits[name].with_columns(split=pl.lit(name)) for name in FITTED_ON if name in splits)

    def seen(self, repeat: int) -> pl.DataFrame:
        """Return the `fitted` rows, and all that the run to start from has seen."""
        fitted = self.fitted(repeat)
        return joined([fitted, self._inherited(self.start, repeat)]) if self.start else fitted

    def first_matcher(self, repeat: int) -> Matcher | None:
        return _of(repeat, self.start.fits).matcher if self.start else None

    def _inherited(self, start: Run, repeat: int) -> pl.DataFrame:
        number = _of(repeat, range(1, len(start.fits) + 1))
        return start.seen.filter(repeat=str(number))

    def _refuse_leaks(self, repeat: int) -> None:
        protocols = [self.protocol, *self.others]
        for protocol in protocols:
            for other in protocols:
                if other is protocol:
                    continue
                splits = _of(repeat, other.repeats)
                used = [name for name in FITTED_ON if name in splits] if other is self.protocol else ["train"]
                seen = joined(splits[name].with_columns(split=pl.lit(name)) for name in used)
                remedy = f"Make {other.folder} again with --exclude {quote(protocol.dataset.name)}"
                self._refuse(seen, f"{other.folder} would train or validate on", remedy, protocol, repeat)
            if self.start:
                seen_as = f"{self.start.argument} was fitted or validated on"
                remedy = f"Make that protocol again with --exclude {quote(self.start.folder / FITTED)}"
                self._refuse(self._inherited(self.start, repeat), seen_as, remedy, protocol, repeat)

    def _refuse(self, seen: pl.DataFrame, seen_as: str, remedy: str, protocol: Protocol, repeat: int) -> None:
        """Every test must stay fit to `evaluate` on, and the val that sets the thresholds must not be trained on."""
        splits = _of(repeat, protocol.repeats)
        barred = {"test": seen}
        if protocol is self.protocol:
            barred["val"] = seen.filter(split="train")
        for name, rows in barred.items():
            if name in splits and (found := shared_with(rows, protocol, splits[name])):
                raise PeriroiError(f"The {name} of {protocol.folder} holds {found} that {seen_as}. {remedy}.")
        if "test" in splits:
            refuse_namesakes(seen, protocol, splits["test"], seen_as)


def without_lone_photos(train: pl.DataFrame) -> pl.DataFrame:
    """Leave out people of one photograph, unless little would be left.

    Their light and pose are enough to tell them apart, so a network that learns them learns to trust those.
    """
    keys = keys_of(train)
    has_several = keys.select(pl.col("photograph").n_unique().over("person") > 1).to_series()
    is_enough = has_several.sum() >= _LEAST_SHARE * train.height and keys["person"].filter(has_several).n_unique() > 1
    return train.filter(has_several) if is_enough else train


def _of[Item](repeat: int, items: Sequence[Item]) -> Item:
    return items[repeat] if len(items) > 1 else items[0]
