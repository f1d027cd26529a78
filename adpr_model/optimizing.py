"""The optimizer, its schedule, and the average of the weights that it visits."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from adpr_model.checkpoints import copy_of
from adpr_model.recipes import Recipe

_WARM_UP = 0.1
_HEAD_RATE = 2  # AdamW moves new layers and norms this much faster than the pretrained convolutions.
_AVERAGE_EVERY = 8


def optimizer_for(model: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    """Return an optimizer of the weights that need gradients."""
    trained = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    options: dict[str, Any] = {"lr": recipe.learning_rate, "weight_decay": recipe.weight_decay, "fused": True}
    if recipe.optimizer == "sgd":
        return torch.optim.SGD([{"params": [*trained.values()], "rate": 1}], momentum=0.9, **options)
    matrices = {name: weight for name, weight in trained.items() if weight.ndim > 1}
    groups: list[dict[str, Any]] = [
        {"params": [w for name, w in matrices.items() if name.startswith("backbone.")], "rate": 1},
        {"params": [w for name, w in matrices.items() if not name.startswith("backbone.")], "rate": _HEAD_RATE},
        {"params": [w for w in trained.values() if w.ndim <= 1], "rate": _HEAD_RATE, "weight_decay": 0},
    ]
    return torch.optim.AdamW(groups, **options)


def set_learning_rate(optimizer: torch.optim.Optimizer, recipe: Recipe, batch: int, total: int) -> None:
    """The linear schedule rises for a tenth of the step, and then falls to zero."""
    share = min((batch + 1) / total / _WARM_UP, (1 - batch / total) / (1 - _WARM_UP), 1)
    for group in optimizer.param_groups:
        group["lr"] = recipe.learning_rate * group["rate"] * (share if recipe.schedule == "linear" else 1)


class Average:
    """A running mean of a model's weights, mostly over the last eighth of the batches so far."""

    def __init__(self, model: nn.Module, enabled: bool) -> None:
        self._model = model
        self.weights = {name: t for name, t in copy_of(model).items() if t.is_floating_point()} if enabled else {}

    def update(self, batches: int) -> None:
        early = batches <= _AVERAGE_EVERY**2  # Then it follows the model, so that a short training loses nothing.
        if self.weights and (early or batches % _AVERAGE_EVERY == 0):
            current = self._model.state_dict()
            for name, mean in self.weights.items():
                mean.lerp_(current[name], min(1, _AVERAGE_EVERY**2 / batches))

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Let the model have the mean for a while."""
        own = copy_of(self._model) if self.weights else {}
        self._model.load_state_dict(self.weights, strict=False)
        yield
        self._model.load_state_dict(own, strict=False)
