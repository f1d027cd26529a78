"""Train the eye locator and write it as ONNX.

Usage: python tools/eye_locator/train.py DATA LABELS.npz OUT.onnx STEPS
"""

import sys
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from samples import NON_EYES, Samples
from torch import nn
from torch.nn import functional

from periroi.locate.convert import Graph

BATCH = 116
HARD, HARD_FROM = 12, 48  # Each batch also gets the non-eyes that look most like eyes, out of a larger draw.
NOISE_FLOOR = 16.0  # Added to a patch's variance, so that a flat patch is not stretched into noise.


class Block(nn.Module):
    """A 3x3 convolution that either halves the size or adds to its input."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.residual = inputs == outputs
        self.conv = nn.Conv2d(inputs, outputs, 3, 1 if self.residual else 2, 1, bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x):
        y = self.norm(self.conv(x))
        return functional.relu(y + x if self.residual else y)


class Locator(nn.Module):
    """Maps a patch to the outputs that periroi/locate/eyes.py describes."""

    def __init__(self):
        super().__init__()
        widths = [3, 16, 32, 32, 64, 64, 96, 96]
        self.blocks = nn.Sequential(*map(Block, widths, widths[1:]))
        self.hidden = nn.Linear(96 * 3 * 4, 192)
        self.head = nn.Linear(192, 9)
        self.head.weight.data *= 0.1
        self.head.bias.data = torch.tensor([-0.5, 0, 0.5, 0, 0, 0, 0.2, 1.5, -2.5])

    def forward(self, patches):
        x = functional.instance_norm(patches.permute(0, 3, 1, 2).float(), eps=NOISE_FLOOR)
        x = self.blocks(x.contiguous(memory_format=torch.channels_last))
        return self.head(functional.relu(self.hidden(x.flatten(1))))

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


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised updates (Jordan et al. 2024). torch's own takes no convolutions."""

    def __init__(self, parameters, lr, weight_decay):
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight)).lerp_(weight.grad, 0.05)
                update = weight.grad.lerp(momentum, 0.95).flatten(1)
                update = update / (update.norm() + 1e-12)
                for _ in range(4):
                    gram = update @ update.T
                    update = 3.4445 * update + (2.0315 * gram @ gram - 4.775 * gram) @ update
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update.view_as(weight), alpha=group["lr"])


def errors(output, target):
    """Return the distances of the two corners and the iris from their targets."""
    return ((output[:, :6] - target[:, :6]).view(-1, 3, 2).square().sum(2) + 1e-5).sqrt()


def loss(output, target, weight):
    landmarks = errors(output, target) @ torch.tensor([1, 1, 0.6]) + (output[:, 6] - target[:, 6]).abs()
    visible, mirrored = functional.binary_cross_entropy_with_logits(output[:, 7:], target[:, 7:], reduction="none").T
    return (weight * landmarks + 0.15 * visible + 0.08 * target[:, 7] * mirrored).mean()


@torch.no_grad()
def hard_non_eyes(model, samples):
    drawn = [*map(torch.from_numpy, samples.batch(HARD_FROM, NON_EYES))]
    hardest = model(drawn[0])[:, 7].topk(HARD).indices
    return [part[hardest] for part in drawn]


@torch.no_grad()
def validate(model, patches, target, weight):
    output, visible = model(patches), target[:, 7] > 0
    corner = errors(output, target)[:, :2].mean(1)[weight > 0.7].mean()
    kept = output[:, 7] > 0
    side = ((output[:, 8] > 0) == (target[:, 8] > 0))[visible].float().mean()
    return (
        f"corner error {corner:.2%} of eye width, eyes kept {kept[visible].float().mean():.1%}, "
        f"non-eyes kept {kept[~visible].float().mean():.1%}, side right {side:.1%}"
    )


def main(data, labels, out, steps):
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    validation = [torch.from_numpy(part) for part in Samples(data, labels, validation=True).batch(4000)]
    samples = Samples(data, labels)
    model = Locator().to(memory_format=torch.channels_last)
    matrices = {*(block.conv.weight for block in model.blocks[1:]), model.hidden.weight}
    optimizers = [
        Muon([p for p in model.parameters() if p in matrices], lr=0.01, weight_decay=0.03),
        torch.optim.AdamW([p for p in model.parameters() if p not in matrices], lr=1e-3, weight_decay=0.01),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 100, 1 - step / steps))
        for optimizer in optimizers
    ]
    start = time.monotonic()
    for step in range(1, steps + 1):
        parts = zip(map(torch.from_numpy, samples.batch(BATCH)), hard_non_eyes(model.eval(), samples), strict=True)
        patches, target, weight = map(torch.cat, parts)
        model.train().zero_grad()
        loss(model(patches), target, weight).backward()
        for stepper in (*optimizers, *schedules):
            stepper.step()
        if step % 500 == 0 or step == steps:
            print(f"{step} ({time.monotonic() - start:.0f} s): {validate(model.eval(), *validation)}", flush=True)
            out.write_bytes(model.to_onnx())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]), int(sys.argv[4]))
