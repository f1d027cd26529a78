"""Train the eye locator and write it as ONNX.

Usage: python tools/eye_locator/train.py DATA LABELS.npz OUT.onnx MINUTES [--start LOCATOR.onnx] [--rate R] [--seed N]
"""

import argparse
import random
import time
from collections import deque
from pathlib import Path

import cv2
import numpy as np
import torch
from network import Locator
from samples import LOOK_SHARES, NON_EYE_SHARES, Samples, seen_again
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

# In each batch. A replay is a non-eye that lately fooled the network.
EYES = 78
NON_EYES = 36
REPLAYS = 14
FOOLED = -2  # The log-odds of an eye above which a non-eye is kept for replay.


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


def stacked(samples):
    """Return the samples' fields as tensors."""
    patches, *labels = zip(*samples, strict=True)
    return torch.from_numpy(np.array(patches)), *(torch.from_numpy(np.array(part, np.float32)) for part in labels)


def point_errors(output, landmarks):
    """Return the distances of the two corners and the iris from their targets."""
    return ((output[:, :6] - landmarks[:, :6]).view(-1, 3, 2).square().sum(2) + 1e-5).sqrt()


def eye_widths(landmarks):
    return (landmarks[:, 2:4] - landmarks[:, :2]).norm(dim=1).clamp(min=0.1)


def relative_errors(output, landmarks):
    """Return the corners' error as a share of the eye's width, and the iris radius's as a share of itself."""
    corner_error = point_errors(output, landmarks)[:, :2].mean(1) / eye_widths(landmarks)
    radius_error = (output[:, 6] - landmarks[:, 6]).abs() / landmarks[:, 6].clamp(min=0.02)
    return torch.stack([corner_error, radius_error], 1)


def loss(output, landmarks, visible, mirrored, weight):
    placing = point_errors(output, landmarks) @ torch.tensor([1, 1, 0.6])
    placing = (placing + 2.5 * (output[:, 6] - landmarks[:, 6]).abs()) / eye_widths(landmarks)
    seeing = functional.binary_cross_entropy_with_logits(output[:, 7], visible, reduction="none")
    siding = functional.binary_cross_entropy_with_logits(output[:, 8], mirrored, reduction="none")
    # An exponential distribution's likelihood, which is greatest where the prediction is the mean error.
    log_errors = output[:, 9:].clamp(-5, 1)
    foreseeing = (relative_errors(output.detach(), landmarks) / log_errors.exp() + log_errors).sum(1)
    return (weight * (visible * (placing + 0.1 * siding + 0.04 * foreseeing) + 0.35 * seeing)).mean()


@torch.no_grad()
def validate(model, groups):
    """Describe, for each kind of held-out sample, the share accepted, and the eyes' errors and wrong sides."""
    lines = []
    for name, (patches, landmarks, visible, mirrored, _) in groups.items():
        output = model(patches)
        line = f"{name} {(output[:, 7] > 0).float().mean():.1%}"
        if visible.all():
            corner_error, radius_error = relative_errors(output, landmarks).mean(0)
            wrong_side = ((output[:, 8] > 0) != (mirrored > 0)).float().mean()
            line += f" (corners {corner_error:.2%}, radius {radius_error:.1%}, wrong side {wrong_side:.1%})"
        lines.append(line)
    return "; ".join(lines)


def validation_groups(samples):
    groups = {look: stacked([samples.eye(look, "near") for _ in range(400)]) for look in LOOK_SHARES}
    groups |= {view: stacked([samples.eye(view=view) for _ in range(400)]) for view in ("far", "tight")}
    return groups | {kind: stacked([samples.non_eye(kind) for _ in range(200)]) for kind in NON_EYE_SHARES}


def optimizers_for(model, rate):
    matrices = {*(block.conv.weight for block in model.blocks[1:]), model.hidden.weight}
    return [
        Muon([p for p in model.parameters() if p in matrices], lr=rate, weight_decay=0.02),
        torch.optim.AdamW([p for p in model.parameters() if p not in matrices], lr=rate / 6, weight_decay=0.01),
    ]


def train(model, samples, validation, minutes, rate, out):
    """Train for a time, with a rate that falls to nothing, and write the running mean of the weights."""
    optimizers = optimizers_for(model, rate)
    average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(0.97), use_buffers=True).eval()
    foolers = deque(maxlen=1500)
    start = time.monotonic()
    step = 0
    progress = 0.0
    while progress < 1:
        batch = [samples.non_eye() for _ in range(NON_EYES)]
        batch += [samples.eye() for _ in range(EYES)]
        batch += [seen_again(*random.choice(foolers)) if foolers else samples.non_eye() for _ in range(REPLAYS)]
        patches, *labels = stacked(batch)
        model.zero_grad()
        output = model(patches)
        loss(output, *labels).backward()
        answers = output[:NON_EYES].detach().numpy()
        foolers.extend((batch[k].patch, answers[k]) for k in np.flatnonzero(answers[:, 7] > FOOLED))

        step += 1
        progress = (time.monotonic() - start) / (60 * minutes)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * max(0, min(step / 100, 1 - progress))
            optimizer.step()
        if step % 8 == 0:
            average.update_parameters(model)
        if step % 1000 == 0 or progress >= 1:
            print(f"Step {step}, {progress:.0%}: {validate(average, validation)}", flush=True)
            out.write_bytes(average.module.to_onnx())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "labels", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("minutes", type=float)
    parser.add_argument("--start", type=Path, help="a locator whose weights to start from")
    parser.add_argument("--rate", type=float, default=0.007, help="the highest learning rate")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    random.seed(0)
    validation = validation_groups(Samples(options.data, options.labels, validation=True))
    torch.manual_seed(options.seed)
    random.seed(options.seed)
    samples = Samples(options.data, options.labels)
    model = Locator()
    if options.start:
        batch = [samples.eye() for _ in range(4 * EYES)] + [samples.non_eye() for _ in range(4 * NON_EYES)]
        model.start_from(options.start, stacked(batch)[0])
    train(model.to(memory_format=torch.channels_last), samples, validation, options.minutes, options.rate, options.out)


if __name__ == "__main__":
    main()
