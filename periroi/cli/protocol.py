"""periroi protocol"""

from collections.abc import Iterator
from typing import Any

import click

import periroi
from periroi import choices
from periroi.cli.common import DATASET, PATH, json_option, manifests_option, progress_bar, report
from periroi.wording import command, count, some


@click.command(context_settings={"show_default": True})
@click.argument("name", type=DATASET)
@click.option(
    "--world", type=click.Choice(choices.WORLDS), default="open", help="Split people, or each class's photos."
)
@click.option("--split", metavar="TRAIN/VAL/TEST", help="Percentages.  [default: 70/10/20, or the data set's]")
@click.option(
    "--exclude",
    multiple=True,
    metavar="WHO",
    help="People to keep out: a manifest, a list of ids, NAME:train|val|test|all or NAME-subjects. Repeatable.",
)
@click.option("--where", "--filter", multiple=True, metavar="RULE", help="Keep rows such as 'distance<=5'. Repeatable.")
@click.option("--all-photos", is_flag=True, help="FRGC: use every photo and both eyes, not the paper's subset.")
@click.option("--pairs", type=PATH, metavar="FILE", help="Test on an LFW-style pair list.")
@click.option("--enrol", "--enroll", multiple=True, metavar="RULE", help="References are rows such as camera=a.")
@click.option("--probe", multiple=True, metavar="RULE", help="Probes are rows such as camera=b.")
@click.option("--templates", type=int, metavar="N", help="Enrol up to N photographs a person, as one template.")
@click.option("--matrix", metavar="COLUMN", help="Also test each value of this column against each.")
@click.option("--folds", type=int, metavar="N", help="Write N repeats that together test everybody once.")
@click.option("--classes", type=click.Choice(choices.CLASSES), default="eye", help="What one class is.")
@click.option("--min-images", type=int, metavar="N", help="Photographs a class needs.  [default: 1 open, 2 closed]")
@click.option("--by-session", is_flag=True, help="Closed world: test on sessions that training never sees.")
@click.option("--repeats", default=1, help="Random splits to write, as repeat-1, repeat-2...")
@click.option("--seed", default=0, help="The same seed gives the same split.")
@click.option("--out", metavar="NAME|DIR", help="Where to write.  [default: the world's name, in the data set]")
@click.option("--share", type=PATH, metavar="FILE", help="Also write the splits for another holder of the photos.")
@click.option("--from", "from_", type=PATH, metavar="FILE", help="Rebuild the protocol that --share wrote.")
@click.option("--list-pairs", type=PATH, metavar="FILE", help="Also write the pairs, for an outside matcher to score.")
@click.option("--force", is_flag=True, help="Draw afresh, even over a protocol with other settings.")
@manifests_option
@json_option
def protocol(name: str, as_json: bool, **options: Any) -> None:
    """Split the data set NAME into train, val and test, without leaks."""
    with progress_bar("Splitting"):
        summary = periroi.protocol(name, **options)
    report(summary, as_json, _lines(summary))


def _lines(summary: periroi.ProtocolSummary) -> Iterator[str]:
    noun = "fold" if summary.folds else "repeat"
    repeats = f", the first of {count(summary.repeats, noun)}" if summary.repeats > 1 else ""
    yield f"{summary.world.capitalize()} world, seed {summary.seed}{repeats}."
    yield f"Pairs: {summary.pair_rule}."
    if summary.rebuilt:
        yield from _rebuilt(summary.rebuilt)
    if summary.excluded:
        yield f"Excluded {count(summary.excluded, 'person')}; {summary.remaining:,} remain."
    if summary.unknown_ids:
        yield f"Ids to exclude that fit nobody: {some(summary.unknown_ids)}"
    if summary.filters:
        yield f"Filters: {' '.join(summary.filters)}"
    for split, counts in summary.splits.items():
        pairs = f", {counts.genuine:,} genuine and {counts.impostor:,} impostor pairs" if counts.genuine else ""
        yield f"  {split:<5}  {count(counts.people, 'person')}, {count(counts.eyes, 'eye')}{pairs}"
    if summary.left_out:
        yield "Rows left out: " + ", ".join(f"{number:,} {reason}" for reason, number in summary.left_out.items())
    if summary.unusable_pairs:
        yield f"Listed pairs that lack a crop, marked in pairs.csv: {summary.unusable_pairs:,}"
    yield f"The protocol is {summary.folder}" if summary.shared or summary.pair_listing else f"Wrote {summary.folder}"
    if summary.shared:
        yield f"Wrote {summary.shared}. At the other end: {command('protocol', 'NAME', '--from', summary.shared.name)}"
    if summary.pair_listing:
        yield f"Wrote {summary.pair_listing}. Add a column score, and give it to periroi evaluate."
    step = ("baseline", summary.folder) if summary.splits["train"].eyes else ("evaluate", "RUN", "--on", summary.folder)
    yield f"Next: {command(*step)}"


def _rebuilt(rebuilt: periroi.Rebuilt) -> Iterator[str]:
    if rebuilt.exact:
        yield f"Rebuilt exactly, with all {count(rebuilt.eyes, 'eye')}."
    else:
        yield "This is not exactly the shared protocol, so its figures may differ."
    if rebuilt.lacking:
        yield f"You lack {len(rebuilt.lacking):,} of its {count(rebuilt.eyes, 'eye')}: {some(rebuilt.lacking, 5)}"
    if len(rebuilt.lacking) > 5:
        yield "--json lists them all, and rejected.csv says why a photo of yours gave no crop."
    if rebuilt.by_name:
        yield f"Found by subject and file name, since your photos have other bytes: {count(rebuilt.by_name, 'eye')}"
    if rebuilt.relabelled:
        yield f"Given the sharer's subject, session or condition: {count(rebuilt.relabelled, 'eye')}"
