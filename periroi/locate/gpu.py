"""The four nets as PyTorch modules, for CUDA. Each takes RGB pixels of 0 to 255, and gives what its ONNX graph does.

torch is installed already, whereas onnxruntime's GPU build would have to replace its CPU build.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from periroi.compute.lockstep import batched
from periroi.errors import PeriroiError
from periroi.io.images import Pixels
from periroi.locate.convert import Layer, mtcnn_layers


def check_cuda(device: str) -> None:
    """Refuse a CUDA device that torch does not see."""
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if int(device.partition(":")[2] or 0) >= count:
        raise PeriroiError(
            f"There is no {device} device: torch sees {count} CUDA GPUs. "
            "Use --device cpu, or install a CUDA build of torch and the NVIDIA driver."
        )


def gpu_net(module: nn.Module, device: str) -> Callable[[Pixels], np.ndarray]:
    """Return a module as a net on a torch device. Photos that are worked on in lockstep share its batches."""
    module.to(device).eval()

    def run(patches: Pixels) -> np.ndarray:
        with torch.inference_mode():
            pixels = torch.from_numpy(patches).to(device).permute(0, 3, 1, 2).float()
            outputs: np.ndarray = module(pixels).cpu().numpy()
        return outputs

    return batched(run)


def mtcnn_module(net: str) -> nn.Module:
    """Return "pnet", "rnet" or "onet"."""
    module = nn.Sequential()
    for layer in mtcnn_layers(net):
        module.append(_convolution(layer) if layer.weight.ndim == 4 else _dense(layer))
        if layer.slopes is not None:
            prelu = nn.PReLU(len(layer.slopes))
            prelu.load_state_dict({"weight": torch.tensor(layer.slopes)})
            module.append(prelu)
        if layer.pool:
            module.append(nn.MaxPool2d(layer.pool, stride=2, ceil_mode=True))
    return module


def locator_module(file: Path) -> nn.Module:
    """Return the eye locator, with the weights of its ONNX file. They lie there in the order of the layers."""
    graph = onnx.load(file).graph
    arrays = [onnx.numpy_helper.to_array(weight) for weight in graph.initializer]
    _, *blocks, hidden, head = map(Layer, arrays[::2], arrays[1::2], strict=True)
    (normalisation,) = (node for node in graph.node if node.op_type == "InstanceNormalization")
    norm = nn.InstanceNorm2d(3, eps=onnx.helper.get_node_attr_value(normalisation, "epsilon"))
    return nn.Sequential(norm, *map(_Block, blocks), _dense(hidden), nn.ReLU(), _dense(head))


class _Block(nn.Module):
    """A convolution of the locator. It either keeps the channels and adds to its input, or halves the size."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        outputs, inputs = layer.weight.shape[:2]
        self.is_residual = inputs == outputs
        self.convolution = _convolution(layer, stride=1 if self.is_residual else 2, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        response = self.convolution(features)
        return functional.relu(response + features if self.is_residual else response)


def _convolution(layer: Layer, stride: int = 1, padding: int = 0) -> nn.Module:
    outputs, inputs, side, _ = layer.weight.shape
    return _holding(layer, nn.Conv2d(inputs, outputs, side, stride, padding))


def _dense(layer: Layer) -> nn.Module:
    outputs, inputs = layer.weight.shape
    return nn.Sequential(nn.Flatten(), _holding(layer, nn.Linear(inputs, outputs)))


def _holding(layer: Layer, module: nn.Module) -> nn.Module:
    module.load_state_dict({"weight": torch.tensor(layer.weight), "bias": torch.tensor(layer.bias)})
    return module
