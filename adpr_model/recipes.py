"""Every setting of a training, and the two recipes."""

import dataclasses
import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from adpr_model.backbones import PRETRAINED
from adpr_model.errors import AdprError
from adpr_model.network import ADPR

MAX_EPOCHS = 10_000
_TUNING_RATE = 0.3
_RANGES = {
    **{"size": (16, 512), "dropped_stages": (0, 4), "dropout": (0, 0.95), "scale": (0, 200), "margin": (0, 1)},
    **{"label_smoothing": (0, 0.5), "attribute_weight": (0, 100), "siamese_margins": (0.01, 5), "augment": (0, 3)},
    **{"epochs": (1, MAX_EPOCHS), "patience": (0, MAX_EPOCHS), "batch_size": (4, 8192), "per_class": (0, 64)},
    **{"learning_rate": (1e-9, math.inf), "weight_decay": (0, 10), "width": (16, 8192), "frames": (0, 1)},
}
_CHOICES = {
    "optimizer": ("adamw", "sgd"),
    "schedule": ("linear", "constant"),
    "precision": ("auto", "float32", "bfloat16"),
}


@dataclass(frozen=True)
class Recipe:
    """How a model is built and trained. docs/training.md explains each setting."""

    # The network. `ADPR` describes these.
    backbone: str = "resnet18.tv_in1k"
    weights: str = PRETRAINED
    size: tuple[int, ...] = (80, 60)
    dropped_stages: int = 1
    width: int = 512
    dropout: float = 0.3
    batch_norm: bool = True
    relu: bool = False
    scale: float = 24.0
    fusion: bool = True
    mirror: bool = True
    whiten: bool = True
    back_end: bool = True
    # The losses.
    margin: float = 0.2
    label_smoothing: float = 0.1
    attribute_weight: float = 0.5
    balance_attributes: bool = True
    siamese_margins: tuple[float, ...] = ()
    # The course. The last of `epochs` holds for any further steps.
    stepwise: bool = False
    epochs: tuple[int, ...] = (12,)
    patience: int = 0
    batch_size: int = 64
    per_class: int = 0
    augment: float = 1.1
    frames: float = 0.25
    optimizer: str = "adamw"
    learning_rate: float = 1e-3
    weight_decay: float = 0.05
    schedule: str = "linear"
    average: bool = True
    precision: str = "auto"

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if not all(low <= number <= high for number in (value if isinstance(value, tuple) else [value])):
                raise AdprError(f"The setting {name} must be {low:g} to {high:g}, not {value}.")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise AdprError(f"Unknown {name} {getattr(self, name)!r}. Choose from: {', '.join(choices)}.")
        if len(self.size) != 2 or not 1 <= len(self.epochs) <= 4:
            raise AdprError("size is [width, height], and epochs is one number, or one for each of up to four steps.")
        if self.margin and not self.scale:
            raise AdprError("A margin needs cosine logits. Set scale above 0, or margin to 0.")

    def changed(self, **settings: Any) -> Recipe:
        """Return a copy with other settings, as a person or a TOML file gives them. Names and kinds are checked."""
        kinds = {field.name: field.type for field in dataclasses.fields(self)}
        if unknown := [name for name in settings if name not in kinds]:
            raise AdprError(f"Unknown setting {unknown[0]!r}. The settings are: {', '.join(kinds)}.")
        return dataclasses.replace(self, **{name: _as(kinds[name], value, name) for name, value in settings.items()})

    def for_closed_world(self, eyes_apart: bool) -> Recipe:
        """Return the form for known people. It has no Siamese step.

        Where a person's eyes are classes `eyes_apart`, mirroring would hide which one is seen.
        """
        return self.changed(siamese_margins=(), mirror=self.mirror and not eyes_apart)

    def for_tuning(self) -> Recipe:
        """Return the form for a model that is already trained."""
        return self.changed(learning_rate=self.learning_rate * _TUNING_RATE)

    def build(self, classes: int, attributes: Mapping[str, int] | None = None) -> ADPR:
        """Return an untrained model. Its dense layers are drawn from torch's generator."""
        return ADPR(classes, attributes, **self.network())

    def network(self) -> dict[str, Any]:
        """Return the settings that are arguments of `ADPR`."""
        return {name: getattr(self, name) for name in vars(self).keys() & inspect.getfullargspec(ADPR).kwonlyargs}


RECIPES = {
    "default": Recipe(),
    "paper": Recipe(
        backbone="vgg16.tv_in1k",
        size=(160, 120),
        dropped_stages=0,
        width=2048,
        dropout=0.5,
        batch_norm=True,
        relu=True,
        scale=0.0,
        mirror=False,
        whiten=False,
        back_end=False,
        margin=0.0,
        label_smoothing=0.0,
        attribute_weight=1.0,
        balance_attributes=False,
        siamese_margins=(0.5, 1.0, 2.0, 4.0),  # Unit vectors lie within d² = 4, so larger margins train as 4 does.
        stepwise=True,
        epochs=(100,),
        patience=5,
        augment=0.0,
        frames=0.0,
        optimizer="sgd",
        learning_rate=1e-3,
        weight_decay=5e-4,
        schedule="constant",
        average=False,
    ),
}


def _as(kind: Any, value: Any, name: str) -> Any:
    if item := getattr(kind, "__args__", None):
        return tuple(_as(item[0], one, name) for one in (value if isinstance(value, list | tuple) else [value]))
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if type(value) is kind or (is_number and (kind is float or (kind is int and float(value).is_integer()))):
        return kind(value)
    needs = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}[kind]
    raise AdprError(f"The setting {name} must be {needs}, not {value!r}.")
