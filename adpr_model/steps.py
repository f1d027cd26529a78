"""A recipe as a list of steps: which blocks each one trains, and on which loss (the paper's sections 4 and 5.1)."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from torch import Tensor

from adpr_model.losses import attribute_loss, contrastive_loss, identity_loss
from adpr_model.network import ADPR, Output
from adpr_model.progress import Epoch
from adpr_model.recipes import Recipe

PR, SOFT, FUSION, JOINT, SIAMESE = "PR block", "soft biometrics", "fusion layers", "end to end", "Siamese"
_PR_BLOCK = ("shared", "pr", "pr_softmax")
_SOFT_BLOCK = ("soft", "soft_heads")


class Step(NamedTuple):
    """Steps of one `kind` are rivals: each starts from the same weights, and the best on val goes on.

    A step that `follows` others changes what they have learnt, and is undone unless it beats them on val.
    """

    kind: str
    blocks: tuple[str, ...]
    epochs: int
    per_class: int = 0
    margin: float = 0
    follows: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.kind}, margin {self.margin:g}" if self.kind == SIAMESE else self.kind


def steps_of(model: ADPR, recipe: Recipe) -> list[Step]:
    """Return the steps on frozen features if the recipe has them, then end to end, then one for each margin."""
    first, second, third, fourth = (*recipe.epochs, *recipe.epochs[-1:] * 3)[:4]  # The last holds for the rest.
    body: tuple[str, ...] = ("backbone", "shared", "pr")
    if model.fusion:
        body += (*_SOFT_BLOCK, "pr_activation", "jpr")
    softmax = "jpr_softmax" if model.fusion else "pr_softmax"
    soft = Step(SOFT, _SOFT_BLOCK, second)

    steps = []
    if recipe.stepwise:
        steps.append(Step(PR, _PR_BLOCK, first, recipe.per_class))
        if model.attributes and model.fusion:
            steps.append(soft)
        if model.fusion:  # Random fusion layers would send noise back through all that the steps before have learnt.
            steps.append(Step(FUSION, ("pr_activation", "jpr", softmax), first, recipe.per_class))
    epochs = third if recipe.stepwise else first
    steps.append(Step(JOINT, (*body, softmax), epochs, recipe.per_class, follows=(PR, FUSION)))
    for margin in recipe.siamese_margins:
        steps.append(Step(SIAMESE, body, fourth, recipe.per_class or 4, margin, follows=(PR, FUSION, JOINT)))
    if model.attributes and not model.fusion:  # They come last, so that they cannot shape the features.
        steps.append(soft)
    return steps


def pr_block_is_best(history: Sequence[Epoch]) -> bool:
    """Whether no later step did as well on val as the PR block, which is then as its own step left it."""
    judged = [epoch for epoch in history if epoch.val is not None and epoch.kind != SOFT]
    best = min(reversed(judged), key=lambda epoch: epoch.val or 0, default=None)  # Of equals, the latest.
    return best is not None and best.kind == PR


def loss_of(
    step: Step,
    recipe: Recipe,
    output: Output,
    labels: Tensor,
    attributes: Mapping[str, Tensor],
    weights: Mapping[str, Tensor],
) -> Tensor:
    """Return a batch's loss. `weights` balance the values of each attribute."""
    soft = output.embedding.new_zeros(())
    if "soft_heads" in step.blocks:
        for name, logits in output.attributes.items():
            soft = soft + attribute_loss(logits, attributes[name], weights.get(name))
    if step.kind == SOFT:
        return soft
    if step.kind == SIAMESE:
        return contrastive_loss(output.embedding, labels, step.margin) + recipe.attribute_weight * soft
    logits = output.pr_logits if step.kind == PR else output.logits
    identity = identity_loss(logits, labels, recipe.margin * recipe.scale, recipe.label_smoothing)
    return identity + recipe.attribute_weight * soft
