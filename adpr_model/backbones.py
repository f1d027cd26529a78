"""Any timm model, as a map from pixels to one flat vector of features."""

import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import huggingface_hub.constants
import timm
import torch
from torch import Tensor, nn

from adpr_model.errors import AdprError

PRETRAINED, RANDOM = "pretrained", "random"
_LONGEST_WAIT = 86_400  # Seconds.
_MOST_CELLS = 7  # A finer grid of features is pooled, to keep the first dense layer small.


class Backbone(nn.Module):
    """The model `name` without its classifier and its last `dropped_stages`, for images of `size` (width, height).

    `weights` is "pretrained", "random", or a safetensors file. The features keep their place in the
    image, as eyes come aligned. A model that cuts its input into patches would drop the rows and columns
    past the last whole one; with `fit_patches`, pixels are resized to the nearest whole number of them.
    With `earlier`, `with_earlier` gives the stage before the last too, if there is one.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        name: str,
        size: tuple[int, int],
        dropped_stages: int = 0,
        weights: str = PRETRAINED,
        fit_patches: bool = True,
        earlier: bool = False,
    ) -> None:
        super().__init__()
        if not timm.is_model(name):
            raise AdprError(f"timm has no backbone {name!r}. timm.list_models(pretrained=True) lists its names.")
        self.body = _create(name, size, dropped_stages, weights, earlier)
        self.fitted_size = _whole_patches(size, self.body) if fit_patches else size
        self._resizes = self.fitted_size != size
        if self._resizes:
            self.body = _create(name, self.fitted_size, dropped_stages, weights, earlier)
        for buffer, key in ("mean", "mean"), ("deviation", "std"):
            self.register_buffer(buffer, 255 * torch.tensor(self.body.pretrained_cfg[key]).view(-1, 1, 1))
        try:
            grids = self.eval()._grids(torch.zeros(1, 3, size[1], size[0]))
        except (RuntimeError, AssertionError) as error:
            raise AdprError(f"{name} cannot take {size[0]}x{size[1]} pixels ({error}). Try another size.") from None
        self.pool = _pooling(grids[-1])
        self.earlier_pool = _pooling(grids[0])
        self.channels = grids[-1].shape[1]
        self.width = self.pool(grids[-1]).numel()
        self.earlier_width = self.earlier_pool(grids[0]).numel()
        self.train()

    def forward(self, pixels: Tensor) -> Tensor:
        """Map RGB pixels of 0 to 255, as (batch, 3, height, width), to (batch, channels, rows, columns)."""
        features: Tensor = self.pool(self._grids(pixels)[-1])
        return features

    def with_earlier(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Return what `forward` does, and the earlier stage's features as (batch, earlier_width)."""
        grids = self._grids(pixels)
        return self.pool(grids[-1]), self.earlier_pool(grids[0]).flatten(1)

    def _grids(self, pixels: Tensor) -> list[Tensor]:
        if self._resizes:
            pixels = nn.functional.interpolate(pixels, self.fitted_size[::-1], mode="bilinear")
        grids = self.body((pixels - self.mean) / self.deviation)
        has_channels_last = getattr(self.body, "output_fmt", "") == "NHWC"
        return [grid.permute(0, 3, 1, 2) if has_channels_last else grid for grid in grids]


def _pooling(grid: Tensor) -> nn.Module:
    factor = -(-max(grid.shape[2:]) // _MOST_CELLS)
    return nn.AvgPool2d(factor, ceil_mode=True) if factor > 1 else nn.Identity()


def _whole_patches(size: tuple[int, int], body: nn.Module) -> tuple[int, int]:
    """Return the nearest size of which the model's first convolution, if it cuts patches, leaves nothing over."""
    first = next((layer for layer in body.modules() if isinstance(layer, nn.Conv2d)), None)
    if first is None or first.kernel_size != first.stride or first.padding != (0, 0):
        return size

    def nearest(length: int, patch: int) -> int:
        return max(1, (length + patch // 2) // patch) * patch

    patch_height, patch_width = first.stride
    return nearest(size[0], patch_width), nearest(size[1], patch_height)


def _create(name: str, size: tuple[int, int], dropped_stages: int, weights: str, earlier: bool) -> Any:
    is_file = weights not in (PRETRAINED, RANDOM)
    if is_file and not (weights.endswith(".safetensors") and Path(weights).is_file()):
        raise AdprError(f"The weights {weights} are no .safetensors file. Pickles such as .pth are never loaded.")

    def create() -> Any:
        last = -1 - dropped_stages
        if earlier:
            with suppress(IndexError, AssertionError):  # timm's ways of saying that no stage comes before.
                return create_with((last - 1, last))
        return create_with((last,))

    def create_with(stages: tuple[int, ...]) -> Any:
        fixed = getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False)
        options: dict[str, Any] = {"img_size": size[::-1]} if fixed else {}
        return timm.create_model(
            name,
            pretrained=weights != RANDOM,
            pretrained_cfg_overlay={"file": weights, "custom_load": False} if is_file else None,
            features_only=True,
            out_indices=stages,
            **options,
        )

    _turn_off_telemetry()
    _limit_the_wait()
    logging.getLogger("timm.models._builder").setLevel(logging.ERROR)  # It warns of the classifier that is left off.
    try:
        body = create()
        # timm loads some models leniently. What a file lacks stays random, and so differs in a second copy.
        if is_file and not all(map(torch.equal, body.parameters(), create().parameters(), strict=True)):
            raise ValueError("the file lacks some of its layers")
    except Exception as error:  # The hub's client and timm share no narrower base.
        cause = str(error).strip().partition("\n")[0][:200]
        raise AdprError(
            f"{name} cannot be built with {'the' if is_file else 'its'} weights '{weights}': {cause}\n"
            f"Where the model hub is out of reach, fetch model.safetensors from huggingface.co/timm/{name} on another "
            "machine and pass that file as the weights (--weights FILE). '--weights random' starts from nothing."
        ) from None
    return body


def _turn_off_telemetry() -> None:
    """The hub's client has read the environment by now, but its download library has yet to."""
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


def _limit_the_wait() -> None:
    """A huge HF_HUB_ETAG_TIMEOUT means "never give up", but past 24 days it overflows as the client connects."""
    huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT = min(huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
