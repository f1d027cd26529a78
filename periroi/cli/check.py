"""periroi check"""

from collections.abc import Iterator

import click

import periroi
from periroi import choices
from periroi.cli.common import DATASET, json_option, manifests_option, progress_bar, report
from periroi.wording import count, some


@click.command()
@click.argument("targets", type=DATASET, nargs=-1)
@click.option("--world", type=click.Choice(choices.WORLDS), help="The world of a protocol that has no protocol.json.")
@manifests_option
@json_option
def check(targets: tuple[str, ...], world: str | None, manifests: str, as_json: bool) -> None:
    """Check data sets, protocol folders or manifest files for faults and leaks.

    With no TARGETS, it checks every data set. The exit status is 1 if it finds an error.
    """
    with progress_bar("Checking"):
        summary = periroi.check(*targets, manifests=manifests, world=world)
    report(summary, as_json, _lines(summary))
    if not summary.ok:
        raise SystemExit(1)


def _lines(summary: "periroi.CheckSummary") -> Iterator[str]:
    for finding in summary.findings:
        yield f"{finding.level.capitalize()} in {finding.where}: {finding.message}."
        yield f"  {len(finding.items):,}: {some(finding.items, 5)}"
    errors = sum(finding.level == "error" for finding in summary.findings)
    verdict = f"{count(errors, 'error')} (--json lists every case)" if errors else "no errors"
    yield f"Checked {some([*map(str, summary.checked)])}: {verdict}."
