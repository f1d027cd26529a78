"""Runs the nets' ONNX graphs in torch, for CUDA.

torch is installed already, whereas onnxruntime's GPU build would have to replace its CPU build.
"""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

import numpy as np
import onnx
import torch
from torch.nn import functional

from periroi.errors import PeriroiError
from periroi.io.images import Pixels

_OPERATORS: dict[str, Callable[..., torch.Tensor]] = {
    "Transpose": lambda x, perm: x.permute(perm),
    "Cast": lambda x, to: x.float(),
    "InstanceNormalization": lambda x, weight, bias, epsilon: functional.instance_norm(
        x, weight=weight, bias=bias, eps=epsilon
    ),
    "Conv": lambda x, weight, bias, strides=1, pads=(0, 0): functional.conv2d(x, weight, bias, strides, pads[:2]),
    "PRelu": lambda x, slope: functional.prelu(x, slope.flatten()),
    "Relu": torch.relu,
    "Add": torch.add,
    "Mul": torch.mul,
    "MaxPool": lambda x, kernel_shape, strides, ceil_mode: functional.max_pool2d(
        x, kernel_shape, strides, ceil_mode=bool(ceil_mode)
    ),
    "Flatten": lambda x: x.flatten(1),
    "Gemm": lambda x, weight, bias, transB: functional.linear(x, weight, bias),
}


def check_cuda(device: str) -> None:
    """Refuse a CUDA device that torch does not see."""
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if int(device.partition(":")[2] or 0) >= count:
        raise PeriroiError(
            f"There is no {device} device: torch sees {count} CUDA GPUs. "
            "Use --device cpu, or install a CUDA build of torch and the NVIDIA driver."
        )


def gpu_net(file: Path, device: str) -> "SharedBatches":
    """Load an ONNX file onto a torch device."""
    graph = onnx.load(file).graph
    weights = {w.name: torch.tensor(onnx.numpy_helper.to_array(w), device=device) for w in graph.initializer}
    nodes = [
        (_OPERATORS[node.op_type], node, {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute})
        for node in graph.node
    ]

    def run(patches: Pixels) -> np.ndarray:
        values = {**weights, "patches": torch.from_numpy(patches).to(device)}
        for operator, node, attributes in nodes:
            values[node.output[0]] = operator(*(values[name] for name in node.input), **attributes)
        return values[graph.output[0].name].cpu().numpy()

    return SharedBatches(run)


class SharedBatches:
    """A net for many threads. Calls that arrive while it is busy run next as one batch per patch size."""

    def __init__(self, net: Callable[[Pixels], np.ndarray]) -> None:
        self._net = net
        self._waiting: deque[tuple[Pixels, Future[np.ndarray]]] = deque()
        self._busy = threading.Lock()

    def __call__(self, patches: Pixels) -> np.ndarray:
        answer: Future[np.ndarray] = Future()
        self._waiting.append((patches, answer))
        with self._busy:
            if not answer.done():
                calls = [self._waiting.popleft() for _ in range(len(self._waiting))]
                for shape in {batch.shape[1:] for batch, _ in calls}:
                    self._run([call for call in calls if call[0].shape[1:] == shape])
        return answer.result()

    def _run(self, calls: list[tuple[Pixels, Future[np.ndarray]]]) -> None:
        batches, answers = zip(*calls, strict=True)
        try:
            outputs = np.split(self._net(np.concatenate(batches)), np.cumsum([*map(len, batches)])[:-1])
        except Exception as error:  # Every caller in the batch must hear of it, or it would wait for ever.
            for answer in answers:
                answer.set_exception(error)
        else:
            for answer, output in zip(answers, outputs, strict=True):
                answer.set_result(output)
