"""From crops to embeddings, through a frozen backbone and a projection."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from adpr_model.backbones import Backbone
from adpr_model.whitening import Whitening

_GRID = (3, 4)  # Rows and columns. Eyes come aligned, so a feature's place says something.
_DIMENSIONS = 512


class FrozenNetwork(nn.Module):
    """Maps uint8 RGB crops of (batch, height, width, 3), and which of them are left eyes, to unit embeddings.

    Left eyes are mirrored, so that both sides share one whitening. The backbone sees `size`, as (width, height).
    """

    def __init__(self, name: str, size: tuple[int, int], weights: str) -> None:
        super().__init__()
        self.size = size
        self.names = ["embedding"]
        self.backbone = Backbone(name, size, _stages_to_drop(name), weights, earlier=True)
        self.backbone.pool = self.backbone.earlier_pool = nn.AdaptiveAvgPool2d(_GRID)
        self.requires_grad_(False).eval()
        width = self.pooled(torch.zeros(1, size[1], size[0], 3), torch.tensor([False])).shape[1]
        self.whitening = Whitening(width, min(width, _DIMENSIONS))

    def forward(self, crops: Tensor, left: Tensor) -> tuple[Tensor]:
        return (functional.normalize(self.whitening(self.pooled(crops, left))),)

    def pooled(self, crops: Tensor, left: Tensor) -> Tensor:
        """Return the features of two stages on the grid. Each stage's have unit length, so that they weigh alike."""
        pixels = torch.where(left[:, None, None, None], crops.flip(2), crops).permute(0, 3, 1, 2).float()
        pixels = functional.interpolate(pixels, self.size[::-1], mode="bilinear")
        stages = self.backbone.with_earlier(pixels)
        return torch.cat([functional.normalize(stage.flatten(1).float()) for stage in stages], dim=1)


def _stages_to_drop(name: str) -> int:
    """The last third of a backbone is about its own task's classes, and tells eyes apart less well."""
    if not timm.is_model(name):
        return 0  # `Backbone` refuses it.
    try:
        with torch.device("meta"):
            stages: Any = timm.create_model(name).feature_info
    except AttributeError, RuntimeError, NotImplementedError:
        return 1
    return len(stages) // 3
