"""How an epoch is judged on held-out samples."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import torch

from adpr_model.batches import Samples
from adpr_model.losses import attribute_loss
from adpr_model.network import Output
from adpr_model.steps import PR, SOFT


class Validation(NamedTuple):
    """Held-out samples, and the error, such as the EER, of their embeddings and their classes' log-probabilities.

    The second is given only with `classes`, which is for a closed world.
    """

    samples: Samples
    error: Callable[[np.ndarray, np.ndarray | None], float]
    classes: bool = False

    def judge(self, kind: str, outputs: Iterable[Output], weights: Mapping[str, torch.Tensor]) -> float:
        """Return the error of the samples' outputs after a step of some kind, or NaN if they are not finite.

        `weights` are those of the attributes' values.
        """
        if kind == SOFT:
            found = [output.attributes for output in outputs]
            losses = []
            for name, labels in self.samples.attributes.items():
                logits = torch.cat([part[name] for part in found])
                losses.append(attribute_loss(logits, logits.new_tensor(labels, dtype=torch.long), weights.get(name)))
            return sum(loss.item() for loss in losses)
        embeddings = []
        classes = []
        for output in outputs:
            embedding = output.pr_embedding if kind == PR else output.embedding
            logits = output.pr_logits if kind == PR else output.logits
            embeddings.append(embedding.float().cpu().numpy())
            if self.classes:
                classes.append(logits.float().log_softmax(1).cpu().numpy())
        if not all(np.isfinite(part).all() for part in embeddings + classes):
            return math.nan
        return self.error(np.concatenate(embeddings), np.concatenate(classes) if classes else None)
