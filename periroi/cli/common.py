"""Options and output that the commands share."""

import dataclasses
import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from periroi.choices import MANIFESTS


class _Dataset(click.Path):
    """A data set's name or a path. The shell completes names first."""

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        from periroi.data.folder import all_manifests

        names = [path.parent.name for path in all_manifests(Path(ctx.params.get("manifests") or MANIFESTS))]
        fitting = [CompletionItem(name) for name in names if incomplete and name.startswith(incomplete)]
        return fitting or super().shell_complete(ctx, param, incomplete)


PATH = click.Path(readable=False)
DATASET = _Dataset(readable=False)
manifests_option = click.option(
    "--manifests",
    type=PATH,
    metavar="DIR",
    default=MANIFESTS,
    show_default=True,
    help="The folder that holds the data sets.",
)
workers_option = click.option("--workers", type=click.IntRange(1), metavar="N", help="Cores to use.  [default: all]")
photos_option = click.option(
    "--photos", type=PATH, metavar="DIR", help="Where the photos are now, if eyes must be cut again."
)
device_option = click.option("--device", default="cpu", show_default=True, help="A network's: cpu, cuda or cuda:N.")
repeat_option = click.option("--repeat", default=1, show_default=True, help="Which of the run's repeats to use.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the summary alone, as JSON.")


def dimensions(ctx: click.Context, parameter: click.Parameter, text: str | None) -> tuple[float, float] | None:
    """Parse WIDTHxHEIGHT."""
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d*\.?\d+)\s*[xX\u00d7]\s*(\d*\.?\d+)", text.strip())):
        raise click.BadParameter(f"{text!r} is not WIDTHxHEIGHT, such as 2.4x1.8 or 160x120.")
    return float(match[1]), float(match[2])


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[..., None] | None]:
    """Yield a callback that draws progress on stderr, or None where that is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import console, progress

    columns = (*progress.Progress.get_default_columns(), progress.TimeElapsedColumn())
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(title, total=None)

        def update(done: int, total: int, name: str = title) -> None:
            if name != bar.tasks[0].description or done < bar.tasks[0].completed:
                bar.reset(task, description=name, completed=done)
            bar.update(task, completed=done, total=total)

        yield update


def accuracies(figures: Mapping[str, float]) -> str:
    return "accuracy {accuracy:.1%}, balanced {balanced_accuracy:.1%}, majority rate {majority_rate:.1%}".format(
        **figures
    )


def report(summary: Any, as_json: bool, lines: Iterator[str]) -> None:
    """Print a command's summary."""
    text = json.dumps(dataclasses.asdict(summary), indent=2, default=str) if as_json else "\n".join(lines)
    click.echo(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text))
