"""periroi check"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import periroi
from periroi import choices
from periroi.cli.common import (
    DATASET,
    PATH,
    device_option,
    json_option,
    manifests_option,
    photos_option,
    progress_bar,
    report,
    workers_option,
)
from periroi.cli.review import listed
from periroi.wording import command, count, some

_ONE_A_LINE = ("suspect_photo", "suspect_person", "misfit")  # The kinds whose cases are sentences.


@click.command()
@click.argument("targets", type=DATASET, nargs=-1)
@click.option("--world", type=click.Choice(choices.WORLDS), help="The world of a protocol that has no protocol.json.")
@click.option("--run", type=PATH, metavar="RUN", help="Also look for wrong subjects with this run, such as builtin.")
@photos_option
@device_option
@workers_option
@manifests_option
@json_option
def check(targets: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Check data sets, protocol folders or manifest files for faults and leaks.

    With no TARGETS, it checks every data set. The exit status is 1 if it finds an error.
    """
    with progress_bar("Checking"):
        summary = periroi.check(*targets, **options)
    report(summary, as_json, _lines(summary, options["manifests"]))
    if not summary.ok:
        raise SystemExit(1)


def _lines(summary: periroi.CheckSummary, manifests: str) -> Iterator[str]:
    for finding in summary.findings:
        yield f"{finding.level.capitalize()} in {finding.where}: {finding.message}."
        if finding.kind in _ONE_A_LINE:
            yield from listed(finding.items)
        else:
            yield f"  {len(finding.items):,}: {some(finding.items, 5)}"
    errors = sum(finding.level == "error" for finding in summary.findings)
    verdict = f"{count(errors, 'error')} (--json lists every case)" if errors else "no errors"
    yield f"Checked {some([*map(str, summary.checked)])}: {verdict}."
    for file in summary.written:
        yield f"Wrote {file}"
        dataset = file.parent
        name = dataset.name if dataset.parent == Path(manifests) else dataset
        yield f"Next: {command('review', name, manifests=manifests)}"
