"""Decodes crops at a network's size once, into a file that training maps into memory."""

from pathlib import Path

import numpy as np
import torch

from adpr_model import ADPR, Status
from periroi.compute.parallel import map_threads
from periroi.data.crops import Crops
from periroi.io.files import digest, replacing
from periroi.matchers.interface import TrainingData

_BATCH = 32


def cached_pixels(crops: Crops, model: ADPR, data: TrainingData) -> Path:
    """Return the .npy file of the crops as the model takes them, unless an earlier run made it."""
    key = f"{crops.size} {model.size} {model.mirror} {crops.hashes()} {crops.left.tolist()}"
    path = crops.cache.entry(f"pixels-{digest(key.encode())[:32]}.npy")
    if path.is_file():
        return path

    def decode(batch: Crops) -> np.ndarray:
        pixels = model.prepare(torch.from_numpy(batch.pixels()), torch.tensor(batch.left))
        return pixels.round().byte().permute(0, 2, 3, 1).numpy()

    width, height = model.size
    header = {"descr": "|u1", "fortran_order": False, "shape": (len(crops), height, width, 3)}
    with replacing(path, durable=True) as partial, partial.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for number, pixels in enumerate(map_threads(decode, crops.batches(_BATCH), data.workers), 1):
            file.write(pixels.tobytes())
            data.progress(Status("decoding", min(number * _BATCH, len(crops)), len(crops)))
    return path
