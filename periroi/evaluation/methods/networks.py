"""Anybody's network, as a method: an ONNX file, a torch module or a function from crops to embeddings."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from periroi.compute.parallel import map_threads
from periroi.data.crops import Crops
from periroi.errors import PeriroiError
from periroi.evaluation.methods.method import About, Split, Turn
from periroi.evaluation.methods.outside import Embedding
from periroi.io.images import Pixels
from periroi.matchers.onnx_network import OnnxNetwork
from periroi.matchers.pixel_scales import DEFAULT_SCALE, scaled
from periroi.runs.run import crop_size

_BATCH = 64


class Feed(NamedTuple):
    """What the user says that a network takes: the scale of its `pixels`, and a `size` as (width, height)."""

    pixels: str | None
    size: tuple[int, int] | None

    def size_for(self, split: Split) -> tuple[int, int]:
        return self.size or crop_size(split.data.common_roi())


class OnnxFile(Embedding):
    def __init__(self, source: str, trained_on: Sequence[str], manifests: Path, feed: Feed) -> None:
        super().__init__(source, trained_on, manifests)
        self._feed = feed
        self._open = functools.lru_cache(maxsize=1)(OnnxNetwork)

    def check(self, turn: Turn) -> None:
        super().check(turn)
        self._network(turn.test)

    def about(self, test: Split) -> About:
        network = self._network(test)
        cut_again = network.roi is not None and test.data.needs_recut(network.roi)
        notes = [f"It was given {network.describe_input(self._feed.size_for(test))}."]
        if cut_again:
            notes.append("The eyes were cut again with its own region.")
        return About("onnx", self.is_leak_checked, network.weights_hash, notes, cut_again)

    def embeddings(self, turn: Turn, split: Split) -> np.ndarray:
        network = self._network(split)
        crops = split.data.crops(network.roi, network.size or self._feed.size_for(split), turn.workers)
        batches = crops.batches(_BATCH)
        outputs = map_threads(lambda batch: network.embed(batch.pixels(), batch.left), batches, turn.workers)
        return _stacked(outputs, batches, self.source)

    def _network(self, split: Split) -> OnnxNetwork:
        return self._open(self.file(split), self._feed.pixels)


class Function(Embedding):
    """It gets uint8 RGB crops of (count, height, width, 3) and, if it has a parameter `left`, which are left eyes.

    It is called on the caller's thread, one batch after another.
    """

    def __init__(
        self, name: str, trained_on: Sequence[str], manifests: Path, feed: Feed, function: Callable[..., Any]
    ) -> None:
        super().__init__(name, trained_on, manifests)
        self._feed = feed
        self._function = function

    def about(self, test: Split) -> About:
        return About("function", self.is_leak_checked)

    def embeddings(self, turn: Turn, split: Split) -> np.ndarray:
        batches = split.data.crops(None, self._feed.size_for(split), turn.workers).batches(_BATCH)
        return _stacked((self._call(batch.pixels(), batch.left) for batch in batches), batches, self.source)

    def _call(self, crops: Pixels, left: np.ndarray) -> Any:
        return self._function(crops, left=left) if _takes_left(self._function) else self._function(crops)


class Module(Function):
    """A torch module gets floats of (count, 3, height, width) on its own device, in evaluation mode."""

    def __init__(
        self, name: str, trained_on: Sequence[str], manifests: Path, feed: Feed, call: Callable[..., Any], module: Any
    ) -> None:
        super().__init__(name, trained_on, manifests, feed, call)
        self._module = module
        self._pixels = feed.pixels or DEFAULT_SCALE

    def about(self, test: Split) -> About:
        width, height = self._feed.size_for(test)
        return About("module", self.is_leak_checked, notes=[f"It was given {width}x{height} RGB, as {self._pixels}."])

    def _call(self, crops: Pixels, left: np.ndarray) -> Any:
        import torch

        like = next((weight for weight in self._module.parameters() if weight.is_floating_point()), torch.zeros(0))
        pixels = torch.from_numpy(scaled(crops, self._pixels)).permute(0, 3, 1, 2).contiguous().to(like)
        forward = getattr(self._function, "forward", self._function)
        sides = {"left": torch.tensor(left, device=like.device)} if _takes_left(forward) else {}
        modes = [(part, part.training) for part in self._module.modules()]
        try:
            with suppress(NotImplementedError):  # An exported program keeps the mode that it was exported in.
                self._module.eval()
            with torch.no_grad():
                return self._function(pixels, **sides)
        finally:
            for part, was_training in modes:
                part.training = was_training


def _takes_left(function: Callable[..., Any]) -> bool:
    try:
        return "left" in inspect.signature(function).parameters
    except ValueError:  # Compiled functions may have no signature.
        return False


def _stacked(outputs: Iterable[Any], batches: Sequence[Crops], source: str) -> np.ndarray:
    """Join the outputs of all batches, each of which must hold one vector for each crop."""
    parts: list[np.ndarray] = []
    for output, batch in zip(outputs, batches, strict=True):
        if hasattr(output, "detach"):
            output = output.detach().float().cpu().numpy()
        try:
            vectors = np.array(output, np.float32)
        except TypeError, ValueError, RuntimeError:
            raise PeriroiError(f"{source} gave a {type(output).__name__}. Return one array of embeddings.") from None
        has_rows = vectors.ndim > 1 and len(vectors) == len(batch) and vectors.size > 0
        if not has_rows or (parts and vectors[0].size != parts[0].shape[1]):
            raise PeriroiError(
                f"{source} gave an array of shape {vectors.shape} for {len(batch)} crops. "
                "Return a vector for each crop, all of one length."
            )
        parts.append(vectors.reshape(len(batch), -1))
    return np.concatenate(parts)
