"""Runs a model on samples, from their pixels or from features that frozen blocks gave once."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from adpr_model.augmentation import augment
from adpr_model.batches import Samples
from adpr_model.hardware import gathered, ranks, sent
from adpr_model.network import ADPR, Output

STAGES = ("backbone", "shared", "heads")
_CHUNK = 64


class Feed(nn.Module):
    """The model from stage number `start` on. At 0 it takes uint8 pixels, and later the stage before's output."""

    def __init__(self, model: ADPR, start: int, bfloat16: bool) -> None:
        super().__init__()
        self.model = model
        self.start = start
        self._bfloat16 = bfloat16
        self.device = next(model.parameters()).device

    def forward(self, inputs: np.ndarray, strength: float = 0, frames: float = 0) -> Output:
        """Run a training batch. Under torchrun each process does its share of the backbone, and all of the rest."""
        batch = self._tensor(inputs)
        rank, count = ranks()
        if self.start == 0:
            batch = gathered(self._stage(0, augment(batch, strength, frames).chunk(count)[rank]))
        return self._rest(batch, max(1, self.start))

    def outputs(self, inputs: np.ndarray, rows: np.ndarray | None = None) -> Iterator[Output]:
        """Yield the outputs of all or some rows, a few at a time."""
        for batch in self._chunks(inputs, rows):
            with torch.no_grad():
                output = self._rest(batch, self.start)
            yield output

    def features(self, samples: Samples, rows: np.ndarray) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Yield some rows' embeddings, the backbone's earlier features, and their labels, a few at a time."""
        labels = torch.tensor(samples.labels[rows], dtype=torch.long).split(_CHUNK)
        for batch, own_labels in zip(self._chunks(samples.pixels, rows), labels, strict=True):
            with torch.no_grad(), self._autocast():
                grid, earlier = self.model.backbone.with_earlier(batch.contiguous(memory_format=torch.channels_last))
                embeddings = self._rest(grid, 1).embedding
            yield embeddings, earlier, own_labels

    def advance(self, inputs: np.ndarray, folder: Path | None, done: Callable[[int], object]) -> np.ndarray:
        """Return the first stage's output for every row, mapped to a file that goes when the array does."""
        with tempfile.TemporaryFile(dir=folder) as file, torch.no_grad():
            for number, batch in enumerate(self._chunks(inputs), 1):
                result = self._stage(self.start, batch).float().cpu().numpy()
                file.write(result.tobytes())
                done(min(number * _CHUNK, len(inputs)))
            file.flush()
            return np.memmap(file, np.float32, "r", shape=(len(inputs), *result.shape[1:]))

    def _chunks(self, inputs: np.ndarray, rows: np.ndarray | None = None) -> Iterator[Tensor]:
        self.eval()
        rows = np.arange(len(inputs)) if rows is None else rows
        return (self._tensor(inputs[rows[start : start + _CHUNK]]) for start in range(0, len(rows), _CHUNK))

    def _tensor(self, inputs: np.ndarray) -> Tensor:
        batch = sent(torch.from_numpy(inputs), self.device)
        return batch.permute(0, 3, 1, 2).float() if self.start == 0 else batch

    def _stage(self, number: int, batch: Tensor) -> Tensor:
        with self._autocast():
            batch = batch.contiguous(memory_format=torch.channels_last) if number == 0 else batch
            result: Tensor = getattr(self.model, STAGES[number])(batch)
            return result

    def _rest(self, batch: Tensor, start: int) -> Output:
        for number in range(start, 2):
            batch = self._stage(number, batch)
        with self._autocast():
            return self.model.heads(batch)

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self._bfloat16)
