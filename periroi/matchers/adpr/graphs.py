"""Gives a trained network's weights the ONNX graph that runs them."""

import numpy as np
import torch

from adpr_model import Embedder, to_onnx
from periroi.matchers.adpr.stored import GRAPH
from periroi.matchers.interface import Weights

_GRAPHS: dict[str, bytes] = {}  # An export takes seconds, and folds and seeds mostly share one structure.


def weights_with_graph(embedder: Embedder, crop_size: tuple[int, int]) -> Weights:
    """Move a model to the CPU, and return its weights. Each is stored once, as the graph refers to them by name."""
    embedder.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    structure = f"{embedder.model.config} {embedder.names} {crop_size}"
    if structure not in _GRAPHS:
        _GRAPHS[structure] = _graph_without_weights(embedder, crop_size)
    weights = {name: tensor.contiguous().numpy() for name, tensor in embedder.model.state_dict().items()}
    return weights | {GRAPH: np.frombuffer(_GRAPHS[structure], np.uint8)}


def _graph_without_weights(embedder: Embedder, crop_size: tuple[int, int]) -> bytes:
    names = embedder.model.state_dict().keys()
    model = to_onnx(embedder, crop_size)
    for tensor in model.graph.initializer:
        name = tensor.name.removeprefix("model.")
        if name in names:
            tensor.ClearField("raw_data")
            tensor.data_location = tensor.EXTERNAL
            tensor.external_data.add(key="location", value=name)
    graph: bytes = model.SerializeToString()
    return graph
