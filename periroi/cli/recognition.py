"""periroi embed, calibrate, compare, identify and export"""

from collections import Counter
from collections.abc import Iterator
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
    repeat_option,
    report,
    workers_option,
)
from periroi.wording import command, count

_input_option = click.option("--input", type=click.Choice(choices.IMAGES), help="What is shown.  [default: recognised]")
_force_option = click.option("--force", is_flag=True, help="Replace a file that holds something else.")


@click.command()
@click.argument("run", type=PATH)
@click.argument("name", type=DATASET)
@click.option("--out", type=PATH, metavar="FILE", help="The file to write.  [default: NAME.npz]")
@repeat_option
@photos_option
@device_option
@workers_option
@_force_option
@manifests_option
@json_option
def embed(run: str, name: str, as_json: bool, **options: Any) -> None:
    """Write RUN's embedding of each eye of NAME, a data set or a manifest."""
    with progress_bar("Embedding"):
        summary = periroi.embed(run, name, **options)
    lines = (
        f"Embedded {count(summary.eyes, 'eye')} in {summary.dimensions:,} dimensions, in {summary.seconds:.1f} s.",
        f"Wrote {summary.file}, with the arrays embedding, path and the labels. Read it with numpy.load.",
    )
    report(summary, as_json, iter(lines))


@click.command()
@click.argument("run", type=PATH)
@click.argument("name", type=DATASET)
@repeat_option
@photos_option
@device_option
@workers_option
@click.option("--force", is_flag=True, help="Replace a calibration of this name that is from another manifest.")
@manifests_option
@json_option
def calibrate(run: str, name: str, as_json: bool, **options: Any) -> None:
    """Set RUN's thresholds for photos like those of NAME, a data set or a manifest of people it was not trained on."""
    with progress_bar("Calibrating"):
        summary = periroi.calibrate(run, name, **options)
    report(summary, as_json, _calibration(summary, options["repeat"]))


def _calibration(summary: periroi.CalibrationSummary, repeat: int) -> Iterator[str]:
    people = f"{count(summary.eyes, 'eye')} of {count(summary.people, 'person')}"
    yield f"Thresholds from {people}, for false match rates down to {100 * summary.least_fmr:.2g}%."
    if summary.groups:
        groups = ", ".join(f"{group} ({people:,})" for group, people in summary.groups.items())
        yield f"They are as strict as each of these groups needs: {groups}."
    if summary.fnmr:
        missed = " and ".join(f"{rate:.1%} with {view.replace('_', ' ')}" for view, rate in summary.fnmr.items())
        yield f"At {choices.FMR:.0%}, the share of their genuine pairs that is missed is {missed}."
    yield f"{summary.file} is up to date." if summary.up_to_date else f"Wrote {summary.file} in {summary.seconds:.1f} s"
    options = ("--repeat", repeat) if repeat > 1 else ()
    yield f"Next: {command('compare', summary.run, 'A.jpg', 'B.jpg', *options)}"


@click.command()
@click.argument("run", type=PATH)
@click.argument("a", type=PATH)
@click.argument("b", type=PATH)
@click.option("--fmr", type=float, metavar="RATE", help=f"The false match rate to decide at.  [default: {choices.FMR}]")
@_input_option
@repeat_option
@photos_option
@json_option
def compare(run: str, a: str, b: str, as_json: bool, **options: Any) -> None:
    """Score the photos or crops A and B with RUN, and decide whether they show one person."""
    summary = periroi.compare(run, a, b, **options)
    report(summary, as_json, _comparison(summary))


def _comparison(summary: periroi.Comparison) -> Iterator[str]:
    eyes = "both eyes" if len(summary.sides) > 1 else f"the {summary.sides[0]} eye"
    yield f"Score {summary.score:.4f}, from {eyes}."
    if summary.fmr is None:
        yield f"No verdict. {summary.reason}"
        return
    verdict = "The same person" if summary.same else "Not the same person"
    yield f"{verdict}, at this pair's threshold of {summary.threshold:.4f}."
    yield f"That is for an FMR of {100 * summary.fmr:.2g}% or less. Calibration: {', '.join(summary.calibrations)}."


