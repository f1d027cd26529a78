"""Train one small ADPR network to score eyes as several runs do together. It needs a CUDA GPU of 40 GB.

Usage: python tools/distil.py OUT START TEACHER...

All the runs are of one open protocol. The student begins as START, and sees only that protocol's training eyes.
"""

import dataclasses
import functools
import sys
import time
from pathlib import Path
from typing import NamedTuple

import msgspec
import torch
from torch import Tensor
from torch.nn import functional

import adpr_model
from adpr_model.augmentation import augment
from adpr_model.optimizing import optimizer_for, set_learning_rate
from adpr_model.steps import JOINT
from periroi.matchers.adpr.graphs import weights_with_graph
from periroi.matchers.adpr.matcher import Adpr
from periroi.matchers.adpr.stored import About, StoredEpoch
from periroi.protocols.loading import load_protocol
from periroi.protocols.settings import FITTED_ON
from periroi.runs.fitting import Fitting
from periroi.runs.run import load_run
from periroi.scoring.assessment import equal_error_rate
from periroi.scoring.scorer import cosine_scorer

DEVICE = "cuda"
BATCHES = 1500  # Of invented eyes.
WIDTH = 512  # Of the student's embedding.
UNMIXED = 0.2

# The teachers' scores already hold what their back ends add, so the student has none.
RECIPE = adpr_model.Recipe(
    whiten=False, back_end=False, dropout=0, batch_size=1024, epochs=(6,), learning_rate=3e-3, attribute_weight=0.02
)


class Lessons(NamedTuple):
    """A batch of invented eyes at the student's size, with the teachers' embeddings and chances of gender."""

    pixels: Tensor
    embeddings: Tensor
    gender: Tensor


def right_eyes(crops):
    """Return the crops on the GPU, with the left eyes mirrored."""
    pixels = torch.from_numpy(crops.pixels()).to(DEVICE)
    left = torch.tensor(crops.left, device=DEVICE)
    return torch.where(left[:, None, None, None], pixels.flip(2), pixels)


def invented(eyes):
    """Return a batch of new eyes. Most join parts of two real ones, and then are bent and augmented."""
    rows = torch.randint(len(eyes), (2, RECIPE.batch_size), device=DEVICE)
    first, second = eyes[rows].permute(0, 1, 4, 2, 3).float()
    same_skin = second * first.mean((2, 3), keepdim=True) / second.mean((2, 3), keepdim=True).clamp(min=1)
    share = torch.sigmoid(6 * chances(first) * smooth_noise(first, 1)) * (chances(first) > UNMIXED)
    mixed = first.lerp(same_skin, share).clamp(0, 255)
    return augment(bent(mixed), RECIPE.augment, RECIPE.frames).permute(0, 2, 3, 1)


def bent(pixels):
    unmoved = torch.eye(2, 3, device=DEVICE).expand(len(pixels), 2, 3)
    grid = functional.affine_grid(unmoved, pixels.shape, align_corners=False)
    moves = 0.08 * chances(pixels) * smooth_noise(pixels, 2)
    return functional.grid_sample(pixels, grid + moves.permute(0, 2, 3, 1), padding_mode="border", align_corners=False)


def chances(pixels):
    return torch.rand(len(pixels), 1, 1, 1, device=DEVICE)


def smooth_noise(pixels, channels):
    coarse = torch.randn(len(pixels), channels, 3, 4, device=DEVICE)
    return functional.interpolate(coarse, pixels.shape[2:], mode="bicubic", align_corners=True)


def prepared(model, eyes):
    return model.prepare(eyes, torch.zeros(len(eyes), dtype=torch.bool, device=DEVICE))


def output_of(model, pixels):
    with torch.autocast(DEVICE, torch.bfloat16):
        return model(pixels.contiguous(memory_format=torch.channels_last))


@torch.no_grad()
def opinion(models, eyes):
    """Return embeddings whose cosines are the mean of the models' own, and the mean chances of gender."""
    outputs = [output_of(model.eval(), prepared(model, eyes)) for model in models]
    embeddings = torch.cat([functional.normalize(output.embedding.float()) for output in outputs], 1)
    gender = torch.stack([output.attributes["gender"].float().softmax(1) for output in outputs]).mean(0)
    return functional.normalize(embeddings), gender


