"""Refuses to test a run on what it was fitted on."""

import polars as pl

from periroi import store
from periroi.errors import PeriroiError
from periroi.experiment import Experiment
from periroi.protocols.folder import identities_in
from periroi.rows import LOOSE_NAME, PERSON, named_only, people, same_people
from periroi.runs import FITTED, Run
from periroi.wording import count, quote, some


def refuse_leaks(run: Run, seen: pl.DataFrame, experiment: Experiment, test: pl.DataFrame) -> None:
    """No test may hold a photo that the run has seen, and no open test a person."""
    _refuse_namesakes(run, seen, experiment, test)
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


def _refuse_namesakes(run: Run, seen: pl.DataFrame, experiment: Experiment, test: pl.DataFrame) -> None:
    """A resized or masked copy has other bytes and, by default, another population. Only its names give it away."""
    made = store.read_description(experiment.dataset)
    if not made or made.get("population_stated"):
        return
    names = LOOSE_NAME[1], pl.col("photo").str.to_lowercase().str.replace_all(r"^.*/|\.[^./]*$", "")
    others = seen.join(test.select("population").unique(), "population", "anti").select("population", *names)
    namesakes = test.select(*names, own="population", name="photo").join(others, ["subject", "photo"])
    if namesakes.height:
        photos, (theirs, ours) = namesakes["name"].unique().sort(), namesakes.select("population", "own").min().row(0)
        raise PeriroiError(
            f"The test of {experiment.folder} holds {count(len(photos), 'photo')} ({some([*photos], 3)}) whose subject "
            f"and name {run.folder} was fitted or validated on. If these are the same people, crop them again with "
            f"--population {quote(theirs)} --force. If not, say so by cropping again with --population {quote(ours)}."
        )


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
