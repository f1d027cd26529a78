"""Refuses to test a run on what it was fitted on."""

import polars as pl

from periroi.errors import PeriroiError
from periroi.experiment import Experiment
from periroi.protocols.folder import identities_in
from periroi.rows import PERSON, named_only, people, same_people
from periroi.runs import FITTED, Run
from periroi.wording import count, quote, some


def refuse_leaks(run: Run, seen: pl.DataFrame, experiment: Experiment, test: pl.DataFrame) -> None:
    """No test may hold a photo that the run has seen, and no open test a person."""
    hashes = pl.concat([seen["source_hash"], seen["crop_hash"]]).implode()
    copies = test.filter(pl.col("source_hash").is_in(hashes) | pl.col("crop_hash").is_in(hashes))
    photos = pl.concat([copies, test.join(seen, [*PERSON, "photo"], "semi")])["photo"].unique().sort().to_list()
    known = seen.with_columns(population=pl.lit("")) if experiment.is_foreign else seen
    persons = same_people(test, known)["subject"].to_list() if experiment.world == "open" else []
    if not (persons or photos):
        return
    found = (
        f"{count(len(persons), 'person')} ({some(persons, 3)})"
        if persons
        else f"{count(len(photos), 'photo')} ({some(photos, 3)})"
    )
    problem = f"The test of {experiment.folder} holds {found} that {run.folder} was fitted or validated on"
    raise PeriroiError(f"{problem}. {_remedy(run, seen, experiment)}.")


def _remedy(run: Run, seen: pl.DataFrame, experiment: Experiment) -> str:
    fitted, source = quote(run.folder / FITTED), run.protocol.parent
    if experiment.is_foreign:
        return "Remove their rows or, if they are other people with the same ids, number them apart"
    if source == experiment.dataset:
        return f"Fit a run on that protocol as it is now, or make it again with --exclude {fitted}"
    named = identities_in(run.protocol, ["train", "val"]) if run.protocol.name == "open" else named_only()
    if same_people(seen, named).height == people(seen).height:
        return f"Make that protocol again with --exclude {quote(f'{source.name}-subjects')}"
    return f"Make that protocol again with --exclude {fitted}"
