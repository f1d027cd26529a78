"""periroi train"""

import datetime
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

import periroi
from periroi import choices
from periroi.cli.baseline import run_lines
from periroi.cli.common import (
    DATASET,
    PATH,
    dimensions,
    json_option,
    manifests_option,
    photos_option,
    progress_bar,
    report,
    workers_option,
)
from periroi.wording import count

if TYPE_CHECKING:
    from adpr_model import Status


def _counts(ctx: click.Context, parameter: click.Parameter, text: str | None) -> list[int] | None:
    try:
        return None if text is None else [*map(int, text.split(","))]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a number, or one for each step as in 30,10,5,2.") from None


def training_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that `train` and `ablate` share."""
    for option in reversed(
        [
            click.option("--recipe", type=click.Choice(choices.RECIPES), help="The settings to start from."),
            click.option(
                "--config", type=PATH, metavar="FILE", help="A TOML file of settings, which these options override."
            ),
            click.option("--attributes", metavar="A,B", help="Label columns, or none.  [default: gender,ethnicity]"),
            click.option("--backbone", metavar="NAME", help="Any timm model.  [default: the recipe's]"),
            click.option("--weights", type=PATH, metavar="FILE", help="The backbone's, as safetensors; or random."),
            click.option("--size", metavar="WxH", callback=dimensions, help="The network's input, in pixels."),
            click.option("--epochs", metavar="N", callback=_counts, help="The most for each step."),
            click.option("--batch-size", type=int, metavar="N", help="Eyes in a batch, over all processes."),
            click.option("--learning-rate", type=float, metavar="RATE", help="Its peak."),
            click.option("--extent", metavar="WxH", callback=dimensions, help="Cut the eyes again with this region."),
            photos_option,
            click.option("--seed", type=int, help="The same seed gives the same run on a CPU.  [default: 0]"),
            click.option("--device", default="auto", show_default=True, help="auto, cpu, mps, cuda or cuda:N."),
            workers_option,
            click.option("--force", is_flag=True, help="Replace a run that was made with other settings."),
            manifests_option,
            json_option,
        ]
    ):
        command = option(command)
    return command


class _TrainingLog:
    """Moves a bar, where there is one, and writes a line for each epoch to stderr."""

    def __init__(self, bar: Callable[..., None] | None) -> None:
        self._bar = bar
        self._task = ""
        self._began = 0.0
        self._done_at_start = 0

    def __call__(self, status: Status) -> None:
        if status.task != self._task or status.done <= self._done_at_start:
            self._task = status.task
            self._began = time.monotonic()
            self._done_at_start = status.done
        if self._bar:
            self._bar(status.done, status.total, status.task)
        if epoch := status.ended:
            pace = (time.monotonic() - self._began) / max(1, status.done - self._done_at_start)
            left = datetime.timedelta(seconds=round(pace * (status.total - status.done)))
            val = "" if epoch.val is None else f", val {epoch.val:.4f}"
            print(
                f"{status.task}, epoch {epoch.number}: loss {epoch.loss:.4f}{val}, up to {left} left", file=sys.stderr
            )


@contextmanager
def training_progress() -> Iterator[Callable[[Status], None] | None]:
    with progress_bar("Preparing") as bar:
        yield _TrainingLog(bar) if is_first_process() else None


def is_first_process() -> bool:
    """Under torchrun only one process speaks."""
    return os.environ.get("RANK", "0") == "0"


@click.command()
@click.argument("protocols", metavar="PROTOCOL...", type=DATASET, nargs=-1, required=True)
@click.option("--out", type=PATH, metavar="DIR", default="runs/adpr", show_default=True, help="The run's folder.")
@click.option("--from", "from_run", type=PATH, metavar="RUN", help="Start from this run, such as builtin.")
@training_options
def train(protocols: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Train ADPR on the train split of each PROTOCOL. The same command carries on after a stop.

    The first protocol's val picks the best epoch and sets the thresholds.
    """
    with training_progress() as progress:
        summary = periroi.train(*protocols, progress=progress, **options)
    if is_first_process():
        report(summary, as_json, _lines(summary))


def _lines(summary: periroi.RunSummary) -> Iterator[str]:
    yield f"Attributes with labels in train: {', '.join(summary.attributes) or 'none'}."
    if summary.left_out:
        yield f"Left out {count(summary.left_out, 'person')} with only one photo, who would make the network worse."
    yield from run_lines(summary)