def main_axes(teachers, eyes):
    """Return the directions of the teachers' embeddings that keep most of their cosines."""
    sample = torch.cat([opinion(teachers, invented(eyes))[0] for _ in range(20)])
    return torch.linalg.eigh(sample.T @ sample).eigenvectors[:, -WIDTH:]


def lessons_of(teachers, student, eyes):
    axes = main_axes(teachers, eyes)
    for _ in range(BATCHES):
        batch = invented(eyes)
        embeddings, gender = opinion(teachers, batch)
        yield Lessons(prepared(student, batch).round().byte(), functional.normalize(embeddings @ axes), gender)


def loss_of(student, lessons):
    """Every two eyes of the batch should have the cosine that the teachers give them."""
    output = output_of(student, lessons.pixels.float())
    unit = functional.normalize(output.embedding.float())
    errors = unit @ unit.T - lessons.embeddings @ lessons.embeddings.T
    gender = functional.cross_entropy(output.attributes["gender"].float(), lessons.gender)
    return errors.square().mean().sqrt() + RECIPE.attribute_weight * gender


def taught(student, course, val_eer):
    """Train the student in place, and yield each epoch."""
    (epochs,) = RECIPE.epochs
    optimizer = optimizer_for(student, RECIPE)
    for epoch in range(epochs):
        student.train()
        losses = []
        for number, place in enumerate(torch.randperm(len(course)).tolist(), epoch * len(course)):
            loss = loss_of(student, course[place])
            optimizer.zero_grad()
            loss.backward()
            set_learning_rate(optimizer, RECIPE, number, epochs * len(course))
            optimizer.step()
            losses.append(loss.detach())
        yield StoredEpoch(JOINT, "distillation", epoch + 1, torch.stack(losses).mean().item(), val_eer([student]), True)


def judge(val):
    """Return a function that gives the EER of some models together."""
    eyes = right_eyes(val.crops)
    trials = val.pairs(0)
    return lambda models: equal_error_rate(trials, cosine_scorer(opinion(models, eyes)[0].cpu().numpy()), 1)


def on_gpu(model):
    return model.to(DEVICE, memory_format=torch.channels_last)


def new_student(start):
    model = start.to_torch()
    return on_gpu(adpr_model.successor(model, RECIPE, model.config["classes"], model.attributes, model.attributes))


def as_matcher(student, history, start, data):
    weights = weights_with_graph(adpr_model.Embedder(student), data.train.crops.size)
    about = msgspec.structs.replace(msgspec.convert(start.about(), About), network=student.config, history=history)
    return Adpr(weights, about, "cpu")


def distilled(teachers, start, data):
    torch.manual_seed(0)
    val_eer = judge(data.val)
    print(f"The teachers' val EER: {val_eer(teachers):.2%}", flush=True)
    student = new_student(start)
    course = [*lessons_of(teachers, student, right_eyes(data.train.crops))]
    history = []
    for epoch in taught(student, course, val_eer):
        print(f"Epoch {epoch.number}: loss {epoch.loss:.4f}, val EER {epoch.val:.2%}", flush=True)
        history.append(epoch)
    return as_matcher(student, history, start, data)


def make_run(out, start, tune):
    protocol = load_protocol(start.protocol, Path(), None, FITTED_ON)
    own = {name: start.record.settings[name] for name in ("recipe", "seed", "attributes")}
    settings = own | dataclasses.asdict(RECIPE)
    fitting = Fitting("adpr", protocol, Path(out), settings, start=start, tune=tune, skips_lone_photos=True)
    return fitting.run(force=False, started=time.monotonic())


def main(out, *paths):
    start, *runs = map(load_run, paths)
    if any(run.record.data != start.record.data for run in runs):
        sys.exit("The teachers must have learnt from the same eyes as START, or the student's people would be unknown.")
    teachers = [on_gpu(run.fits[0].matcher.to_torch()) for run in runs]
    make_run(out, start, functools.partial(distilled, teachers))


if __name__ == "__main__":
    main(*sys.argv[1:])
