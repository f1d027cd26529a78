"""The trainer. All its randomness follows from the seed and the batch's number, so it can stop and resume anywhere."""

import dataclasses
import functools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch.nn.parallel import DistributedDataParallel

from adpr_model import checkpoints
from adpr_model.batches import Samples, by_identity, of_many_classes, shuffled
from adpr_model.checkpoints import Weights, copy_of
from adpr_model.errors import AdprError
from adpr_model.feeding import STAGES, Feed
from adpr_model.hardware import has_bfloat16, on_first_rank, ranks, sent
from adpr_model.losses import balancing_weights
from adpr_model.network import ADPR
from adpr_model.optimizing import Average, optimizer_for, set_learning_rate
from adpr_model.progress import Epoch, Status
from adpr_model.recipes import Recipe
from adpr_model.steps import Step, loss_of, pr_block_is_best, steps_of
from adpr_model.validation import Validation
from adpr_model.whitening import Whitening

SAVE_EVERY = 60.0  # Seconds of work that a kill can cost.
_MOST_FOR_WHITENING = 8000
_LEAST_EACH = 16  # Eyes of each class, as the spread within classes is what counts.
_EXPLOSION = 50  # A loss this many times its step's first has diverged.
_READ_EVERY = 32  # Batches. To read a loss is to wait for the GPU, which is then idle until it is given more work.


def train(
    model: ADPR,
    samples: Samples,
    recipe: Recipe,
    validation: Validation | None = None,
    *,
    seed: int = 0,
    checkpoint: Path | None = None,
    progress: Callable[[Status], object] = lambda status: None,
) -> list[Epoch]:
    """Train a model in place, on its device, and return the history.

    Each step ends on its best epoch on val. If the model was better before the step, the step is undone.
    If the fusion layers never match the PR block on val, they are dropped.
    In a process group, the processes share each batch.

    Args:
        model: Usually from `recipe.build`.
        samples: The eyes to learn from.
        recipe: The losses, the steps and the optimizer.
        validation: Judges each epoch. Without it, each step ends on its last.
        seed: On a CPU, the same seed gives the same weights.
        checkpoint: A file that is written now and then, and carried on from if it is there. Pass it
            only with the same samples, recipe and seed.
        progress: Is called after each batch.
    """
    if len(recipe.siamese_margins) > 1 and not validation:
        raise AdprError("The Siamese margin is chosen on val, and there is none. Set siamese_margins to one value.")
    trainer = _Trainer(model, samples, recipe, validation, seed, checkpoint, progress)
    with torch.random.fork_rng([trainer.device] if trainer.device.type == "cuda" else []):
        return trainer.run()


@dataclass
class _Position:
    step: int = 0
    batch: int = 0
    first_loss: float = 0
    loss_sum: float = 0
    history: list[Epoch] = field(default_factory=list)


