"""Rewrites a graph's 3x3 convolutions as Winograd's minimal filtering (Lavin and Gray 2016).

It gives the same numbers with about a third of the multiplications, and onnxruntime lacks it on the
CPU. An eye's feature maps are so small that each transform is one matrix product along one axis.
"""

import itertools

import numpy as np
import onnx
from onnx import helper, numpy_helper

_POINTS = (0, 1, -1, 0.5, -0.5, 2)  # Where the polynomials are evaluated, besides at infinity.
_PLAIN = {"group": 1, "strides": [1, 1], "dilations": [1, 1], "pads": [1, 1, 1, 1]}


def rewrite(graph: onnx.GraphProto) -> None:
    """Replace, in place, each convolution that gains by it, with the batch norm that follows it."""
    weights = {tensor.name: tensor for tensor in graph.initializer}
    shapes = {value.name: [dim.dim_value for dim in value.type.tensor_type.shape.dim] for value in graph.value_info}
    uses = [name for node in graph.node for name in node.input]
    norms = {n.input[0]: n for n in graph.node if n.op_type == "BatchNormalization" and uses.count(n.input[0]) == 1}
    nodes, absorbed = [], set()
    for node in graph.node:
        norm = norms.get(node.output[0])
        constants = [*node.input[1:], *(norm.input[1:] if norm else ())]
        if node.op_type == "Conv" and {*constants} <= weights.keys() and _gains(node, weights, shapes):
            arrays = {name: numpy_helper.to_array(weights[name]) for name in constants}
            kernel, bias = _folded(node, norm, arrays)
            height, width = shapes[node.output[0]][2:]
            nodes += _convolution(graph, node.input[0], (norm or node).output[0], kernel, bias, height, width)
            absorbed.add((norm or node).output[0])
        elif node.output[0] not in absorbed:
            nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(nodes)


def _gains(node: onnx.NodeProto, weights: dict[str, onnx.TensorProto], shapes: dict[str, list[int]]) -> bool:
    """The transforms' cost grows with the map's side, and the saving with the channels."""
    dims, sides = weights[node.input[1]].dims, shapes.get(node.output[0], [])[2:]
    options = _options(node)
    is_plain = [*dims[2:]] == [3, 3] and all(options.get(name) == value for name, value in _PLAIN.items())
    return is_plain and bool(sides) and min(sides) > 1 and 3 * max(sides) <= min(dims[:2])


def _folded(
    node: onnx.NodeProto, norm: onnx.NodeProto | None, arrays: dict[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    kernel = arrays[node.input[1]]
    bias = arrays[node.input[2]] if len(node.input) > 2 else np.zeros(len(kernel))
    if not norm:
        return kernel, bias
    scale, shift, mean, variance = (arrays[name] for name in norm.input[1:])
    gain = scale / np.sqrt(variance + _options(norm).get("epsilon", 1e-5))
    return kernel * gain[:, None, None, None], (bias - mean) * gain + shift


def _convolution(
    graph: onnx.GraphProto, source: str, target: str, kernel: np.ndarray, bias: np.ndarray, height: int, width: int
) -> list[onnx.NodeProto]:
    """Work in (height, width, batch, channels). onnxruntime cancels the transposes between two such convolutions."""
    (rows_in, rows_kernel, rows_out), (columns_in, columns_kernel, columns_out) = (
        _transforms(height),
        _transforms(width),
    )
    outputs, inputs = kernel.shape[:2]
    taps = np.kron(rows_kernel, columns_kernel).astype(np.float32) @ kernel.transpose(2, 3, 1, 0).reshape(9, -1)
    tiles = len(columns_in) // len(columns_kernel)
    across = np.arange(len(columns_in)).reshape(tiles, -1).T.ravel()  # By point and then tile, to group the products.
    nodes, names = [], (f"{target}/{number}" for number in itertools.count())

    def apply(kind: str, *operands: str | np.ndarray | list[int]) -> str:
        given = []
        for operand in operands:
            if not isinstance(operand, str):
                values = np.asarray(operand, np.int64 if isinstance(operand, list) else np.float32)
                graph.initializer.append(numpy_helper.from_array(values, operand := next(names)))
            given.append(operand)
        nodes.append(helper.make_node(kind, given, [result := next(names)]))
        return result

    nodes.append(helper.make_node("Transpose", [source], [x := next(names)], perm=[2, 3, 0, 1]))
    x = apply("MatMul", columns_in[across], apply("Reshape", x, [height, width, -1]))
    x = apply("MatMul", rows_in, apply("Reshape", x, [height, -1]))
    x = apply("Reshape", x, [len(rows_in) // len(rows_kernel), len(taps), -1, inputs])
    x = apply("MatMul", x, taps.reshape(-1, inputs, outputs))
    x = apply("MatMul", rows_out, apply("Reshape", x, [len(rows_in), -1]))
    x = apply("MatMul", columns_out[:, across], apply("Reshape", x, [height, len(across), -1]))
    x = apply("Add", apply("Reshape", x, [height, width, -1, outputs]), bias)
    return [*nodes, helper.make_node("Transpose", [x], [target], perm=[2, 3, 0, 1])]


def _transforms(length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return Toom-Cook's matrices for one axis: of the whole padded input, of three taps, and to the whole output."""
    tile = min(range(2, 6), key=lambda size: -(-length // size) * (size + 2))
    count, points = -(-length // tile), tile + 2

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(_POINTS[: points - 1], terms, increasing=True), np.eye(terms)[-1]])

    windows = (np.eye(points, length, number * tile - 1) for number in range(count))
    into = np.vstack([np.linalg.inv(evaluation(points)).T @ window for window in windows])
    return into, evaluation(3), np.kron(np.eye(count), evaluation(tile).T)[:length]


def _options(node: onnx.NodeProto) -> dict[str, float | list[int]]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
