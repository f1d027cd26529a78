"""The losses. Each is a mean over the batch."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

MISSING = -1  # The label of a sample whose attribute is unknown.


def identity_loss(logits: Tensor, labels: Tensor, margin: float = 0, smoothing: float = 0) -> Tensor:
    """Cross-entropy (equation 2), after lowering the true class's logit by `margin`, as CosFace does.

    Args:
        logits: Of (batch, classes).
        labels: Each sample's class.
        margin: In the units of the logits.
        smoothing: The share of each label that is spread over all classes.
    """
    lowered = logits.float() - margin * functional.one_hot(labels, logits.shape[1])
    return functional.cross_entropy(lowered, labels, label_smoothing=smoothing)


def attribute_loss(logits: Tensor, labels: Tensor, weights: Tensor | None = None) -> Tensor:
    """One attribute's term of equation 3.

    Args:
        logits: Of (batch, values).
        labels: Each sample's value, or -1 where it is unknown, which adds nothing.
        weights: One for each value.
    """
    total = functional.cross_entropy(logits.float(), labels, weights, ignore_index=MISSING, reduction="sum")
    return total / len(labels)


def contrastive_loss(embeddings: Tensor, labels: Tensor, margin: float) -> Tensor:
    """Equations 5 to 7, on unit vectors: d²/2 for a genuine pair, and max(0, margin - d²)/2 for an impostor pair.

    Args:
        embeddings: Of (batch, width) and any length. Every two are a pair.
        labels: Each sample's class.
        margin: The squared distance past which an impostor pair adds nothing.
    """
    unit = functional.normalize(embeddings.float())
    squared = (2 - 2 * unit @ unit.T).clamp(min=0)
    return torch.where(labels[:, None] == labels, squared, (margin - squared).clamp(min=0)).mean() / 2


def balancing_weights(labels: np.ndarray, values: int) -> Tensor:
    """Return weights that give each value the same total, but capped, so that one rare label cannot swamp a batch."""
    counts = np.bincount(labels[labels >= 0], minlength=values)
    return torch.tensor((counts.mean() / counts.clip(1)).clip(max=10), dtype=torch.float32)
