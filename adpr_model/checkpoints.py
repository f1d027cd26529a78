"""Models and training states in safetensors files. Nothing is pickled."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from adpr_model.backbones import RANDOM
from adpr_model.errors import AdprError
from adpr_model.network import ADPR

Weights = dict[str, Tensor]


def save(model: ADPR, path: str | os.PathLike[str]) -> None:
    """Write a model to one file, which describes itself.

    Args:
        model: On any device.
        path: The safetensors file.
    """
    write_state(Path(path), {"model": model.state_dict()}, model.config)


def load(path: str | os.PathLike[str]) -> ADPR:
    """Read what `save` wrote, in evaluation mode.

    Args:
        path: The safetensors file.
    """
    parts, config = read_state(Path(path))
    return from_weights(config, parts["model"])


def from_weights(config: Mapping[str, Any], weights: Mapping[str, Tensor]) -> ADPR:
    """Rebuild a model, in evaluation mode. It downloads nothing.

    Args:
        config: The model's `config`.
        weights: Its state dict.
    """
    settings = {"fit_patches": False, **config}  # A model of 0.1.0 lacks the setting, and was trained without it.
    model = ADPR(**settings, weights=RANDOM)
    model.load_state_dict(weights)
    return model.eval()


def copy_of(model: torch.nn.Module) -> Weights:
    return {name: tensor.clone() for name, tensor in model.state_dict().items()}


def write_state(path: Path, parts: Mapping[str, Weights], notes: object) -> None:
    """Write named groups of tensors and some JSON. The old file stands until the new one is on disk."""
    flat = {f"{part}/{name}": t.contiguous() for part, tensors in parts.items() for name, t in tensors.items()}
    partial = path.with_name(f".{path.name}.partial")
    try:
        safetensors.torch.save_file(flat, partial, {"adpr": json.dumps(notes)})
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        os.replace(partial, path)
    except safetensors.SafetensorError as error:
        raise AdprError(f"{path} cannot be written ({error}). Mend that, and run again to carry on.") from None
    finally:
        partial.unlink(missing_ok=True)


def read_state(path: Path) -> tuple[dict[str, Weights], Any]:
    """The inverse of `write_state`."""
    parts: dict[str, Weights] = {}
    try:
        with safetensors.safe_open(path, "pt") as file:
            for key in file.keys():  # noqa: SIM118 (the file is no mapping)
                part, _, name = key.partition("/")
                parts.setdefault(part, {})[name] = file.get_tensor(key).clone()
            return parts, json.loads(file.metadata()["adpr"])
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise AdprError(f"{path} is damaged, or adpr_model did not write it ({error}). Delete or replace it.") from None


def optimizer_tensors(optimizer: torch.optim.Optimizer) -> Weights:
    state = optimizer.state_dict()["state"]
    return {f"{index}.{name}": tensor for index, tensors in state.items() for name, tensor in tensors.items()}


def restore_optimizer(optimizer: torch.optim.Optimizer, tensors: Weights) -> None:
    """The inverse of `optimizer_tensors`. Fused optimizers need each tensor laid out in memory as its parameter is."""
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    for key, tensor in tensors.items():
        index, _, name = key.partition(".")
        parameter = parameters[int(index)]
        restored = tensor.to(parameter.device) if name == "step" else torch.empty_like(parameter).copy_(tensor)
        optimizer.state[parameter][name] = restored.detach()
