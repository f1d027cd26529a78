"""periroi review"""

from collections.abc import Iterator, Sequence
from typing import Any

import click

import periroi
from periroi.cli.common import DATASET, json_option, manifests_option, report
from periroi.wording import command, count

_MOST_LISTED = 10


@click.command()
@click.argument("name", type=DATASET)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The port on 127.0.0.1.  [default: a free one]")
@click.option("--browser/--no-browser", default=True, show_default=True, help="Open the page in your browser.")
@manifests_option
@json_option
def review(name: str, as_json: bool, **options: Any) -> None:
    """Mend the crops and labels of the data set NAME, on a page that only you can open.

    Each change is saved at once to its corrections.csv. Finish on the page, or Ctrl-C, puts them into the manifest.
    """

    def announce(address: str) -> None:
        click.echo(f"Review it at {address}\nPress Finish there, or Ctrl-C here, when you are done.", err=True)

    summary = periroi.review(name, ready=announce, **options)
    report(summary, as_json, _lines(summary, options["manifests"]))


def _lines(summary: periroi.ReviewSummary, manifests: str) -> Iterator[str]:
    if summary.changes:
        rows = count(summary.corrections, "row")
        yield f"Saved {count(summary.changes, 'change')} to {summary.file}, which has {rows}."
    else:
        yield "Made no change."
    yield from misfit_lines(summary.misfits)
    yield f"{summary.manifest} is up to date."
    yield f"Next: {command('protocol', summary.name, manifests=manifests)}"


def misfit_lines(misfits: Sequence[str]) -> Iterator[str]:
    if misfits:
        yield "These corrections do not fit:"
        yield from listed(misfits)


def listed(cases: Sequence[str]) -> Iterator[str]:
    """Give the first few cases a line each."""
    yield from (f"  {case}" for case in cases[:_MOST_LISTED])
    if len(cases) > _MOST_LISTED:
        yield f"  and {len(cases) - _MOST_LISTED:,} more (--json lists all)"