@click.command()
@click.argument("run", type=PATH)
@click.argument("probe", type=PATH)
@click.option(
    "--gallery", type=DATASET, metavar="NAME", required=True, help="A data set or a manifest of the known people."
)
@click.option("--out", type=PATH, metavar="FILE", help="Also write the candidates to this CSV file.")
@click.option("--top", default=5, show_default=True, help="How many people to list.")
@click.option(
    "--fmr", type=float, metavar="RATE", help=f"The chance that a stranger matches anybody.  [default: {choices.FMR}]"
)
@_input_option
@repeat_option
@photos_option
@device_option
@workers_option
@_force_option
@manifests_option
@json_option
def identify(run: str, probe: str, as_json: bool, **options: Any) -> None:
    """Find who in a gallery the photo or crop PROBE shows, or answer "nobody". PROBE may be a folder of them."""
    with progress_bar("Searching") as progress:
        summary = periroi.identify(run, probe, progress=progress, **options)
    lines = _identification(summary) if isinstance(summary, periroi.Identification) else _identifications(summary)
    report(summary, as_json, lines)


def _identifications(summary: periroi.Identifications) -> Iterator[str]:
    """The table holds every probe, so beside it a few lines are enough."""
    shown = [*summary.probes.items()][: 10 if summary.file else None]
    for name, found in shown:
        best = found.candidates[0]
        answer = found.subject or f"{found.outcome}; nearest {best.subject}"
        yield f"{name}: {answer} ({best.score:.4f})"
    outcomes = Counter(found.outcome for found in summary.probes.values())
    tally = ", ".join(f"{number:,} {outcome}" for outcome, number in outcomes.most_common())
    yield f"Searched for {count(len(summary.probes), 'image')}: {tally}."
    if risks := [found.fmr for found in summary.probes.values() if found.fmr is not None]:
        yield f"In each search, a stranger matches somebody with a chance of {100 * max(risks):.3g}% or less."
    if reason := next((found.reason for found in summary.probes.values() if found.reason), None):
        yield f"No verdict, for example: {reason}"
    if summary.failed:
        yield f"Failed on {count(len(summary.failed), 'image')}, such as:"
        yield from (f"  {why}" for why in [*summary.failed.values()][:3])
    if summary.other_files:
        yield f"Other files, passed over: {summary.other_files:,}"
    yield f"Wrote {summary.file}" if summary.file else "--out FILE writes all candidates as a table."


def _identification(summary: periroi.Identification) -> Iterator[str]:
    yield f"Searched {count(summary.photos, 'photo')} of {count(summary.people, 'person')}."
    for rank, found in enumerate(summary.candidates, 1):
        yield f"{rank:>3}. {found.score:7.4f} {'match' if found.match else '     '}  {found.subject} ({found.photo})"
    if summary.fmr is None:
        yield f"No verdict. {summary.reason}"
        return
    risk = f"A stranger matches somebody here with a chance of {100 * summary.fmr:.3g}% or less."
    yield f"Identified: {summary.subject or 'nobody'}. {risk} Calibration: {', '.join(summary.calibrations)}."


@click.command()
@click.argument("run", type=PATH)
@click.option("--out", type=PATH, metavar="FILE", help="The file to write.  [default: RUN.onnx]")
@repeat_option
@_force_option
@json_option
def export(run: str, as_json: bool, **options: Any) -> None:
    """Write the network of RUN as ONNX."""
    summary = periroi.export(run, **options)
    lines = (
        f"Wrote {summary.file}",
        f"Inputs: crops, uint8 RGB of (batch, {summary.size[1]}, {summary.size[0]}, 3); left, bool of (batch,).",
        f"Outputs: {', '.join(summary.outputs)}.",
    )
    report(summary, as_json, iter(lines))
