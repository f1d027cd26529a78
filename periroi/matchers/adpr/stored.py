"""What a run keeps of an ADPR network."""

from typing import Any

import msgspec

GRAPH = "graph"  # The ONNX graph is kept among the weights as bytes. It names them as its external data.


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
