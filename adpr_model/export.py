"""A model as it is used: from crops to unit embeddings, in PyTorch or as ONNX."""

from __future__ import annotations  # So that inspect.signature needs no name that only type checkers import.

import logging
import warnings
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from adpr_model.network import ADPR

if TYPE_CHECKING:
    import onnx
    from onnxscript import ir


class Embedder(nn.Module):
    """Maps uint8 RGB crops of (batch, height, width, 3), and which of them are left eyes, to the outputs `names`.

    They are "embedding", of unit length; "attribute:NAME", the probabilities of its values; and with
    `classes`, "classes", the log-probability of each training class.
    """

    def __init__(self, model: ADPR, classes: bool = False) -> None:
        super().__init__()
        self.model = model
        self.names = ["embedding", *(f"attribute:{name}" for name in model.attributes)]
        if classes:
            self.names.append("classes")
        self.eval()

    def forward(self, crops: Tensor, left: Tensor) -> tuple[Tensor, ...]:
        output = self.model(self.model.prepare(crops, left))
        attributes = (logits.softmax(1) for logits in output.attributes.values())
        return (nn.functional.normalize(output.embedding), *attributes, output.logits.log_softmax(1))[: len(self.names)]


def to_onnx(embedder: Embedder, crop_size: tuple[int, int]) -> onnx.ModelProto:
    """Export for batches of any length. Weights keep their names in the state dict, and nothing else depends on them.

    Args:
        embedder: The model, with its outputs.
        crop_size: The (width, height) of the crops that the graph takes.
    """
    from onnxscript import optimizer

    example = torch.zeros(2, crop_size[1], crop_size[0], 3, dtype=torch.uint8), torch.zeros(2, dtype=torch.bool)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # They are about torch's own use of what it deprecates.
        program = torch.onnx.export(
            embedder,
            example,
            input_names=["crops", "left"],
            output_names=embedder.names,
            dynamic_shapes=[{0: "batch"}] * 2,
            opset_version=18,
            optimize=False,
            verbose=False,
        )
    assert program
    weights = embedder.state_dict().keys()

    def should_fold(node: ir.Node) -> bool | None:
        """None leaves it to the optimizer."""
        return False if any(value and value.name in weights for value in node.inputs) else None

    # The full optimizer would merge layers, and so their weights.
    optimizer.fold_constants(program.model, onnx_shape_inference=True, input_size_limit=2**15, should_fold=should_fold)
    optimizer.remove_unused_nodes(program.model)
    model = program.model_proto
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer, *graph.value_info]
    for part in parts:
        del part.metadata_props[:]  # Stack traces, with this machine's paths.
    return model
