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
from periroi.cli.review import misfit_lines
from periroi.wording import command, count, quote, some

_MUCH = 0.2  # From this share of rejections or padding on, the summary says what to try.
_INPUTS = {"faces": "faces", "eyes": "single eyes", "crops": "ready-made crops", "auto": "images of several kinds"}
_ADVICE = {
    "no_face": "For close-ups of one eye, pass --input eyes. For very small faces, lower --min-face.",
    "low_confidence": "These eyes seem hidden, turned or no eyes. Add clear ones in periroi review.",
    "corners_out_of_frame": "Frames that cut off the corners need --landmarks, or --input crops to be kept whole.",
    "no_subject": "Their faces are small and at the edge. --faces all crops them, without labels.",
    "eye_too_small": "These eyes have too few pixels to recognise. Use the original photos, if you have them.",
    "dropped": "corrections.csv drops them.",
    "no_landmarks": "Add their rows to the landmarks file.",
}


@click.command(context_settings={"show_default": True})
@click.argument("source", type=PATH)
@click.option("--name", help="The data set's name.  [default: the source's name]")
@click.option("--labels", type=PATH, metavar="FILE", help="A table to join by subject or by file name.")
@click.option("--landmarks", type=PATH, metavar="FILE", help="A table of eye corners to use instead of detection.")
@click.option("--layout", type=click.Choice(choices.LAYOUTS), help="How the photos lie.  [default: recognised]")
@click.option("--pattern", help="Read labels from the paths, as '{session}/p{subject}_*' does.")
@click.option("--input", type=click.Choice(choices.INPUTS), default="auto", help="What the images show.")
@click.option("--population", help="Whose subject ids these are.  [default: the layout's or folder's name]")
@click.option("--reference", type=click.Choice(choices.REFERENCES), default="corners", help="What places the region.")
@click.option(
    "--extent", metavar="WxH", callback=dimensions, help="The region, in eye widths.  [default: up to 2.4x1.8]"
)
@click.option("--size", metavar="WxH", callback=dimensions, help="The crop, in pixels.  [default: 160x120]")
@click.option("--level/--no-level", default=True, help="Make the line between the eyes horizontal.")
@click.option("--faces", type=click.Choice(choices.FACES), default="subject", help="Whose eyes to crop.")
@click.option("--min-face", default=choices.MIN_FACE, help="The smallest face to look for, in pixels.")
@click.option("--min-confidence", default=choices.MIN_CONFIDENCE, help="Reject detected eyes below this.")
@click.option("--device", default="cpu", help="cpu, cuda or cuda:N.")
@workers_option
@click.option("--scheduler", metavar="ADDRESS", help="Crop on a Dask cluster that shares this file system.")
@click.option("--force", is_flag=True, help="Replace a data set of other settings, or remove many rows.")
@manifests_option
@json_option
def crop(source: str, as_json: bool, **options: Any) -> None:
    """Crop the eyes in SOURCE, a folder or one photo, and write their manifest.

    The exit status is 1 if no eye was cropped.
    """
    with progress_bar("Cropping") as progress:
        summary = periroi.crop(source, progress=progress, **options)
    report(summary, as_json, _lines(summary, options["manifests"]))
    if not summary.eyes:
        raise SystemExit(1)


def _lines(summary: periroi.CropSummary, manifests: str) -> Iterator[str]:
    examples = ", ".join(summary.first_subjects)
    if summary.subjects > len(summary.first_subjects):
        examples += "..."
    subjects = f"{count(summary.subjects, 'subject')} ({examples})" if summary.subjects else "unknown subjects"
    yield (
        f"Cropped {count(summary.eyes, 'eye')} of {subjects} from {summary.cropped:,} of "
        f"{count(summary.photos, 'photo')} ({summary.layout} layout) in {summary.seconds:.1f} s."
    )
    region = "cut at an extent of {:g}x{:g}".format(*summary.extent) if summary.extent else "kept as they are"
    yield f"Taken for {_INPUTS[summary.input]}, and {region}."
    if summary.joined_on:
        yield f"Joined the labels on their column {summary.joined_on}, and found: {some(summary.labels, 12) or 'none'}"
    if summary.code_page:
        yield f"Read them as {summary.code_page}. If accents look wrong, save the file as CSV UTF-8."
    yield from _changes(summary)
    yield from _doubts(summary)
    yield from _left_out(summary)
    yield f"Wrote {summary.manifest}"
    if summary.suggested_pattern:
        yield f"The names seem to hold the subjects. If so, add: --pattern {quote(summary.suggested_pattern)}"
    yield f"Next: {command('inspect', summary.name, manifests=manifests)}"


def _changes(summary: periroi.CropSummary) -> Iterator[str]:
    if unchanged := summary.photos - summary.processed - summary.out_of_reach:
        yield f"Already up to date: {count(unchanged, 'photo')}."
    if summary.out_of_reach:
        yield f"Could not be read now, and kept their rows: {count(summary.out_of_reach, 'photo')}."
    if summary.removed:
        yield f"Removed the rows of {count(summary.removed, 'photo')}, now gone or rejected."
    if summary.corrections:
        yield f"Read {count(summary.corrections, 'correction')}, and cut {count(summary.recut, 'eye')} again for them."
    yield from misfit_lines(summary.misfits)


def _doubts(summary: periroi.CropSummary) -> Iterator[str]:
    if summary.rejected:
        reasons = ", ".join(f"{number:,} {reason}" for reason, number in summary.rejected.items())
        yield f"Rejected: {reasons}. See {summary.folder / 'rejected.csv'}"
        if summary.cropped <= (1 - _MUCH) * summary.photos:
            advice = _ADVICE.get(next(iter(summary.rejected)), "The column detail says why.")
            yield f"{1 - summary.cropped / summary.photos:.0%} of the photos gave no crop. {advice}"
    if summary.padded > _MUCH * summary.eyes:
        yield (
            f"{summary.padded / summary.eyes:.0%} of the crops are largely padding, as their frames are too tight. "
            "To leave them out, give periroi protocol: --where 'coverage>=0.7'"
        )
    if summary.mended_sides:
        yield f"Mended the side of {count(summary.mended_sides, 'eye')}, whose picture shows the other one."


def _left_out(summary: periroi.CropSummary) -> Iterator[str]:
    for title, names in (
        ("Other files, passed over", [f"{number:,} {kind}" for kind, number in summary.passed_over.items()]),
        ("Folders with no photo", summary.without_photos),
        ("People with no crop", summary.without_crops),
        ("Label rows that fit no photo", summary.unused_labels),
        ("No row in the labels", summary.unlabelled),
        ("Landmark rows that fit no photo", summary.unused_landmarks),
    ):
        if names:
            yield f"{title}: {some(names)}"
