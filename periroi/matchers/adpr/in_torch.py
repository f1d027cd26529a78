"""Runs adpr_model on any of torch's devices, with its errors turned into periroi's."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch

from adpr_model import ADPR, AdprError, Embedder
from adpr_model.hardware import choose_device
from periroi.errors import PeriroiError


@contextmanager
def reporting_adpr() -> Iterator[None]:
    try:
        yield
    except AdprError as error:
        raise PeriroiError(str(error)) from None
    except torch.OutOfMemoryError:
        raise PeriroiError(
            "The GPU ran out of memory. Free it, or train with a lower --batch-size or --size."
        ) from None


def torch_network(model: ADPR, classes: bool, device: str) -> Callable[[np.ndarray, np.ndarray], list[np.ndarray]]:
    """Return what the ONNX graph computes."""
    with reporting_adpr():
        place = choose_device(device)
        embedder = Embedder(model, classes).to(place)
    one_at_a_time = threading.Lock()

    def run(crops: np.ndarray, left: np.ndarray) -> list[np.ndarray]:
        with one_at_a_time, reporting_adpr(), torch.inference_mode():
            outputs = embedder(torch.tensor(crops, device=place), torch.tensor(left, device=place))
            return [output.cpu().numpy() for output in outputs]

    return run
