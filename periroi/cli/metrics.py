"""periroi metrics"""

from collections.abc import Iterator

import click

import periroi
from periroi.cli.common import PATH, json_option, progress_bar, report


@click.command()
@click.argument("scores", type=PATH)
@click.option("--distances", is_flag=True, help="Lower scores are more alike.")
@click.option("--seed", type=click.IntRange(0), default=0, hidden=True)
@json_option
def metrics(scores: str, distances: bool, seed: int, as_json: bool) -> None:
    """Print the metrics of SCORES, a table with probe_subject_id, bio_ref_subject_id and score columns."""
    with progress_bar("Counting"):
        summary = periroi.metrics(scores, distances=distances, seed=seed)
    report(summary, as_json, _lines(summary))


def _lines(summary: periroi.FileMetrics) -> Iterator[str]:
    yield f"{summary.genuine:,} genuine and {summary.impostor:,} impostor pairs, with 95% intervals over people."
    if summary.failed:
        yield f"Rows without a score, left out: {summary.failed:,}"
    for name, value in summary.figures().items():
        form = "{:.4f}".format if name in ("auc", "d_prime") else "{:.2%}".format
        interval = " to ".join(map(form, summary.intervals.get(name, ())))
        yield f"  {name:<12} {form(value):>8}  {interval}".rstrip()
    if summary.rank1 is None:
        yield "No ranks: they need a probe_key column, and probes that each meet a whole gallery of subjects."
    if summary.auc < 0.4:
        yield "Genuine pairs mostly score lower than impostors. If these are distances, pass --distances."
