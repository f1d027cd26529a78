"""ADPR as a matcher. On the CPU it runs in onnxruntime, and so never imports torch."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from periroi.compute.inference import onnx_session
from periroi.compute.parallel import map_threads
from periroi.crops import Crops
from periroi.io.photos import read_crop
from periroi.matchers import Task
from periroi.rows import class_labels
from periroi.scoring import Arrays, Cosine

if TYPE_CHECKING:
    import onnx

    from adpr_model import ADPR

GRAPH = "graph"  # The ONNX graph is kept among the weights as bytes. It names them as its external data.
_BATCH = 64

Network = Callable[[np.ndarray, np.ndarray], list[np.ndarray]]


class Adpr(Cosine):
    """Scores are cosines of the embeddings. In its own closed world, the main score is the softmax's.

    There, `classes` holds the class of each training row, and a probe's score is that class's log-probability.
    """

    def __init__(
        self, weights: Mapping[str, np.ndarray], about: Mapping[str, Any], classes: Sequence[int] = ()
    ) -> None:
        self._weights, self._about, self._classes = dict(weights), dict(about), np.array(classes, int)
        self.names = ("cosine", "softmax") if classes else ("cosine",)

    @classmethod
    def fit(cls, task: Task) -> Self:
        from periroi.matchers.adpr_fit import fit

        return cls(*fit(task))

    @classmethod
    def load(cls, weights: Mapping[str, np.ndarray], about: Mapping[str, Any]) -> Self:
        return cls(weights, about)

    def weights(self) -> Arrays:
        return self._weights

    def about(self) -> dict[str, Any]:
        return self._about

    def describe(self, crops: Crops) -> Arrays:
        files, left = crops.rows["file"], (crops.rows["side"] == "left").to_numpy()
        network = self._on_cpu() if crops.device == "cpu" else self._in_torch(crops.device)

        def run(start: int) -> list[np.ndarray]:
            pixels = [read_crop(Path(file), crops.size) for file in files[start : start + _BATCH]]
            return network(np.stack(pixels), left[start : start + _BATCH])

        starts, described = range(0, len(files), _BATCH), {}
        names = [name for name in self._about["outputs"] if name != "classes" or "softmax" in self.names]
        for start, outputs in zip(starts, map_threads(run, starts, crops.workers), strict=True):
            for name, values in zip(names, outputs, strict=False):
                if not start:
                    described[name] = np.zeros((len(files), values.shape[1]), np.float32)
                # Only probes need a figure for every class, and zeros that are never written take no memory.
                if name != "classes" or start + _BATCH > len(self._classes):
                    described[name][start : start + _BATCH] = values
        return described

    def score(self, described: Arrays, a: np.ndarray, b: np.ndarray) -> Arrays:
        softmax = {"softmax": described["classes"][np.ix_(a, self._classes[b])]} if "softmax" in self.names else {}
        return super().score(described, a, b) | softmax

    def embed(self, described: Arrays) -> np.ndarray:
        return described["embedding"]

    def predict(self, described: Arrays) -> Arrays:
        return {
            name: np.array(values)[described[f"attribute:{name}"].argmax(1)]
            for name, values in self._about["attributes"].items()
        }

    def among(self, train: pl.DataFrame, classes: str) -> "Adpr":
        numbers = {label: number for number, label in enumerate(self._about["classes"])}
        labels = class_labels(train, classes)
        if "classes" in self._about["outputs"] and set(labels) <= numbers.keys():
            return Adpr(self._weights, self._about, [numbers[label] for label in labels])
        return self

    def as_onnx(self) -> "onnx.ModelProto":
        """Return the whole network. `adpr_model.Embedder` describes its inputs and outputs."""
        import onnx

        model = onnx.load_from_string(self._weights[GRAPH].tobytes())
        for tensor in filter(lambda tensor: tensor.external_data, model.graph.initializer):
            tensor.raw_data = self._weights[tensor.external_data.pop().value].tobytes()
            tensor.ClearField("data_location")
        return model

    def as_torch(self) -> "ADPR":
        import torch

        from adpr_model import from_weights

        weights = {name: torch.tensor(values) for name, values in self._weights.items() if name != GRAPH}
        return from_weights(self._about["network"], weights)

    def _on_cpu(self) -> Network:
        session = onnx_session(self._weights[GRAPH].tobytes(), self._weights)
        return lambda pixels, left: session.run(None, {"crops": pixels, "left": left})

    def _in_torch(self, device: str) -> Network:
        from periroi.matchers.adpr_fit import torch_network

        return torch_network(self.as_torch(), "classes" in self._about["outputs"], device)
