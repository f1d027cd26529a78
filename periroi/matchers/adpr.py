"""ADPR as a matcher. On the CPU it runs in onnxruntime, and so never imports torch."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import onnx
import polars as pl

from periroi.crops import Crops
from periroi.locate.nets import onnx_session
from periroi.matchers import Arrays, Cosine, Task
from periroi.parallel import map_threads
from periroi.photo import read_crop
from periroi.rows import class_labels

if TYPE_CHECKING:
    from adpr_model import ADPR

GRAPH = "graph"  # The network as ONNX, without its weights, is kept among them as bytes.
_PREFIX = "model."
_BATCH = 32

Network = Callable[[np.ndarray, np.ndarray], list[np.ndarray]]


class Adpr(Cosine):
    """Scores are cosines of the embeddings. In its own closed world, the main score is the softmax's."""

    def __init__(self, weights: Mapping[str, np.ndarray], about: Mapping[str, Any]) -> None:
        self._weights, self._about = dict(weights), dict(about)

    @classmethod
    def fit(cls, task: Task) -> Self:
        from periroi.matchers.adpr_fit import fit

        weights, about, graph = fit(task)
        for tensor in graph.graph.initializer:
            if tensor.name.removeprefix(_PREFIX) in weights:
                tensor.raw_data = b""
        return cls(weights | {GRAPH: np.frombuffer(graph.SerializeToString(), np.uint8)}, about)

    @classmethod
    def load(cls, weights: Mapping[str, np.ndarray], about: Mapping[str, Any]) -> Self:
        return cls(weights, about)

    def weights(self) -> Arrays:
        return self._weights

    def about(self) -> dict[str, Any]:
        return self._about

    def describe(self, crops: Crops) -> Arrays:
        files, left = crops.rows["file"], (crops.rows["side"] == "left").to_numpy()
        network = self._on_cpu if crops.device == "cpu" else self._in_torch(crops.device)

        def run(start: int) -> list[np.ndarray]:
            pixels = [read_crop(Path(file), crops.size) for file in files[start : start + _BATCH]]
            return network(np.stack(pixels), left[start : start + _BATCH])

        starts, described = range(0, len(files), _BATCH), {}
        names = [name for name in self._about["outputs"] if name != "classes" or "softmax" in self.names]
        for start, outputs in zip(starts, map_threads(run, starts, crops.workers), strict=True):
            for name, values in zip(names, outputs, strict=False):
                if not start:
                    described[name] = np.empty((len(files), values.shape[1]), np.float32)
                described[name][start : start + _BATCH] = values
        return described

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
            return Softmax(self._weights, self._about, np.array([numbers[label] for label in labels]))
        return self

    def as_onnx(self, notes: str = "") -> bytes:
        """Return the whole network. `adpr_model.Embedder` describes its inputs and outputs."""
        model = onnx.load_from_string(self._weights[GRAPH].tobytes())
        for tensor in model.graph.initializer:
            if (values := self._weights.get(tensor.name.removeprefix(_PREFIX))) is not None:
                tensor.raw_data = values.tobytes()
        model.doc_string = notes
        return bytes(model.SerializeToString())

    def as_torch(self) -> "ADPR":
        import torch

        from adpr_model import from_weights

        weights = {name: torch.tensor(values) for name, values in self._weights.items() if name != GRAPH}
        return from_weights(self._about["network"], weights)

    @functools.cached_property
    def _on_cpu(self) -> Network:
        session = onnx_session(self.as_onnx())
        inputs = [given.name for given in session.get_inputs()]
        return lambda *arrays: session.run(None, dict(zip(inputs, arrays, strict=True)))

    def _in_torch(self, device: str) -> Network:
        from periroi.matchers.adpr_fit import torch_network

        return torch_network(self.as_torch(), "classes" in self._about["outputs"], device)


class Softmax(Adpr):
    """Scores a probe against a training row by the log-probability of that row's class, given in `classes`."""

    names = ("cosine", "softmax")

    def __init__(self, weights: Mapping[str, np.ndarray], about: Mapping[str, Any], classes: np.ndarray) -> None:
        super().__init__(weights, about)
        self._classes = classes

    def score(self, described: Arrays, a: np.ndarray, b: np.ndarray) -> Arrays:
        return super().score(described, a, b) | {"softmax": described["classes"][np.ix_(a, self._classes[b])]}
