"""From crops to embeddings, through a frozen backbone and a projection."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from adpr_model.backbones import Backbone
from adpr_model.whitening import Whitening

GRID = (3, 4)  # Rows and columns. Eyes come aligned, so a feature's place says something.
MOST_DIMENSIONS = 512


class FrozenNetwork(nn.Module):
    """Maps uint8 RGB crops of (batch, height, width, 3), and which of them are left eyes, to unit embeddings.

    Left eyes are mirrored, so that both sides share one whitening. The backbone sees `size`, as (width, height).
    """

    centre: Tensor
    axes: Tensor

    def __init__(self, name: str, size: tuple[int, int], weights: str, dimensions: int = MOST_DIMENSIONS) -> None:
        super().__init__()
        self.size = size
        self.names = ["embedding"]
        self.backbone = Backbone(name, size, _stages_to_drop(name), weights)
        self.backbone.pool = nn.Identity()
        width = self.backbone.channels * GRID[0] * GRID[1]
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("axes", torch.zeros(width, dimensions))
        self.whitening = Whitening(dimensions)
        self.requires_grad_(False).eval()

    def forward(self, crops: Tensor, left: Tensor) -> tuple[Tensor]:
        return (self.project(self.pooled(crops, left)),)

    def pooled(self, crops: Tensor, left: Tensor) -> Tensor:
        """Return the backbone's features on the grid, as one unit vector for each crop."""
        pixels = torch.where(left[:, None, None, None], crops.flip(2), crops).permute(0, 3, 1, 2).float()
        pixels = functional.interpolate(pixels, self.size[::-1], mode="bilinear")
        return functional.normalize(functional.adaptive_avg_pool2d(self.backbone(pixels).float(), GRID).flatten(1))

    def project(self, pooled: Tensor) -> Tensor:
        return functional.normalize(self.whitening((pooled - self.centre) @ self.axes))

    def fit(self, pooled: Tensor, classes: Tensor) -> None:
        """Keep train's principal axes, and then shrink the directions in which one class's eyes differ."""
        dimensions = min(MOST_DIMENSIONS, len(pooled) - 1, pooled.shape[1])
        self.centre = pooled.mean(0)
        self.axes = torch.pca_lowrank(pooled - self.centre, dimensions, center=False)[2].contiguous()
        self.whitening = Whitening(dimensions)
        self.whitening.fit((pooled - self.centre) @ self.axes, classes)


def _stages_to_drop(name: str) -> int:
    """The last third of a backbone is about its own task's classes, and tells eyes apart less well."""
    if not timm.is_model(name):
        return 0  # `Backbone` refuses it.
    try:
        with torch.device("meta"):
            stages: Any = timm.create_model(name).feature_info
    except (AttributeError, RuntimeError, NotImplementedError):
        return 1
    return len(stages) // 3
