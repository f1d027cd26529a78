"""The eye locator in torch, and its way to and from ONNX."""

import numpy as np
import onnx
import torch
from torch import nn
from torch.nn import functional

from periroi.locate.convert import Graph

NOISE_FLOOR = 4.0  # Added to a patch's variance, so that a flat patch is not stretched into noise.
WIDTHS = [3, 16, 32, 32, 64, 64, 64, 96, 96]


class Block(nn.Module):
    """A 3x3 convolution that either halves the size or adds to its input."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.residual = inputs == outputs
        self.conv = nn.Conv2d(inputs, outputs, 3, 1 if self.residual else 2, 1, bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x):
        y = self.norm(self.conv(x))
        return functional.relu(y + x if self.residual else y, inplace=True)

    @torch.no_grad()
    def take(self, weight, bias, x):
        """Take over an exported convolution. Its response to the batch `x` sets the normalisation."""
        response = functional.conv2d(x, weight, bias, self.conv.stride, 1)
        self.conv.weight.copy_(1.5 * functional.normalize(weight.flatten(1)).view_as(weight))
        self.norm.weight.copy_(response.std((0, 2, 3)))
        self.norm.bias.copy_(response.mean((0, 2, 3)))


class Locator(nn.Module):
    """Maps a patch to the outputs that periroi/locate/eyes.py describes."""

    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(*map(Block, WIDTHS, WIDTHS[1:], strict=False))
        self.hidden = nn.Linear(96 * 3 * 4, 192)
        self.head = nn.Linear(192, 11)
        self.head.weight.data *= 0.1
        self.head.bias.data = torch.tensor([-0.5, 0, 0.5, 0, 0, 0, 0.2, 1, -1, -2.8, -2.8])

    def forward(self, patches):
        x = self.blocks(normalised(patches))
        return self.head(functional.relu(self.hidden(x.flatten(1))))

    @torch.no_grad()
    def start_from(self, file, patches):
        """Take the weights of an exported locator. Blocks that it lacks start as the identity."""
        arrays = [torch.tensor(onnx.numpy_helper.to_array(weight)) for weight in onnx.load(file).graph.initializer]
        layers = list(zip(arrays[2::2], arrays[3::2], strict=True))
        x = normalised(patches)
        for block in self.blocks:
            if layers[0][0].shape == block.conv.weight.shape:
                block.take(*layers.pop(0), x)
            else:
                block.norm.weight.zero_()
            x = block(x)
        for layer, (weight, bias) in zip((self.hidden, self.head), layers, strict=True):
            layer.weight[: len(weight)] = weight
            layer.bias[: len(bias)] = bias

    def to_onnx(self):
        def weights(layer):
            return layer.weight.detach().numpy(), layer.bias.detach().numpy()

        graph = Graph()
        x = graph.add("InstanceNormalization", graph.input, np.ones(3), np.zeros(3), epsilon=NOISE_FLOOR)
        for block in self.blocks:
            conv = nn.utils.fuse_conv_bn_eval(block.conv, block.norm)
            y = graph.add("Conv", x, *weights(conv), strides=conv.stride, pads=[1] * 4)
            x = graph.add("Relu", graph.add("Add", y, x) if block.residual else y)
        x = graph.add("Relu", graph.add("Gemm", graph.add("Flatten", x), *weights(self.hidden), transB=1))
        graph.add("Gemm", x, *weights(self.head), transB=1)
        return graph.to_bytes()


def normalised(patches):
    x = functional.instance_norm(patches.permute(0, 3, 1, 2).contiguous().float(), eps=NOISE_FLOOR)
    return x.contiguous(memory_format=torch.channels_last)