@dataclass
class _Trainer:
    model: ADPR
    samples: Samples
    recipe: Recipe
    validation: Validation | None
    seed: int
    checkpoint: Path | None
    progress: Callable[[Status], object]

    def __post_init__(self) -> None:
        self.model.to(memory_format=torch.channels_last)
        self.device = next(self.model.parameters()).device
        precision = self.recipe.precision
        self._bfloat16 = precision == "bfloat16" or (precision == "auto" and has_bfloat16(self.device))
        self._size = min(self.recipe.batch_size, len(self.samples.labels))
        processes = ranks()[1]
        if self._size % processes and self._size == self.recipe.batch_size:
            raise AdprError(f"{processes} processes cannot share a batch of {self._size}. Choose a multiple of that.")
        self._size += -self._size % processes
        self._batches = math.ceil(len(self.samples.labels) / self._size)
        self._value_weights = {
            name: balancing_weights(labels, self.model.attributes[name]).to(self.device)
            for name, labels in self.samples.attributes.items()
            if self.recipe.balance_attributes
        }
        self._at = _Position()
        self._unread_losses: list[torch.Tensor] = []
        self._saved = time.monotonic()
        self._kept: dict[str, Weights] = {}  # The weights "start" and "best", and a stopped step's state.
        self._inputs = {0: [self.samples.pixels, *([self.validation.samples.pixels] if self.validation else [])]}

    def run(self) -> list[Epoch]:
        if self.checkpoint and on_first_rank(self.checkpoint.is_file):
            self._kept, notes = checkpoints.read_state(self.checkpoint)
            try:
                self.model.load_state_dict(self._kept.pop("model"))
            except RuntimeError:
                raise AdprError(f"{self.checkpoint} is of another model. Delete it to start again.") from None
            self._at = _Position(**notes | {"history": [Epoch(*epoch) for epoch in notes["history"]]})
        steps = steps_of(self.model, self.recipe)
        while self._at.step < len(steps):
            step, *later = steps[self._at.step :]
            has_rival = any(other.kind == step.kind for other in later)
            if has_rival and "start" not in self._kept:
                self._kept["start"] = copy_of(self.model)
            if "best" not in self._kept:  # It stands until an epoch beats the steps before.
                self._kept["best"] = copy_of(self.model)
            self._run_step(step)
            self.model.load_state_dict(self._kept["start" if has_rival else "best"])
            if not has_rival:
                self._kept = {}
            self._at = _Position(self._at.step + 1, history=self._at.history)
            self._save({})
        if self.model.fusion and pr_block_is_best(self._at.history):
            self.model.drop_fusion()
        if self.model.config["whiten"]:
            self._whiten()
        self.model.requires_grad_().eval().zero_grad()
        return self._at.history

    def _run_step(self, step: Step) -> None:
        # Only the stages from the first that the step trains are run for each batch.
        start = next((number for number in (0, 1) if STAGES[number] in step.blocks), 2)
        inputs = self._inputs_at(start)
        feed = Feed(self.model, start, self._bfloat16)
        optimizer, average = self._optimizer_and_average(step)
        run = DistributedDataParallel(feed, find_unused_parameters=True) if ranks()[1] > 1 else feed
        order = functools.lru_cache(1)(functools.partial(self._order, step))
        total = step.epochs * self._batches

        at = self._at
        while at.batch < total and not self._has_stalled(step):
            epoch, number = divmod(at.batch, self._batches)
            optimizer.zero_grad()
            self._backpropagate(step, run, inputs[0], order(epoch)[number])
            set_learning_rate(optimizer, self.recipe, at.batch, total)
            optimizer.step()
            at.batch += 1
            average.update(at.batch)

            ends_epoch = at.batch % self._batches == 0
            must_save = time.monotonic() - self._saved > SAVE_EVERY
            if ends_epoch or must_save or at.batch % _READ_EVERY == 0:
                self._read_losses(step)
            ended = None
            if ends_epoch:
                with average.applied():
                    ended = self._end_epoch(step, feed, inputs)
            if must_save:
                self._save({"optimizer": checkpoints.optimizer_tensors(optimizer), "average": average.weights})
            self.progress(Status(step.name, at.batch, total, ended))

        # Forget the frozen features that this step may have outdated.
        if start == 0:
            self._inputs = {0: inputs}
        self._inputs.pop(2, None)

    def _optimizer_and_average(self, step: Step) -> tuple[torch.optim.Optimizer, Average]:
        """Freeze all but the step's blocks, and take up the state of a step that was stopped."""
        for name, block in self.model.named_children():
            block.requires_grad_(name in step.blocks)
        optimizer = optimizer_for(self.model, self.recipe)
        checkpoints.restore_optimizer(optimizer, self._kept.pop("optimizer", {}))
        average = Average(self.model, self.recipe.average)
        average.weights |= {name: tensor.to(self.device) for name, tensor in self._kept.pop("average", {}).items()}
        return optimizer, average

    def _backpropagate(self, step: Step, run: torch.nn.Module, inputs: np.ndarray, rows: np.ndarray) -> None:
        torch.manual_seed(np.random.SeedSequence([self.seed, self._at.step, self._at.batch]).generate_state(1)[0])
        for name, block in self.model.named_children():
            block.train(name in step.blocks)
        labels = self._on_device(self.samples.labels[rows])
        attributes = {name: self._on_device(values[rows]) for name, values in self.samples.attributes.items()}
        output = run(inputs[rows], self.recipe.augment, self.recipe.frames)
        loss = loss_of(step, self.recipe, output, labels, attributes, self._value_weights)
        loss.backward()  # type: ignore[no-untyped-call]
        self._unread_losses.append(loss.detach())

    def _inputs_at(self, start: int) -> list[np.ndarray]:
        """Return train's and val's inputs to a stage. The frozen stages before it run once."""
        if start not in self._inputs:
            feed = Feed(self.model, start - 1, self._bfloat16)
            folder = self.checkpoint and self.checkpoint.parent
            self._inputs[start] = [
                feed.advance(inputs, folder, functools.partial(self._report, "frozen features", len(inputs)))
                for inputs in self._inputs_at(start - 1)
            ]
        return self._inputs[start]

    def _report(self, task: str, total: int, done: int) -> None:
        self.progress(Status(task, done, total))

    def _order(self, step: Step, epoch: int) -> np.ndarray:
        seed = (self.seed, self._at.step, epoch)
        labels = self.samples.labels
        return (
            by_identity(labels, self._size, step.per_class, seed)
            if step.per_class
            else shuffled(len(labels), self._size, seed)
        )

    def _read_losses(self, step: Step) -> None:
        at = self._at
        losses = torch.stack(self._unread_losses).tolist()
        self._unread_losses.clear()
        for batch, loss in enumerate(losses, at.batch - len(losses) + 1):
            if batch == 1:
                at.first_loss = loss
            at.loss_sum += loss
            if not loss <= _EXPLOSION * max(1, at.first_loss):
                raise self._diverged(step, batch, f"the loss reached {loss:.3g}")

    def _diverged(self, step: Step, batch: int, sign: str) -> AdprError:
        return AdprError(
            f"Training diverged in batch {batch} of the step '{step.name}': {sign}. "
            f"Lower the learning rate from {self.recipe.learning_rate:g}."
        )

    def _end_epoch(self, step: Step, feed: Feed, inputs: list[np.ndarray]) -> Epoch:
        at = self._at
        val = self.validation
        error = val and on_first_rank(lambda: val.judge(step.kind, feed.outputs(inputs[1]), self._value_weights))
        weights = copy_of(self.model)
        if math.isnan(error or 0) or not all(tensor.isfinite().all() for tensor in weights.values()):
            raise self._diverged(step, at.batch, "its weights or outputs are no longer finite")
        to_beat = [epoch.val or 0 for epoch in at.history if epoch.kind in (step.kind, *step.follows)]
        if error is None or all(error <= earlier for earlier in to_beat):
            self._kept["best"] = weights
        at.history.append(Epoch(step.kind, step.name, at.batch // self._batches, at.loss_sum / self._batches, error))
        at.loss_sum = 0
        return at.history[-1]

    def _has_stalled(self, step: Step) -> bool:
        errors = [epoch.val for epoch in self._at.history if epoch.step == step.name and epoch.val is not None]
        if not (errors and self.recipe.patience):
            return False
        epochs_since_best = len(errors) - 1 - errors.index(min(errors))
        return epochs_since_best >= self.recipe.patience

    def _whiten(self) -> None:
        feed = Feed(self.model, 0, self._bfloat16)
        rows = of_many_classes(self.samples.labels, _MOST_FOR_WHITENING, _LEAST_EACH, self.seed)
        torch.manual_seed(self.seed)
        batches = feed.features(self.samples, rows, self.recipe.frames)  # So that it shrinks what a frame changes.
        embeddings, features, labels = map(torch.cat, zip(*batches, strict=True))
        if isinstance(self.model.whitening, Whitening):
            self.model.whitening.fit(embeddings, labels)
        if self.model.back_end:
            self.model.back_end.fit_whitening(embeddings, features, labels)
            self.model.back_end.fit_means(feed.features(self.samples, np.arange(len(self.samples.labels))))

    def _save(self, more: dict[str, Weights]) -> None:
        if self.checkpoint and ranks()[0] == 0:
            parts = {"model": self.model.state_dict(), **self._kept, **more}
            checkpoints.write_state(self.checkpoint, parts, dataclasses.asdict(self._at))
        self._saved = time.monotonic()

    def _on_device(self, labels: np.ndarray) -> torch.Tensor:
        return sent(torch.tensor(labels, dtype=torch.long), self.device)
