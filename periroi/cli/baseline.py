"""periroi baseline"""

from collections.abc import Iterator
from typing import Any

import click

import periroi
from periroi.choices import FMR, FROZEN_SIZE
from periroi.cli.common import (
    DATASET,
    PATH,
    device_option,
    dimensions,
    json_option,
    manifests_option,
    photos_option,
    progress_bar,
    report,
    workers_option,
)
from periroi.wording import command, count


@click.command(context_settings={"show_default": True})
@click.argument("protocol", type=DATASET)
@click.option("--out", type=PATH, metavar="DIR", help="The run's folder.  [default: runs/baseline, or runs/MODEL]")
@click.option("--features", metavar="MODEL", help="Use this frozen timm backbone, such as resnet18.tv_in1k.")
@click.option("--weights", type=PATH, metavar="FILE", help="Its weights, as safetensors.  [default: the model hub's]")
@click.option("--size", metavar="WxH", callback=dimensions, help="Its input.  [default: {}x{}]".format(*FROZEN_SIZE))
@click.option("--extent", metavar="WxH", callback=dimensions, help="Cut the eyes again with this region.")
@photos_option
@click.option("--seed", default=0, help="The same seed gives the same run.")
@device_option
@workers_option
@click.option("--force", is_flag=True, help="Replace a run that was made with other settings.")
@manifests_option
@json_option
def baseline(protocol: str, as_json: bool, **options: Any) -> None:
    """Fit HOG, LBP, SIFT and their fusions, or a frozen backbone, on the train split of PROTOCOL."""
    with progress_bar("Fitting"):
        summary = periroi.baseline(protocol, **options)
    report(summary, as_json, run_lines(summary))


def run_lines(summary: periroi.RunSummary) -> Iterator[str]:
    repeats = f", in the first of {summary.repeats} repeats" if summary.repeats > 1 else ""
    yield f"Train has {count(summary.eyes, 'eye')} of {count(summary.people, 'person')}{repeats}."
    yield from summary.notes
    eers = ", ".join(f"{name} {eer:.1%}" for name, eer in summary.val_eer.items())
    yield f"EER on val, one eye: {eers}" if eers else "There is no val split, so the run has no thresholds."
    if not summary.calibrated:
        remedy = command("calibrate", summary.run, "NAME")
        yield f"It has no calibration for {FMR:.0%}, so compare gives scores without verdicts. Make one with: {remedy}"
    yield f"{summary.run} is up to date." if summary.up_to_date else f"Wrote {summary.run} in {summary.seconds:.1f} s"
    if not summary.up_to_date and any(summary.run.glob("*/metrics.json")):
        yield "The reports in its folder describe an earlier fit until you evaluate again."
    yield f"Next: {command('evaluate', summary.run)}"
