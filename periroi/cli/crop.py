"""periroi crop"""

from collections.abc import Iterator
from typing import Any

import click

import periroi
from periroi import choices
from periroi.cli.common import (
    PATH,
    dimensions,
    json_option,
    manifests_option,
    progress_bar,
    report,
    workers_option,
)
from periroi.wording import command, count, some


@click.command(context_settings={"show_default": True})
@click.argument("source", type=PATH)
@click.option("--name", help="The data set's name.  [default: the source's name]")
@click.option("--labels", type=PATH, metavar="FILE", help="A table to join by subject or by file name.")
@click.option("--landmarks", type=PATH, metavar="FILE", help="A table of eye corners to use instead of detection.")
@click.option("--layout", type=click.Choice(choices.LAYOUTS), help="How the photos lie.  [default: recognised]")
@click.option("--input", type=click.Choice(choices.INPUTS), help="What the images show.  [default: the layout's]")
@click.option("--population", help="Whose subject ids these are.  [default: the layout's or folder's name]")
@click.option("--reference", type=click.Choice(choices.REFERENCES), default="corners", help="What places the region.")
@click.option("--extent", metavar="WxH", callback=dimensions, help="The region, in eye widths.  [default: 2.4x1.8]")
@click.option("--size", metavar="WxH", callback=dimensions, help="The crop, in pixels.  [default: 160x120]")
@click.option("--level/--no-level", default=True, help="Make the line between the eyes horizontal.")
@click.option("--faces", type=click.Choice(choices.FACES), default="subject", help="Whose eyes to crop.")
@click.option("--min-face", default=choices.MIN_FACE, help="The smallest face to look for, in pixels.")
@click.option("--min-confidence", default=choices.MIN_CONFIDENCE, help="Reject detected eyes below this.")
@click.option("--device", default="cpu", help="cpu, cuda or cuda:N.")
@workers_option
@click.option("--scheduler", metavar="ADDRESS", help="Crop on a Dask cluster that shares this file system.")
@click.option("--force", is_flag=True, help="Replace a data set that was made with other settings.")
@manifests_option
@json_option
def crop(source: str, as_json: bool, **options: Any) -> None:
    """Crop the eyes in SOURCE, a folder or one photo, and write their manifest."""
    with progress_bar("Cropping") as progress:
        summary = periroi.crop(source, progress=progress, **options)
    report(summary, as_json, _lines(summary, options["manifests"]))


def _lines(summary: "periroi.CropSummary", manifests: str) -> Iterator[str]:
    examples = ", ".join(summary.first_subjects)
    if summary.subjects > len(summary.first_subjects):
        examples += "..."
    subjects = f"{count(summary.subjects, 'subject')} ({examples})" if summary.subjects else "unknown subjects"
    yield (
        f"Cropped {count(summary.eyes, 'eye')} of {subjects} from {summary.cropped:,} of "
        f"{count(summary.photos, 'photo')} ({summary.layout} layout) in {summary.seconds:.1f} s."
    )
    if summary.processed < summary.photos:
        yield f"Already up to date: {count(summary.photos - summary.processed, 'photo')}."
    if summary.rejected:
        reasons = ", ".join(f"{number:,} {reason}" for reason, number in summary.rejected.items())
        yield f"Rejected: {reasons}. See {summary.folder / 'rejected.csv'}"
    for title, names in (
        ("Label rows that fit no photo", summary.unused_labels),
        ("No row in the labels", summary.unlabelled),
        ("Landmark rows that fit no photo", summary.unused_landmarks),
    ):
        if names:
            yield f"{title}: {some(names)}"
    yield f"Wrote {summary.manifest}"
    yield f"Next: {command('inspect', summary.name, manifests=manifests)}"
