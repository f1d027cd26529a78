"""What `evaluate` asks of a method, and what it hands it."""

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from periroi.data.dataset import DataSet
from periroi.errors import PeriroiError
from periroi.matchers.interface import Epoch
from periroi.protocols.loading import Protocol
from periroi.protocols.trials import Trials
from periroi.protocols.world import Matrix
from periroi.scoring.assessment import Thresholds
from periroi.scoring.scorer import Scorer


@dataclass(frozen=True, eq=False)
class Split:
    """The "val" or the "test" of a `repeat`, which counts from 0, with the rows that its trials number."""

    protocol: Protocol
    repeat: int
    name: str
    data: DataSet
    trials: Trials

    @classmethod
    def test_of(cls, protocol: Protocol, repeat: int) -> Self:
        if "test" not in protocol.repeats[repeat]:
            raise PeriroiError(f"{protocol.folder} has no test split. Pass --on with a protocol that has one.")
        return cls(protocol, repeat, "test", *protocol.trials(protocol.repeats[repeat], "test"))

    @classmethod
    def val_of(cls, protocol: Protocol, repeat: int) -> Self | None:
        """Return val, or a sample of a large one. It is None where there is none, or it lacks pairs."""
        splits = protocol.repeats[repeat]
        if "val" not in splits:
            return None
        try:
            sample = protocol.world.validation_rows(splits["val"], protocol.seed)
        except PeriroiError:
            return None
        return cls(protocol, repeat, "val", *protocol.trials(splits | {"val": sample}, "val"))

    @functools.cached_property
    def matrix(self) -> Matrix | None:
        return self.protocol.world.matrix(self.data.rows, self.protocol.seed) if self.name == "test" else None

    def __str__(self) -> str:
        repeat = f", repeat {self.repeat + 1}" if len(self.protocol.repeats) > 1 else ""
        return f"the {self.name} of {self.protocol.name}{repeat}"


class Prepared(NamedTuple):
    """A method that is ready to score a split: the crops' `files`, and how well it predicted the `attributes`."""

    scorer: Scorer
    files: np.ndarray
    attributes: dict[str, dict[str, float]]


class ValThresholds(NamedTuple):
    """Thresholds, the `val` that set them as the reader is told it, and each score's EER there if that is known."""

    thresholds: Thresholds
    val: str
    eers: dict[str, float]


@dataclass(frozen=True)
class About:
    """What a report says of a method, beside its figures.

    Attributes:
        kind: "run", "embeddings", "onnx", "function", "module", "scores" or "fusion".
        leak_checked: Whether the people whom it was trained on are known, and so were looked for in the test.
        weights_hash: That of its weights or its file, if it has one.
        notes: Sentences for the reader.
        cut_again: Whether the eyes were cut again with its own region.
        history: The epochs of its first training.
    """

    kind: str
    leak_checked: bool
    weights_hash: str = ""
    notes: list[str] = field(default_factory=list)
    cut_again: bool = False
    history: list[Epoch] = field(default_factory=list)


@dataclass
class Turn:
    """One repeat of a test. `number` counts from 0, and picks each method's fit."""

    number: int
    test: Split
    workers: int | None = None
    _prepared: dict[tuple[Method, Split], Prepared] = field(default_factory=dict)

    @functools.cached_property
    def val(self) -> Split | None:
        return Split.val_of(self.test.protocol, self.test.repeat)

    def prepare(self, method: Method, split: Split) -> Prepared:
        """Prepare a method once for each split, until `forget`."""
        if (method, split) not in self._prepared:
            self._prepared[method, split] = method.prepare(self, split)
        return self._prepared[method, split]

    def forget(self) -> None:
        self._prepared.clear()


class Method(ABC):
    """A way of scoring pairs of crops."""

    @property
    def fits(self) -> int:
        """How many times it was fitted: once for each repeat of its own protocol."""
        return 1

    @abstractmethod
    def check(self, turn: Turn) -> None:
        """Refuse a test that leaks or that it cannot score. This comes before any long work."""

    @abstractmethod
    def score_names(self, test: Split) -> tuple[str, ...]:
        """Name the scores that it will give. The last is the main one."""

    @abstractmethod
    def prepare(self, turn: Turn, split: Split) -> Prepared: ...

    @abstractmethod
    def obstacle(self, turn: Turn, val: Split) -> str:
        """Say why a val cannot set its thresholds or fit its fusion, if it cannot."""

    @abstractmethod
    def about(self, test: Split) -> About: ...

    def own_thresholds(self, turn: Turn) -> ValThresholds:
        """Return the thresholds that it brings."""
        return ValThresholds({}, "no val", {})

    def is_at_home(self, protocol: Protocol) -> bool:
        """Whether its own thresholds are the ones for this protocol."""
        return False
