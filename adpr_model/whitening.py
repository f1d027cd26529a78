"""Within-class covariance normalisation of the embedding."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Whitening(nn.Module):
    """Shrinks the directions in which one person's eyes differ. Until it is fitted, it only scales to unit length."""

    centre: Tensor
    matrix: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("matrix", torch.eye(width))

    def forward(self, embeddings: Tensor) -> Tensor:
        with torch.autocast(embeddings.device.type, enabled=False):
            return (functional.normalize(embeddings.float()) - self.centre) @ self.matrix

    def fit(self, embeddings: Tensor, labels: Tensor) -> None:
        """Learn from training embeddings. The covariance is mixed half and half with a sphere of its size."""
        unit = functional.normalize(embeddings.cpu().double())  # Apple's GPUs have no float64.
        _, labels, counts = torch.unique(labels.cpu(), return_inverse=True, return_counts=True)
        means = unit.new_zeros(len(counts), unit.shape[1]).index_add(0, labels, unit) / counts[:, None]
        spread = unit - means[labels]
        variances, axes = torch.linalg.eigh(spread.T @ spread)
        self.centre.copy_(unit.mean(0).float())
        shrinking = (1 + variances.clamp(min=0) / variances.mean().clamp(min=1e-12)).sqrt()
        self.matrix.copy_((axes / shrinking).float())
