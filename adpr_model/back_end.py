"""Makes the embedding and the class scores from what a trained network computes. It is fitted last.

The embedding joins the network's own and an earlier stage's features, each whitened, and one number for cohort
normalising. The last layers keep only what told the training photos apart, so the earlier know more of new ones.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from adpr_model.whitening import Whitening

_FROM_BACKBONE = 256
_SPHERE = 0.3
_SCALE = 24  # From cosines to logits.
_NEAREST = 10
_MOST_RARITY = 1.3
_RARITY_SLOPE = 1.6


class BackEnd(nn.Module):
    """Maps an embedding of `width`, and the backbone's `features`, to another of that width and to class logits.

    The last number falls as an eye resembles the training classes. Two eyes of a common look then have a lower
    cosine than two equally alike of a rare one, so that a plain product gives normalised scores.
    """

    means: Tensor

    def __init__(self, width: int, features: int, classes: int) -> None:
        super().__init__()
        self.of_embedding = Whitening(width, width - _FROM_BACKBONE - 1)
        self.of_features = Whitening(features, _FROM_BACKBONE)
        self.register_buffer("means", torch.zeros(classes, width - 1))
        self.is_fitted = False
        self.register_load_state_dict_post_hook(_note_if_fitted)  # type: ignore[no-untyped-call]

    def forward(self, embeddings: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        unit = self._joined(embeddings, features)
        likeness = functional.linear(unit, self.means)
        nearness = likeness.topk(min(_NEAREST, len(self.means))).values.mean(1, keepdim=True)
        return torch.cat([unit, _MOST_RARITY - _RARITY_SLOPE * nearness], 1), _SCALE * likeness

    def fit_whitening(self, embeddings: Tensor, features: Tensor, labels: Tensor) -> None:
        """Learn from a sample of the training eyes."""
        self.of_embedding.fit(embeddings, labels, _SPHERE)
        self.of_features.fit(features, labels, _SPHERE)

    def fit_means(self, batches: Iterable[tuple[Tensor, Tensor, Tensor]]) -> None:
        """Then learn each class from the embeddings, features and labels of all its eyes."""
        sums = torch.zeros(self.means.shape)
        for embeddings, features, labels in batches:
            sums.index_add_(0, labels.cpu(), self._joined(embeddings, features).cpu())
        self.means.copy_(functional.normalize(sums))
        self.is_fitted = True

    def _joined(self, embeddings: Tensor, features: Tensor) -> Tensor:
        parts = self.of_embedding(embeddings), self.of_features(features)
        return torch.cat([functional.normalize(part) for part in parts], 1) / math.sqrt(2)


def _note_if_fitted(back_end: BackEnd, _: object) -> None:
    back_end.is_fitted = bool(back_end.means.any())
