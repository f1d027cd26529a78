"""The command line. Each command is a thin shell over the Python function of the same name."""

import warnings
from typing import Any

import click

from periroi.cli import ablate, baseline, check, crop, evaluate, inspect, metrics, protocol, recognition, review, train
from periroi.errors import PeriroiError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # In the order of use.

    def invoke(self, ctx: click.Context) -> Any:
        warnings.filterwarnings("ignore", module="PIL")
        try:
            return super().invoke(ctx)
        except PeriroiError as error:
            raise click.ClickException(str(error)) from None
        except KeyboardInterrupt:
            click.echo("\nStopped. Run the same command to carry on.", err=True)
            ctx.exit(130)


@click.group(
    cls=_Commands,
    commands=[
        crop.crop,
        inspect.inspect,
        review.review,
        protocol.protocol,
        check.check,
        baseline.baseline,
        train.train,
        evaluate.evaluate,
        ablate.ablate,
        metrics.metrics,
        recognition.embed,
        recognition.calibrate,
        recognition.compare,
        recognition.identify,
        recognition.export,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="periroi")
def main() -> None:
    """Periocular recognition: from face photos to eye crops, leak-free protocols, trained models and reports."""
