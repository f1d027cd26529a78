"""ADPR as a matcher. On the CPU it runs in onnxruntime, and so never imports torch."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np

from periroi.compute.inference import onnx_session
from periroi.errors import PeriroiError
from periroi.io.images import Pixels
from periroi.io.records import as_json
from periroi.matchers.adpr.stored import GRAPH, About, unpacked
from periroi.matchers.interface import CLASS, Epoch, Features, Matcher, TrainingData, Weights
from periroi.protocols.fusion import Scores

if TYPE_CHECKING:
    import onnx

    from adpr_model import ADPR

_LOG_SOFTMAX = "classes"  # The output that only a closed world's network has.


class Adpr(Matcher):
    """Scores are cosines of the embeddings."""

    libraries = ("onnx", "onnxruntime", "onnxscript", "timm", "torch")

    def __init__(self, weights: Weights, about: About, device: str) -> None:
        self._weights = weights
        self._about = about
        self._device = device

    def extract(self, crops: Pixels, left: np.ndarray) -> Features:
        return {name: values for name, values in self.outputs(crops, left).items() if name != _LOG_SOFTMAX}

    def outputs(self, crops: Pixels, left: np.ndarray) -> Features:
        """Return all that the network gives, which `adpr_model.Embedder` describes."""
        return dict(zip(self._about.outputs, self._network(crops, left), strict=True))

    @classmethod
    def fit(cls, data: TrainingData) -> Self:
        from periroi.matchers.adpr.fitting import fit

        weights, about = fit(data)
        return cls(weights, about, data.device)

    def tuned(self, data: TrainingData) -> Self:
        """Return a matcher that is trained further, from this one's weights."""
        from periroi.matchers.adpr.fitting import Start, fit

        weights, about = fit(data, Start(self.to_torch(), self._about.attributes))
        return type(self)(weights, about, data.device)

    @classmethod
    def load(cls, weights: Weights, about: Mapping[str, Any], device: str) -> Self:
        try:
            return cls(unpacked(weights), msgspec.convert(about, About), device)
        except msgspec.ValidationError as error:
            raise PeriroiError(f"The run's description of its network is damaged ({error}). Fit it again.") from None

    def weights(self) -> Weights:
        return self._weights

    def about(self) -> dict[str, Any]:
        return as_json(self._about)

    def for_classes(self, names: Sequence[str]) -> Matcher:
        columns = {name: column for column, name in enumerate(self._about.classes)}
        if _LOG_SOFTMAX in self._about.outputs and columns.keys() >= set(names):
            return _Classifier(self, np.array([columns[name] for name in names]))
        return self

    def attributes(self) -> list[str]:
        return [*self._about.attributes]

    def predict(self, features: Features, attribute: str) -> np.ndarray:
        values = np.array(self._about.attributes[attribute])
        return np.asarray(values[features[f"attribute:{attribute}"].argmax(axis=1)])

    def history(self) -> list[Epoch]:
        return [
            Epoch(epoch.kind, epoch.step, epoch.number, epoch.loss, epoch.val if epoch.val_is_eer else None)
            for epoch in self._about.history
        ]

    def notes(self) -> list[str]:
        if not self._about.dropped_fusion:
            return []
        return ["The fusion layers did worse on val than the PR block, so the network is that block alone."]

    def to_onnx(self) -> onnx.ModelProto:
        import onnx

        model = onnx.load_from_string(self._weights[GRAPH].tobytes())
        for tensor in model.graph.initializer:
            if tensor.external_data:
                tensor.raw_data = self._weights[tensor.external_data.pop().value].tobytes()
                tensor.ClearField("data_location")
        return model

    def to_torch(self) -> ADPR:
        import torch

        from adpr_model import from_weights

        weights = {name: torch.tensor(values) for name, values in self._weights.items() if name != GRAPH}
        return from_weights(self._about.network, weights)

    @functools.cached_property
    def _network(self) -> Callable[[Pixels, np.ndarray], list[np.ndarray]]:
        if self._device != "cpu":
            from periroi.matchers.adpr.in_torch import torch_network

            return torch_network(self.to_torch(), _LOG_SOFTMAX in self._about.outputs, self._device)
        session = onnx_session(self._weights[GRAPH].tobytes(), self._weights)
        return lambda crops, left: session.run(None, {"crops": crops, "left": left})


class _Classifier(Matcher):
    """ADPR among the classes that it was trained on. A probe's main score is a class's log-probability."""

    score_names = (*Adpr.score_names, "softmax")

    def __init__(self, adpr: Adpr, columns: np.ndarray) -> None:
        self._adpr = adpr
        self._columns = columns

    def extract(self, crops: Pixels, left: np.ndarray) -> Features:
        return self._adpr.outputs(crops, left)

    def compare(self, probes: Features, references: Features) -> Scores:
        softmax = probes[_LOG_SOFTMAX][:, self._columns[references[CLASS]]]
        return super().compare(probes, references) | {"softmax": softmax}
