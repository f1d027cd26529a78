"""Augments a whole batch at once, on its device."""

import torch
from torch import Tensor
from torch.nn import functional

from adpr_model.hardware import sent

_TIGHTEST_FRAME = 0.47  # As a share of the crop's width and height.


def augment(pixels: Tensor, strength: float, frames: float = 0) -> Tensor:
    """Warp, relight and partly hide pixels of 0 to 255, after cutting the share `frames` of them to a close frame.

    The draws come from torch's CPU generator.
    """
    if frames:
        pixels = _framed(pixels, frames)
    return _erased(_relit(_warped(pixels, strength), strength), 0.3 * strength) if strength else pixels


def _framed(pixels: Tensor, chance: float) -> Tensor:
    """Make some images look as crops of a close-up do: beyond the photo's frame, its edge is repeated."""
    draw, size, shift = torch.split(_uniform(pixels, 4).movedim(1, 3), [1, 1, 2], 3)
    reach = _TIGHTEST_FRAME + 0.6 * size.abs()
    centre = 0.14 * reach * shift
    unmoved = torch.eye(2, 3, device=pixels.device).expand(len(pixels), 2, 3)
    grid = functional.affine_grid(unmoved, [*pixels.shape], align_corners=False)
    framed = functional.grid_sample(pixels, _inside(grid.clamp(centre - reach, centre + reach)), align_corners=False)
    return torch.where(draw.abs() < chance, framed, pixels)


def _warped(pixels: Tensor, strength: float) -> Tensor:
    turn, zoom, stretch, shear, x, y = strength * _uniform(pixels, 6).flatten(1).T
    cos = (0.1 * turn).cos()
    sin = (0.1 * turn).sin()
    shape = pixels.shape[2] / pixels.shape[3]
    down = (0.08 * zoom).exp()
    across = (0.08 * (zoom + stretch)).exp()
    cells = across * cos, 0.05 * shear - down * sin * shape, 0.06 * x, across * sin / shape, down * cos, 0.06 * y
    grid = functional.affine_grid(torch.stack(cells, 1).view(-1, 2, 3), [*pixels.shape], align_corners=False)
    return functional.grid_sample(pixels, _inside(grid), align_corners=False)


def _inside(grid: Tensor) -> Tensor:
    """Keep a grid's points between the outermost pixels, so that the edge is repeated. MPS has no such padding."""
    rows, columns = grid.shape[1:3]
    x, y = grid.unbind(3)
    return torch.stack([x.clamp(1 / columns - 1, 1 - 1 / columns), y.clamp(1 / rows - 1, 1 - 1 / rows)], 3)


def _relit(pixels: Tensor, strength: float) -> Tensor:
    saturation, contrast, gain, across, down, tint = torch.split(strength * _uniform(pixels, 8), [1, 1, 1, 1, 1, 3], 1)
    x, y = _coordinates(pixels)
    pixels = pixels.mean(1, keepdim=True).lerp(pixels, 1 + 0.5 * saturation)
    pixels = pixels.mean((1, 2, 3), keepdim=True).lerp(pixels, (0.3 * contrast).exp())
    return (pixels * (0.25 * gain + 0.06 * tint + 0.2 * (across * x + down * y)).exp()).clamp(0, 255)


def _erased(pixels: Tensor, chance: float) -> Tensor:
    """Hide a rectangle of some images under one grey, as hair or a glasses' frame would."""
    draw, centre_x, centre_y, width, height, grey = torch.split(_uniform(pixels, 6), 1, 1)
    x, y = _coordinates(pixels)
    inside = ((x - centre_x).abs() < 0.325 + 0.175 * width) & ((y - centre_y).abs() < 0.325 + 0.175 * height)
    return torch.where(inside & (draw.abs() < chance), 102 * (1 + grey), pixels)


def _uniform(pixels: Tensor, count: int) -> Tensor:
    """Return `count` numbers of -1 to 1 for each image, shaped to broadcast over its pixels."""
    return sent(2 * torch.rand(len(pixels), count, 1, 1) - 1, pixels.device)


def _coordinates(pixels: Tensor) -> tuple[Tensor, Tensor]:
    y, x = (torch.linspace(-1, 1, side, device=pixels.device) for side in pixels.shape[2:])
    return x, y[:, None]
