"""Starts a model for new people from one that was trained on others."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from adpr_model.backbones import RANDOM
from adpr_model.batches import Samples
from adpr_model.feeding import Feed
from adpr_model.network import ADPR, Cosines
from adpr_model.recipes import Recipe

# The settings that a trained model's weights are made for.
STRUCTURE = ("backbone", "size", "dropped_stages", "batch_norm", "relu", "width", "fusion")
_TAKEN_OVER = ("backbone", "shared", "pr", "soft", "jpr")


def successor(
    start: ADPR, recipe: Recipe, classes: int, attributes: Mapping[str, int], same_values: Collection[str] = ()
) -> ADPR:
    """Return a model with the layers of `start`, and new softmaxes.

    Args:
        start: A trained model. It is not changed.
        recipe: Gives the settings that leave those layers as they are, such as the dropout.
        classes: The number of identities in the new training.
        attributes: The number of values of each soft biometric.
        same_values: The attributes whose values `start` numbers alike. They keep their heads.
    """
    structure = {name: start.config[name] for name in (*STRUCTURE, "fit_patches")}
    settings: dict[str, Any] = {**recipe.network(), **structure, "weights": RANDOM}
    model = ADPR(classes, attributes, **settings)
    for name in _TAKEN_OVER:
        model.get_submodule(name).load_state_dict(start.get_submodule(name).state_dict())
    old_heads = dict(zip(start.attributes, start.soft_heads, strict=True))
    for name, head in zip(model.attributes, model.soft_heads, strict=True):
        if name in same_values:
            head.load_state_dict(old_heads[name].state_dict())
    return model


def centre_classes(model: ADPR, samples: Samples) -> None:
    """Turn each class of a cosine softmax to its samples' mean. Random classes would pull trained layers apart.

    Args:
        model: From `successor`.
        samples: The eyes that it will be trained on.
    """
    softmax = model.jpr_softmax if model.fusion else model.pr_softmax
    if not isinstance(softmax, Cosines):
        return
    sums = torch.zeros(softmax.weight.shape)
    for embeddings, _, labels in Feed(model, 0, bfloat16=False).features(samples, np.arange(len(samples.labels))):
        sums.index_add_(0, labels, functional.normalize(embeddings).cpu())
    with torch.no_grad():
        softmax.weight.copy_(functional.normalize(sums))
