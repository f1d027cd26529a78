"""A frozen backbone as a matcher."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import torch

import adpr_model
from adpr_model.backbones import RANDOM
from adpr_model.hardware import choose_device, has_bfloat16
from periroi.compute.parallel import map_threads
from periroi.data.crops import Crops
from periroi.io.images import Pixels
from periroi.matchers.adpr.in_torch import reporting_adpr
from periroi.matchers.frozen.network import FrozenNetwork
from periroi.matchers.interface import EMBEDDING, Features, Matcher, TrainingData, Weights

if TYPE_CHECKING:
    import onnx

_MOST_CROPS = 4000  # Of train, for the whitening.
_BATCH = 64


class Frozen(Matcher):
    """Scores are cosines of the embeddings. It was fitted on crops of `crop_size`."""

    libraries = ("timm", "torch")

    def __init__(self, network: FrozenNetwork, name: str, crop_size: tuple[int, int], device: str) -> None:
        with reporting_adpr():
            self._device = choose_device(device)
        self._network = network
        network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._name = name
        self._crop_size = crop_size

    def extract(self, crops: Pixels, left: np.ndarray) -> Features:
        with reporting_adpr():
            return {EMBEDDING: self._network(*self._tensors(crops, left))[0].cpu().numpy()}

    @classmethod
    def fit(cls, data: TrainingData) -> Self:
        settings = data.settings
        train = data.train.sample(settings["seed"], _MOST_CROPS)
        classes = np.unique(train.class_names("eye"), return_inverse=True)[1]
        with reporting_adpr(), torch.random.fork_rng([]):
            torch.manual_seed(settings["seed"])
            network = FrozenNetwork(settings["features"], tuple(settings["size"]), settings["weights"])
            matcher = cls(network, settings["features"], train.crops.size, data.device)
            pooled = torch.cat([*map_threads(matcher._pooled_quickly, train.crops.batches(_BATCH), data.workers)])
            network.whitening.fit(pooled, torch.tensor(classes))
        return matcher

    @classmethod
    def load(cls, weights: Weights, about: Mapping[str, Any], device: str) -> Self:
        with reporting_adpr(), torch.random.fork_rng([]):
            network = FrozenNetwork(about["features"], tuple(about["size"]), RANDOM)
        network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
        return cls(network, about["features"], tuple(about["crop_size"]), device)

    def weights(self) -> Weights:
        return {name: values.cpu().contiguous().numpy() for name, values in self._network.state_dict().items()}

    def about(self) -> dict[str, Any]:
        return {"features": self._name, "size": [*self._network.size], "crop_size": [*self._crop_size]}

    def to_onnx(self) -> onnx.ModelProto:
        return adpr_model.to_onnx(cast(adpr_model.Embedder, self._network), self._crop_size)

    def to_torch(self) -> FrozenNetwork:
        return self._network

    def _pooled_quickly(self, crops: Crops) -> torch.Tensor:
        """bfloat16 is exact enough for train's statistics. Scores never use it, so they are alike on any machine."""
        with torch.autocast(self._device.type, torch.bfloat16, enabled=has_bfloat16(self._device)):
            return self._network.pooled(*self._tensors(crops.pixels(), crops.left)).cpu()

    def _tensors(self, crops: Pixels, left: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        return torch.tensor(crops, device=self._device), torch.tensor(left, device=self._device)
