"""periroi ablate"""

from collections.abc import Iterator
from typing import Any

import click

import periroi
from periroi.cli.common import DATASET, PATH, accuracies, report
from periroi.cli.train import training_options, training_progress
from periroi.wording import count


@click.command()
@click.argument("protocol", type=DATASET)
@click.option(
    "--out", type=PATH, metavar="DIR", default="runs/ablation", show_default=True, help="The folder for all its runs."
)
@click.option("--seeds", default=3, show_default=True, help="How often to train each variant.")
@training_options
def ablate(protocol: str, as_json: bool, **options: Any) -> None:
    """Test whether fusing attributes helps on PROTOCOL: PR against JPR with none, each one, and all."""
    with training_progress() as progress:
        summary = periroi.ablate(protocol, progress=progress, **options)
    report(summary, as_json, _lines(summary))


def _lines(summary: periroi.AblationSummary) -> Iterator[str]:
    yield f"On test, one eye, over {count(len(summary.seeds), 'seed')}:"
    for variant in summary.variants:
        deviation = f" ± {variant.deviation['eer']:.2%}" if variant.deviation else ""
        rank = f", rank 1 {variant.mean['rank1']:.1%}" if "rank1" in variant.mean else ""
        yield f"{variant.name}: EER {variant.mean['eer']:.2%}{deviation}{rank}"
        for name, figures in variant.accuracies.items():
            yield f"  {name} {'after' if variant.fused else 'before'} fusion: {accuracies(figures)}"
    yield summary.verdict
    yield f"Wrote {summary.results}"
    yield f"Next: open {summary.page}"
