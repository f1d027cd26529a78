"""periroi inspect"""

from collections.abc import Iterator

import click

import periroi
from periroi.cli.common import DATASET, json_option, manifests_option, progress_bar, report
from periroi.cli.review import misfit_lines
from periroi.wording import command, count


@click.command()
@click.argument("name", type=DATASET)
@manifests_option
@json_option
def inspect(name: str, manifests: str, as_json: bool) -> None:
    """Write one offline page that shows the data set NAME: its labels, quality, rejections and crops."""
    with progress_bar("Drawing"):
        summary = periroi.inspect(name, manifests=manifests)
    report(summary, as_json, _lines(summary, manifests))


def _lines(summary: periroi.InspectSummary, manifests: str) -> Iterator[str]:
    yield f"{count(summary.eyes, 'eye')}, {count(summary.people, 'person')}, {count(summary.rejections, 'rejection')}."
    yield from misfit_lines(summary.misfits)
    yield f"Wrote {summary.page}"
    if summary.can_be_reviewed:
        yield f"To mend what it shows: {command('review', summary.name, manifests=manifests)}"
    yield f"Next: {command('protocol', summary.name, manifests=manifests)}"
