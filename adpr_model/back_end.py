"""Makes the embedding that tells strangers apart, from what a trained network computes. It is fitted last.

Its parts are the network's own embedding and the backbone's features, each whitened, and one number for cohort
normalising. Dense layers keep only what told the training people apart, so the backbone knows more of strangers.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from adpr_model.whitening import Whitening, class_means

MOST_MEMBERS = 500
_FROM_BACKBONE = 256
_SPHERE = 0.3
_NEAREST = 10
_NEUTRAL = 1.3
_SLOPE = 1.6


class BackEnd(nn.Module):
    """Maps an embedding of `width`, and the backbone's `features`, to another embedding of that width.

    The last number falls as an eye resembles the training people. Two eyes of a common look then have a lower
    cosine than two equally alike of a rare one, so that a plain product gives normalised scores.
    """

    cohort: Tensor

    def __init__(self, width: int, features: int, classes: int) -> None:
        super().__init__()
        self.of_embedding = Whitening(width, width - _FROM_BACKBONE - 1)
        self.of_features = Whitening(features, _FROM_BACKBONE)
        self.register_buffer("cohort", torch.zeros(min(classes, MOST_MEMBERS), width - 1))

    def forward(self, embeddings: Tensor, features: Tensor) -> Tensor:
        unit = self._blended(embeddings, features)
        nearest = functional.linear(unit, self.cohort).topk(min(_NEAREST, len(self.cohort))).values
        rarity = _NEUTRAL - _SLOPE * nearest.mean(1, keepdim=True)
        return torch.cat([unit, rarity], 1)

    def fit(self, embeddings: Tensor, features: Tensor, labels: Tensor) -> None:
        """Learn from the training eyes."""
        self.of_embedding.fit(embeddings, labels, _SPHERE)
        self.of_features.fit(features, labels, _SPHERE)
        means, _ = class_means(self._blended(embeddings, features), labels)
        members = functional.normalize(means[torch.randperm(len(means))[: len(self.cohort)]])
        self.cohort.zero_()[: len(members)] = members

    def _blended(self, embeddings: Tensor, features: Tensor) -> Tensor:
        parts = self.of_embedding(embeddings), self.of_features(features)
        return torch.cat([functional.normalize(part) for part in parts], 1) / math.sqrt(2)
