"""Trains adpr_model on labelled crops, with the EER on val as its judge."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch

import adpr_model
from adpr_model import ADPR, Embedder, Recipe, Samples, Validation
from adpr_model.hardware import choose_device, on_first_rank
from adpr_model.losses import MISSING
from adpr_model.steps import SOFT
from periroi.errors import PeriroiError
from periroi.matchers.adpr.graphs import weights_with_graph
from periroi.matchers.adpr.pixels import cached_pixels
from periroi.matchers.adpr.stored import About, StoredEpoch
from periroi.matchers.interface import TrainingData, Weights
from periroi.protocols.labelled import LabelledCrops
from periroi.scoring.assessment import equal_error_rate
from periroi.scoring.scorer import cosine_scorer
from periroi.scoring.tally import Tally

MAX_VALUES = 100


@dataclasses.dataclass(frozen=True)
class _Names:
    """What the network's outputs stand for: its `classes`, each a "person" or an "eye", and each attribute's values."""

    unit: str
    classes: list[str]
    attributes: dict[str, list[str]]


class Start(NamedTuple):
    """A trained network to start from, and the values of each of its attributes."""

    model: ADPR
    attributes: Mapping[str, list[str]]


def fit(data: TrainingData, start: Start | None = None) -> tuple[Weights, About]:
    """Train, and return the weights with their graph, and all that describes them."""
    recipe = Recipe().changed(**{field.name: data.settings[field.name] for field in dataclasses.fields(Recipe)})
    seed = data.settings["seed"]
    names = _names(data, recipe)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        model = _first_model(recipe, names, start)

    train = _samples(data.train, model, names, data)
    validation = _validation(data.val, _samples(data.val, model, names, data), data) if data.val else None
    data.folder.mkdir(exist_ok=True)
    model.to(choose_device(data.device))
    if start:
        adpr_model.centre_classes(model, train)
    checkpoint = data.folder / "checkpoint.safetensors"
    epochs = adpr_model.train(
        model, train, recipe, validation, seed=seed, checkpoint=checkpoint, progress=data.progress
    )

    embedder = Embedder(model, classes=data.classes_are_known)
    history = [StoredEpoch(*epoch, val_is_eer=epoch.kind != SOFT) for epoch in epochs]
    dropped_fusion = recipe.fusion and not model.fusion
    about = About(model.config, embedder.names, names.attributes, names.classes, history, dropped_fusion)
    return weights_with_graph(embedder, data.train.crops.size), about


def _first_model(recipe: Recipe, names: _Names, start: Start | None) -> ADPR:
    attributes = {name: len(values) for name, values in names.attributes.items()}
    if not start:
        return recipe.build(len(names.classes), attributes)
    same_values = [name for name, values in names.attributes.items() if start.attributes.get(name) == values]
    return adpr_model.successor(start.model, recipe, len(names.classes), attributes, same_values)


def _names(data: TrainingData, recipe: Recipe) -> _Names:
    # Mirrored, a person's two eyes are one class, unless the test must tell them apart.
    unit = "person" if recipe.mirror and not data.classes_are_known else data.classes
    classes = sorted(set(data.train.class_names(unit)))
    if len(classes) < 2:
        raise PeriroiError("Training needs two or more people in train. Enlarge it with periroi protocol --split.")
    attributes = {name: _values(name, data.train.labels(name)) for name in data.settings["attributes"]}
    return _Names(unit, classes, {name: values for name, values in attributes.items() if len(values) > 1})


def _values(column: str, labels: np.ndarray) -> list[str]:
    """Return a column's values, each in one letter case."""
    values = {value.lower(): value for value in sorted(set(labels)) if value}
    if len(values) > MAX_VALUES:
        raise PeriroiError(f"{column} has {len(values):,} values, and an attribute may have {MAX_VALUES}. Group them.")
    return sorted(values.values())


def _samples(split: LabelledCrops, model: ADPR, names: _Names, data: TrainingData) -> Samples:
    pixels = np.load(on_first_rank(lambda: cached_pixels(split.crops, model, data)), mmap_mode="r")
    attributes = {
        name: _numbered([label.lower() for label in split.labels(name)], [value.lower() for value in values])
        for name, values in names.attributes.items()
    }
    return Samples(pixels, _numbered(split.class_names(names.unit).tolist(), names.classes), attributes)


def _numbered(labels: Sequence[str], values: Sequence[str]) -> np.ndarray:
    numbers: Mapping[str, int] = {value: number for number, value in enumerate(values)}
    return np.array([numbers.get(label, MISSING) for label in labels], np.int64)


def _validation(val: LabelledCrops, samples: Samples, data: TrainingData) -> Validation:
    """Known classes are judged by the softmax, and strangers by their embeddings."""
    if data.classes_are_known:
        return Validation(samples, lambda _, log_softmax: _softmax_eer(samples.labels, log_softmax), classes=True)
    trials = val.pairs(data.settings["seed"])
    return Validation(samples, lambda embeddings, _: equal_error_rate(trials, cosine_scorer(embeddings), data.workers))


def _softmax_eer(labels: np.ndarray, log_softmax: np.ndarray | None) -> float:
    assert log_softmax is not None
    is_genuine = labels[:, None] == np.arange(log_softmax.shape[1])
    tally = Tally(log_softmax[is_genuine], sample=log_softmax[:32].ravel())
    for start in range(0, len(labels), 1024):
        rows = slice(start, start + 1024)
        tally.add(log_softmax[rows][~is_genuine[rows]])
    return tally.metrics().eer
