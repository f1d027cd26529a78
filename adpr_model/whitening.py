"""Within-class covariance normalisation of the embedding."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Whitening(nn.Module):
    """Shrinks the directions in which one person's eyes differ. Until it is fitted, it only scales to unit length.

    With `kept`, it first reduces the `width` to that many principal components.
    """

    centre: Tensor
    matrix: Tensor

    def __init__(self, width: int, kept: int | None = None) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("matrix", torch.eye(width, kept or width))

    def forward(self, embeddings: Tensor) -> Tensor:
        with torch.autocast(embeddings.device.type, enabled=False):
            return (functional.normalize(embeddings.float()) - self.centre) @ self.matrix

    def fit(self, embeddings: Tensor, labels: Tensor, sphere: float = 1) -> None:
        """Learn from training embeddings. The covariance is mixed with `sphere` times a sphere of its size."""
        unit = functional.normalize(embeddings.float()).cpu()  # Apple's GPUs have no float64.
        centre = unit.mean(0)
        width, kept = self.matrix.shape
        axes = torch.eye(width) if kept == width else _principal_axes(unit - centre, kept)
        self.centre.copy_(centre)
        self.matrix.copy_(axes @ _shrinking(unit @ axes, labels.cpu(), sphere))


def _principal_axes(centred: Tensor, count: int) -> Tensor:
    """Return them as columns. Those that the samples are too few for are zero."""
    axes: Tensor = torch.svd_lowrank(centred, min(count, *centred.shape))[2]
    return functional.pad(axes, (0, count - axes.shape[1]))


def _shrinking(vectors: Tensor, labels: Tensor, sphere: float) -> Tensor:
    vectors = vectors.double()
    _, places, counts = torch.unique(labels, return_inverse=True, return_counts=True)
    means = vectors.new_zeros(len(counts), vectors.shape[1]).index_add(0, places, vectors) / counts[:, None]
    spread = vectors - means[places]
    variances, axes = torch.linalg.eigh(spread.T @ spread)
    relative = variances.clamp(min=0) / variances.mean().clamp(min=1e-12)
    matrix: Tensor = axes / (sphere + relative).sqrt()
    return matrix.float()
