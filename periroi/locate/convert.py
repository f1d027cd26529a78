"""MTCNN's three nets (Zhang et al. 2016) as ONNX graphs, with facenet-pytorch's weights.

Each graph takes uint8 RGB patches (batch, height, width, 3) and has one output, whose channels are
two class logits, four box corrections and, for O-Net, five x and five y of the landmarks.
"""

import hashlib
import importlib.metadata
import io
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper

from periroi.errors import PeriroiError

# For each net: the pooling size after each convolution (0 for none), the hidden layer and the heads.
_LAYOUTS = {
    "pnet": ((2, 0, 0), None, ("conv4_1", "conv4_2")),
    "rnet": ((3, 3, 0), 4, ("dense5_1", "dense5_2")),
    "onet": ((3, 3, 2, 0), 5, ("dense6_1", "dense6_2", "dense6_3")),
}
_SHA256 = {
    "pnet": "a2a71925e0b9996a42f63e47efc1ca19043e69558b5c523b978d611dfae49c8f",
    "rnet": "bbb937de72efc9ef83b186c49f5f558467a1d7e3453a8ece0d71a886633f6a86",
    "onet": "165bfbe42940416ccfb977545cf0e976d5bf321f67083ae2aaaa5c764280118d",
}


class Layer(NamedTuple):
    """A convolution or a dense layer, then a PReLU if it has `slopes`, then a max pooling of the size `pool`."""

    weight: np.ndarray
    bias: np.ndarray
    slopes: np.ndarray | None = None
    pool: int = 0


class Graph:
    """Builds an ONNX graph that takes a batch of uint8 RGB patches."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[TensorProto] = []
        self.input = self.add("Cast", self.add("Transpose", "patches", perm=[0, 3, 1, 2]), to=TensorProto.FLOAT)

    def add(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Append a node whose inputs are earlier outputs or weights, and return its output."""
        names = [value if isinstance(value, str) else self._weight(value) for value in inputs]
        output = f"x{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def to_bytes(self) -> bytes:
        """Return the model file, with the last node as its output."""
        patches = helper.make_tensor_value_info("patches", TensorProto.UINT8, ["batch", "height", "width", 3])
        output = helper.make_tensor_value_info(self._nodes[-1].output[0], TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "periroi", [patches], [output], self._weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())

    def _weight(self, array: np.ndarray) -> str:
        self._weights.append(numpy_helper.from_array(array.astype(np.float32), f"w{len(self._weights)}"))
        return str(self._weights[-1].name)


def convert(net: str) -> bytes:
    """Return "pnet", "rnet" or "onet" as an ONNX file."""
    graph = Graph()
    x = graph.input
    for layer in mtcnn_layers(net):
        if layer.weight.ndim == 4:
            x = graph.add("Conv", x, layer.weight, layer.bias)
            if layer.slopes is not None:
                x = _prelu(graph, x, layer.slopes[:, None, None])
        else:
            x = graph.add("Gemm", graph.add("Flatten", x), layer.weight, layer.bias, transB=1)
            if layer.slopes is not None:
                x = graph.add("PRelu", x, layer.slopes)
        if layer.pool:
            x = graph.add("MaxPool", x, kernel_shape=[layer.pool] * 2, strides=[2, 2], ceil_mode=1)
    return graph.to_bytes()


def mtcnn_layers(net: str) -> list[Layer]:
    """Return the layers of "pnet", "rnet" or "onet". They take pixels of 0 to 255, and the last joins the heads."""
    pools, hidden, heads = _LAYOUTS[net]
    weights = _load_weights(net)
    # Fold the input's normalisation, (pixel - 127.5) / 128, into the first convolution.
    weights["conv1.weight"] = weights["conv1.weight"] / 128
    weights["conv1.bias"] = weights["conv1.bias"] - 127.5 * weights["conv1.weight"].sum((1, 2, 3))

    layers = [
        Layer(weights[f"conv{number}.weight"], weights[f"conv{number}.bias"], weights[f"prelu{number}.weight"], pool)
        for number, pool in enumerate(pools, 1)
    ]
    if hidden:
        # The weights expect features in (x, y, channel) order.
        dense = weights[f"dense{hidden}.weight"]
        dense = dense.reshape(len(dense), 3, 3, -1).transpose(0, 3, 2, 1).reshape(len(dense), -1)
        layers.append(Layer(dense, weights[f"dense{hidden}.bias"], weights[f"prelu{hidden}.weight"]))
    weight, bias = (np.concatenate([weights[f"{name}.{part}"] for name in heads]) for part in ("weight", "bias"))
    return [*layers, Layer(weight, bias)]


def _prelu(graph: Graph, x: str, slopes: np.ndarray) -> str:
    """PReLU from operators that onnxruntime vectorises. Its own takes longer than the convolution before it."""
    return graph.add("Add", graph.add("Mul", graph.add("Relu", x), 1 - slopes), graph.add("Mul", x, slopes))


def _load_weights(net: str) -> dict[str, np.ndarray]:
    remedy = "Run: pip install --force-reinstall --no-deps facenet-pytorch==2.5.3"
    try:
        package = importlib.metadata.distribution("facenet-pytorch")
        data = Path(str(package.locate_file(f"facenet_pytorch/data/{net}.pt"))).read_bytes()
    except importlib.metadata.PackageNotFoundError, OSError:
        raise PeriroiError(f"The MTCNN weights are not installed. {remedy}") from None
    # New torch releases read this old format only as a full pickle, so only these exact bytes may load.
    if hashlib.sha256(data).hexdigest() != _SHA256[net]:
        raise PeriroiError(f"The installed MTCNN weights ({net}.pt) are not the expected ones. {remedy}")
    tensors = torch.load(io.BytesIO(data), map_location="cpu", weights_only=False)
    return {name: tensor.numpy() for name, tensor in tensors.items()}
