"""periroi evaluate"""

from collections.abc import Iterator
from typing import Any

import click

import periroi
from periroi import choices
from periroi.cli.common import (
    DATASET,
    PATH,
    accuracies,
    device_option,
    json_option,
    manifests_option,
    photos_option,
    progress_bar,
    report,
    workers_option,
)
from periroi.wording import some


@click.command()
@click.argument("runs", type=PATH, nargs=-1, required=True)
@click.option("--on", type=DATASET, metavar="PROTOCOL", help="The protocol to test on.  [default: the runs' own]")
@click.option("--out", type=PATH, metavar="DIR", help="The report's folder.  [default: in the first run's]")
@click.option(
    "--by", multiple=True, metavar="COLUMN", help="Group by this. Repeatable.  [default: labels and covariates]"
)
@click.option(
    "--scores",
    type=click.Choice(choices.SCORE_EXPORTS),
    help="Which scores to export.  [default: main, or none past 3,000 test crops]",
)
@photos_option
@device_option
@workers_option
@click.option("--force", is_flag=True, help="Replace a report of other runs or another protocol.")
@manifests_option
@json_option
def evaluate(runs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Test RUNS on the same pairs, and write metrics, a report, figures and exports."""
    with progress_bar("Scoring"):
        summary = periroi.evaluate(*runs, **options)
    report(summary, as_json, _lines(summary))


def _lines(summary: "periroi.EvaluationSummary") -> Iterator[str]:
    yield f"{summary.protocol}: {summary.genuine:,} genuine and {summary.impostor:,} impostor pairs of one eye."
    if summary.repeats > 1:
        yield f"Means over {summary.repeats} repeats; the main EER's deviation is {summary.deviation['eer']:.2%}."
    for run, views in summary.results.items():
        yield f"{run} (cut again with its own region)" if run in summary.cut_again else run
        for score, figures in views["one_eye"].items():
            rank = f"  rank 1 {figures['rank1']:6.1%}" if "rank1" in figures else ""
            both = f"  both eyes: EER {views['both_eyes'][score]['eer']:6.2%}" if "both_eyes" in views else ""
            yield f"  {score:<7} EER {figures['eer']:6.2%}  AUC {figures['auc']:.4f}{rank}{both}"
        for name, figures in summary.attributes[run].items():
            yield f"  {name}: {accuracies(figures)}"
        if run in summary.transfers:
            yield from _transfer(summary.transfers[run])
    if total := summary.failed_to_acquire.get("dataset_photos"):
        lost = summary.failed_to_acquire["dataset_photos_without_a_crop"]
        yield f"Failed to acquire: {lost:,} of the data set's {total:,} photos."
    if summary.scores_exported == "none":
        yield "No scores were exported; --scores main writes them."
    yield f"Wrote {summary.folder}"
    yield f"Next: open {summary.page}"


def _transfer(transfer: "periroi.Transfer") -> Iterator[str]:
    rates = f"An FMR of {transfer.val_fmr:.1%} became {transfer.test_fmr:.1%} on test"
    yield f"  {rates}, at a threshold set on {transfer.set_on}."
    if "test" in transfer.failed:
        yield "  That threshold did not transfer. To decide on such photos, run: periroi calibrate RUN NAME"
    elif transfer.failed:
        groups = [f"{group} ({rate:.1%})" for group, rate in transfer.failed.items()]
        yield f"  That threshold did not transfer to {some(groups, 3)}."
