"""The one interface through which every method is fitted, stored and scored. Only arrays cross it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from periroi.errors import PeriroiError
from periroi.io.images import Pixels
from periroi.protocols.fusion import Scores
from periroi.protocols.labelled import LabelledCrops
from periroi.scoring.scorer import COSINE

if TYPE_CHECKING:
    import onnx
    import torch

# Arrays whose first axis is the crops. A feature that varies in length is an array of objects.
Features = dict[str, np.ndarray]
Weights = dict[str, np.ndarray]

EMBEDDING = "embedding"
CLASS = "class"  # The feature that references get in a closed world: their place in `for_classes`'s list.


@dataclass(frozen=True)
class TrainingData:
    """What a matcher is fitted on.

    Attributes:
        train: The crops to learn from.
        val: The crops that choose among fits, if there are any.
        classes: Whether a class is one "eye" or a "person".
        classes_are_known: Whether val and test hold the classes of train, and not strangers.
        settings: The run's, with its `seed`.
        folder: Where a long fit keeps its state, to carry on from after a stop.
        workers: The cores to use, or None for all.
        device: Where a network runs.
        progress: Is told how far the fit is.
    """

    train: LabelledCrops
    val: LabelledCrops | None
    classes: str
    classes_are_known: bool
    settings: Mapping[str, Any]
    folder: Path
    workers: int | None
    device: str
    progress: Callable[[Any], object]


class Epoch(NamedTuple):
    """One point of a training curve. Steps of one `kind` are rivals, and `val_eer` is None where val gave none."""

    kind: str
    step: str
    number: int
    loss: float
    val_eer: float | None


class Matcher(ABC):
    """A method: an extractor from crops to features, and a comparator from features to scores.

    Only `extract` must be written. The defaults are those of a method that learns nothing and
    compares unit vectors by their cosine.
    """

    score_names: tuple[str, ...] = (COSINE,)  # The last is the main score.
    libraries: ClassVar[tuple[str, ...]] = ()  # The modules whose versions a run records.
    # Set it where `extract` is slow and the same in every run. Each crop's features are then cached under that name.
    cache_name: ClassVar[str | None] = None

    @abstractmethod
    def extract(self, crops: Pixels, left: np.ndarray) -> Features:
        """Describe RGB crops of (count, height, width, 3); `left` marks the left eyes. Threads call it at once."""

    def compare(self, probes: Features, references: Features) -> Scores:
        """Return a float32 matrix of probes by references for each of `score_names`. Higher is more alike."""
        return {COSINE: self.embed(probes) @ self.embed(references).T}

    def embed(self, features: Features) -> np.ndarray:
        """Return a unit vector for each crop."""
        return features[EMBEDDING]

    # A method that learns also writes these four.

    @classmethod
    def fit(cls, data: TrainingData) -> Self:
        return cls()

    @classmethod
    def load(cls, weights: Weights, about: Mapping[str, Any], device: str) -> Self:
        """Rebuild a matcher from what `weights` and `about` returned."""
        return cls()

    def weights(self) -> Weights:
        return {}

    def about(self) -> dict[str, Any]:
        """Return whatever else must be stored, as JSON."""
        return {}

    # These are for methods that offer more.

    def for_classes(self, names: Sequence[str]) -> Matcher:
        """Return the matcher for a closed world's probes, whose references are of these classes."""
        return self

    def attributes(self) -> list[str]:
        """Return the labels, such as gender, that it predicts."""
        return []

    def predict(self, features: Features, attribute: str) -> np.ndarray:
        """Return each crop's likeliest value of one of `attributes`."""
        raise KeyError(attribute)

    def history(self) -> list[Epoch]:
        return []

    def notes(self) -> list[str]:
        """Return sentences on what its fit did that its settings do not tell."""
        return []

    def to_onnx(self) -> onnx.ModelProto:
        raise PeriroiError(_NO_NETWORK)

    def to_torch(self) -> torch.nn.Module:
        raise PeriroiError(_NO_NETWORK)


_NO_NETWORK = "This run's method has no network. Make a run that has one with periroi train."
