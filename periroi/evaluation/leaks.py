"""Refuses to test a run on what it was fitted on."""

import polars as pl

from periroi.errors import PeriroiError
from periroi.experiment import Experiment
from periroi.rows import PERSON, same_people
from periroi.runs import FITTED, Fit, Run
from periroi.wording import count, quote, some


def refuse_leaks(run: Run, fit: Fit, experiment: Experiment, test: pl.DataFrame) -> None:
    """No test may hold a photo that the run has seen, and no open test a person."""
    hashes = pl.concat([fit.seen["source_hash"], fit.seen["crop_hash"]]).implode()
    copies = test.filter(pl.col("source_hash").is_in(hashes) | pl.col("crop_hash").is_in(hashes))
    photos = pl.concat([copies, test.join(fit.seen, [*PERSON, "photo"], "semi")])["photo"].unique().sort().to_list()
    persons = same_people(test, fit.seen)["subject"].to_list() if experiment.world == "open" else []
    if not (persons or photos):
        return
    found = (
        f"{count(len(persons), 'person')} ({some(persons, 3)})"
        if persons
        else f"{count(len(photos), 'photo')} ({some(photos, 3)})"
    )
    source, fitted = run.protocol.parent, quote(run.folder / FITTED)
    remedy = f"Make that protocol again with --exclude {fitted}"
    if run.protocol == experiment.folder.resolve():
        remedy = "The protocol has changed since the run was fitted, so fit the run again"
    elif run.protocol.name == "open" and source != experiment.dataset:
        remedy = (
            f"Make that protocol again with --exclude {quote(f'{source.name}-subjects')}, or with --exclude {fitted}"
        )
    raise PeriroiError(
        f"The test of {experiment.folder} holds {found} that {run.folder} was fitted or validated on. {remedy}."
    )
