"""The ADPR network (Talreja, Nasrabadi and Valenti 2022, figure 3).

backbone - FC 2048 -+- FC 1024 ---------+- softmax (PR)
                    +- FC 512 - FC 256 -+- attribute heads
                                        +- concat 1280 - FC 512 (embedding) - softmax (JPR)
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from adpr_model.back_end import BackEnd
from adpr_model.backbones import PRETRAINED, Backbone
from adpr_model.whitening import Whitening


class Output(NamedTuple):
    """The model's own embedding and class logits, those of its PR block, and each attribute's logits.

    Embeddings are taken before ReLU, and are not yet of unit length.
    """

    embedding: Tensor
    logits: Tensor
    pr_embedding: Tensor
    pr_logits: Tensor
    attributes: dict[str, Tensor]


class ADPR(nn.Module):
    """Attribute-based deep periocular recognition. The defaults are the paper's.

    Args:
        classes: The number of identities in training.
        attributes: The number of values of each soft biometric, such as {"gender": 2}.
        backbone: A timm model's name.
        weights: The backbone's: "pretrained", "random", or a safetensors file.
        size: The (width, height) of the pixels that `forward` takes.
        dropped_stages: How many of the backbone's last stages to leave off. Each halves the stride.
        width: That of the first dense layer, which holds most of the weights.
        dropout: Its rate, after every dense layer; with `batch_norm`, only before the first.
        batch_norm: Whether to normalise the features and each dense layer.
        relu: Without it, the first two dense layers are linear, and so fit the training people less closely.
        scale: With more than 0, logits are cosines times this, as a margin softmax needs.
        fusion: Without it the model is PR alone, whose embedding is the 1024 layer.
        mirror: Whether `prepare` mirrors left eyes, so that the network sees only right ones.
        whiten: Whether the embedding passes a `Whitening`, which training fits last.
        back_end: With `whiten`, whether a `BackEnd` takes that place, and once fitted gives the logits too.
        fit_patches: Whether a backbone such as a ViT gets the pixels resized to a whole number of its patches.
    """

    def __init__(
        self,
        classes: int,
        attributes: Mapping[str, int] | None = None,
        *,
        backbone: str = "vgg16.tv_in1k",
        weights: str = PRETRAINED,
        size: tuple[int, int] = (160, 120),
        dropped_stages: int = 0,
        width: int = 2048,
        dropout: float = 0.5,
        batch_norm: bool = False,
        relu: bool = True,
        scale: float = 0,
        fusion: bool = True,
        mirror: bool = False,
        whiten: bool = False,
        back_end: bool = False,
        fit_patches: bool = True,
    ) -> None:
        super().__init__()
        self.attributes = dict(attributes or {})
        self.size = (size[0], size[1])
        self.scale = scale
        self.fusion = fusion
        self.mirror = mirror
        self.config: dict[str, Any] = {  # All that `from_weights` needs.
            **{"classes": classes, "attributes": self.attributes, "backbone": backbone, "size": self.size},
            **{"dropped_stages": dropped_stages, "width": width, "dropout": dropout},
            **{"batch_norm": batch_norm, "relu": relu},
            **{"scale": scale, "fusion": fusion, "mirror": mirror, "whiten": whiten},
            **{"back_end": back_end, "fit_patches": fit_patches},
        }

        def activation(rectify: bool = relu) -> nn.Module:
            return nn.Sequential(nn.ReLU() if rectify else nn.Identity(), nn.Dropout(0 if batch_norm else dropout))

        def dense(inputs: int, outputs: int) -> nn.Module:
            linear = nn.Linear(inputs, outputs, bias=not batch_norm)
            if batch_norm:
                return nn.Sequential(linear, nn.BatchNorm1d(outputs))
            nn.init.kaiming_normal_(linear.weight)
            return linear

        def softmax(inputs: int) -> nn.Module:
            return Cosines(inputs, classes, scale) if scale else nn.Sequential(activation(), nn.Linear(inputs, classes))

        self.backbone = Backbone(backbone, self.size, dropped_stages, weights, fit_patches, earlier=whiten and back_end)
        entry = nn.BatchNorm2d(self.backbone.channels) if batch_norm else nn.Identity()
        self.shared = nn.Sequential(
            entry, nn.Flatten(), nn.Dropout(dropout * batch_norm), dense(self.backbone.width, width)
        )
        self.pr = nn.Sequential(activation(), dense(width, 1024))
        self.pr_softmax = softmax(1024)
        self.soft = nn.Sequential(activation(), dense(width, 512), activation(True), dense(512, 256), activation(True))
        self.soft_heads = nn.ModuleList(nn.Linear(256, values) for values in self.attributes.values())
        self.pr_activation = activation()
        self.jpr = dense(1024 + 256, 512) if fusion else nn.Identity()
        self.jpr_softmax = softmax(512) if fusion else nn.Identity()
        self.whitening, self.back_end = self._new_ending()

    def forward(self, pixels: Tensor) -> Output:
        """Take RGB pixels of 0 to 255, as floats of shape (batch, 3, height, width)."""
        if self.training or not (self.back_end and self.back_end.is_fitted):
            return self.heads(self.shared(self.backbone(pixels)))
        grid, earlier = self.backbone.with_earlier(pixels)
        output = self.heads(self.shared(grid))
        embedding, logits = self.back_end(output.embedding, earlier)
        return output._replace(embedding=embedding, logits=logits)

    def heads(self, shared: Tensor) -> Output:
        """Run the layers that follow the first dense one, up to the back end."""
        pr = self.pr(shared)
        soft = self.soft(shared)
        attributes = {name: head(soft) for name, head in zip(self.attributes, self.soft_heads, strict=True)}
        pr_logits = self.pr_softmax(pr)
        embedding = self.jpr(torch.cat([self.pr_activation(pr), soft], 1)) if self.fusion else pr
        logits = self.jpr_softmax(embedding) if self.fusion else pr_logits
        return Output(self.whitening(embedding), logits, pr, pr_logits, attributes)

    def drop_fusion(self) -> None:
        """Become the model with `fusion=False`. The whitening or the back end must then be fitted."""
        device = next(self.parameters()).device
        self.fusion = False
        self.config["fusion"] = False
        self.jpr = nn.Identity()
        self.jpr_softmax = nn.Identity()
        self.whitening, self.back_end = self._new_ending()
        self.to(device)

    def _new_ending(self) -> tuple[nn.Module, BackEnd | None]:
        length = 512 if self.fusion else 1024
        if not self.config["whiten"]:
            return nn.Identity(), None
        if not self.config["back_end"]:
            return Whitening(length), None
        return nn.Identity(), BackEnd(length, self.backbone.earlier_width, self.config["classes"])

    def prepare(self, crops: Tensor, left: Tensor) -> Tensor:
        """Turn uint8 crops of (batch, height, width, 3) into `forward`'s pixels. `left` marks the left eyes."""
        height, width = crops.shape[1:3]
        pixels = crops.float()
        if (width, height) == self.size:
            pixels = pixels.permute(0, 3, 1, 2)
        else:
            pixels = _resampling(height, self.size[1]).to(pixels).T @ pixels.flatten(2)
            pixels = torch.unflatten(pixels, 2, (width, 3))
            pixels = (pixels.permute(0, 3, 1, 2) @ _resampling(width, self.size[0]).to(pixels)).clamp(0, 255)
        return torch.where(left[:, None, None, None], pixels.flip(3), pixels) if self.mirror else pixels


class Cosines(nn.Module):
    """Logits that are the cosines to each class, times `scale`."""

    def __init__(self, inputs: int, classes: int, scale: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.05 * torch.randn(classes, inputs))
        self.scale = scale

    def forward(self, embedding: Tensor) -> Tensor:
        with torch.autocast(embedding.device.type, enabled=False):  # bfloat16 is too coarse for a margin.
            return self.scale * functional.normalize(embedding.float()) @ functional.normalize(self.weight).T


def _resampling(before: int, after: int) -> Tensor:
    """Return the matrix of anti-aliased linear resampling. As a product, it is the same in any runtime."""
    step = before / after
    centres = (torch.arange(after) + 0.5) * step - 0.5
    weights = (1 - (torch.arange(before)[:, None] - centres).abs() / max(1, step)).clamp(min=0)
    return weights / weights.sum(0)
