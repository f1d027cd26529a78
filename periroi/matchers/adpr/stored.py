"""What a run keeps of an ADPR network."""

from typing import Any

import msgspec
import numpy as np

from periroi.matchers.interface import Weights

GRAPH = "graph"  # The ONNX graph is kept among the weights as bytes. It names them as its external data.
_STEP = ":step"  # NAME:step holds what 1 stands for in each row of the 8-bit NAME.
_LEAST_TO_PACK = 2**16


class StoredEpoch(msgspec.Struct, frozen=True):
    kind: str
    step: str
    number: int
    loss: float
    val: float | None
    val_is_eer: bool


class About(msgspec.Struct, frozen=True):
    """`network` is the model's config, and `outputs` are its graph's. The rest name its values, classes and epochs."""

    network: dict[str, Any]
    outputs: list[str]
    attributes: dict[str, list[str]]
    classes: list[str]
    history: list[StoredEpoch]
    dropped_fusion: bool = False


def packed(weights: Weights) -> Weights:
    """Round the large matrices to 8 bits, for a quarter of the size."""
    result = dict(weights)
    for name, values in weights.items():
        if values.ndim > 1 and values.size >= _LEAST_TO_PACK:
            largest = np.abs(values).max(axis=tuple(range(1, values.ndim)), keepdims=True)
            step = np.maximum(largest / 127, np.finfo(np.float32).tiny)
            result[name] = np.round(values / step).astype(np.int8)
            result[name + _STEP] = step
    return result


def unpacked(weights: Weights) -> Weights:
    """Return weights as the network takes them, whether or not they were `packed`."""
    return {
        name: values * weights[name + _STEP] if name + _STEP in weights else values
        for name, values in weights.items()
        if not name.endswith(_STEP)
    }
