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
    dimensions,
    json_option,
    manifests_option,
    photos_option,
    progress_bar,
    report,
    workers_option,
)
from periroi.wording import some


@click.command()
@click.argument("methods", type=PATH, nargs=-1, required=True)
@click.option(
    "--on", type=DATASET, multiple=True, metavar="PROTOCOL", help="Test on this. Repeatable.  [default: the runs' own]"
)
@click.option(
    "--out", type=PATH, metavar="DIR", help="The report's folder.  [default: in the first run's, or reports/]"
)
@click.option("--fuse", is_flag=True, help="Add the methods' logistic fusion, fitted on val.")
@click.option(
    "--by", multiple=True, metavar="COLUMN", help="Group by this. Repeatable.  [default: labels and covariates]"
)
@click.option("--fmr", type=float, metavar="RATE", help=f"Judge groups at this overall FMR.  [default: {choices.FMR}]")
@click.option(
    "--quality", multiple=True, metavar="COLUMN[:low]", help="Plot error against discard by this. Repeatable."
)
@click.option(
    "--show",
    multiple=True,
    metavar="[METHOD:]SCORE",
    help="Scores to show, or main or all. Repeatable.  [default: main]",
)
@click.option(
    "--figures", multiple=True, metavar="KEY,...", help="The columns of table.tex, such as eer,rank1,eer:both."
)
@click.option(
    "--trained-on",
    multiple=True,
    metavar="[METHOD=]WHO",
    help="Whom your own method was trained on, for the leak check: a manifest, a list of ids or NAME:train.",
)
@click.option(
    "--pixels",
    multiple=True,
    metavar="[METHOD=]SCALE",
    help=f"What a network's float input takes: {', '.join(choices.PIXEL_SCALES)}.  [default: 0..1]",
)
@click.option("--size", metavar="WxH", callback=dimensions, help="The crops' size for an ONNX file that takes any.")
@click.option(
    "--scores",
    type=click.Choice(choices.SCORE_EXPORTS),
    help="Which scores to export.  [default: main, or none past 3,000 test crops]",
)
@photos_option
@device_option
@workers_option
@click.option("--force", is_flag=True, help="Replace a report of other methods or other protocols.")
@manifests_option
@json_option
def evaluate(methods: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Test METHODS on the same pairs, and write metrics, a report, figures, tables and exports.

    A method is a run's folder, an .npz of embeddings, an .onnx network, or a table of scores. NAME=PATH names it.
    """
    with progress_bar("Scoring"):
        summary = periroi.evaluate(*methods, **options)
    report(summary, as_json, _lines(summary))


def _lines(summary: periroi.EvaluationSummary) -> Iterator[str]:
    for test in summary.tests.values():
        yield from _test(test)
        yield ""
    if summary.unchecked:
        yield f"No leak check was possible for {some(summary.unchecked)}. --trained-on names the training people."
    if summary.scores_exported == "none":
        yield "No scores were exported; --scores main writes them."
    yield f"Wrote {summary.folder}"
    yield f"Next: open {summary.page}"


def _test(test: periroi.ProtocolResult) -> Iterator[str]:
    yield f"{test.protocol}: {test.genuine:,} genuine and {test.impostor:,} impostor pairs of one eye."
    if test.repeats > 1:
        yield f"Means over {test.repeats} repeats; the main EER's deviation is {test.deviation['eer']:.2%}."
    for method in test.results:
        yield from _method(test, method)
    if test.differences:
        yield "Differences in EER, in points, with paired 95% intervals:"
    for difference in test.differences:
        interval = "too few people for an interval"
        if difference.interval:
            low, high = difference.interval
            interval = f"({100 * low:+.2f} to {100 * high:+.2f}), {'' if difference.significant else 'not '}significant"
        yield f"  {difference.first} - {difference.second}: {100 * difference.difference:+.2f} {interval}"
    if total := test.failed_to_acquire.get("dataset_photos"):
        lost = test.failed_to_acquire["dataset_photos_without_a_crop"]
        yield f"Failed to acquire: {lost:,} of the data set's {total:,} photos."
    if test.differences:
        yield test.verdict


def _method(test: periroi.ProtocolResult, method: str) -> Iterator[str]:
    yield method
    views = test.results[method]
    for score in test.shown[method]:
        figures = views["one_eye"][score]
        interval = test.intervals[method]["one_eye"][score].get("eer")
        spread = f" ({100 * interval[0]:.1f} to {100 * interval[1]:.1f})" if interval else ""
        rank = f"  rank 1 {figures['rank1']:6.1%}" if "rank1" in figures else ""
        both = f"  both eyes: EER {views['both_eyes'][score]['eer']:6.2%}" if "both_eyes" in views else ""
        yield f"  {score:<8} EER {figures['eer']:6.2%}{spread:<15}  AUC {figures['auc']:.4f}{rank}{both}"
    for name, figures in test.attributes[method].items():
        yield f"  {name}: {accuracies(figures)}"
    if method in test.matrix:
        yield from _matrix(test.matrix[method])
    if method in test.transfers:
        yield from _transfer(test.transfers[method], test.kinds[method] == "run", test.repeats)
    yield from (f"  {note}" for note in test.notes[method])


def _matrix(eers: dict[str, dict[str, float]]) -> Iterator[str]:
    width = max(7, *map(len, eers)) + 1
    yield "  " + "".join(f"{value:>{width}}" for value in ("EER", *eers))
    for one, row in eers.items():
        cells = (f"{row[other]:.1%}" if other in row else "-" for other in eers)
        yield "  " + "".join(f"{cell:>{width}}" for cell in (one, *cells))


def _transfer(transfer: periroi.Transfer, is_run: bool, repeats: int) -> Iterator[str]:
    rates = f"An FMR of {transfer.val_fmr:.1%} became {transfer.test_fmr:.1%} on test"
    yield f"  {rates}, at a threshold set on {transfer.set_on}{', in the first repeat' if repeats > 1 else ''}."
    if "test" in transfer.failed:
        remedy = " To decide on such photos, run: periroi calibrate RUN NAME" if is_run else ""
        yield f"  That threshold did not transfer.{remedy}"
    elif transfer.failed:
        groups = [f"{group} ({rate:.1%})" for group, rate in transfer.failed.items()]
        yield f"  That threshold did not transfer to {some(groups, 3)}."
