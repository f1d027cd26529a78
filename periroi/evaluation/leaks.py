"""Refuses to test a run on what it was fitted on."""

import polars as pl

from periroi.data.columns import FINGERPRINT, ORIGIN
from periroi.data.identity import named_only, namesakes, people, same_people, same_photographs
from periroi.data.manifest import with_empty
from periroi.errors import PeriroiError
from periroi.protocols.folder import DEFAULT_NAME, identities_in
from periroi.protocols.loading import Protocol
from periroi.protocols.settings import FITTED_ON
from periroi.runs.folder import FITTED
from periroi.runs.run import Run
from periroi.wording import count, quote, some


def refuse_leaks(run: Run, seen: pl.DataFrame, protocol: Protocol, test: pl.DataFrame) -> None:
    """No test may hold a photo that the run has `seen`, and no test of strangers a person."""
    seen = _with_new_fingerprints(seen, protocol)
    persons = []
    if protocol.world.tests_strangers:
        known = seen.with_columns(population=pl.lit("")) if protocol.population_is_guessed else seen
        persons = same_people(test, known)["subject"].to_list()
    found = _listed(persons, "person") or _listed(same_photographs(test, seen), "photo")
    if found:
        raise PeriroiError(
            f"The test of {protocol.folder} holds {found} that {run.folder} was fitted or validated on. "
            f"{_remedy(run, seen, protocol)}."
        )
    _refuse_namesakes(run, seen, protocol, test)


def _with_new_fingerprints(seen: pl.DataFrame, protocol: Protocol) -> pl.DataFrame:
    """Keep the fingerprints of files that the protocol lacks. It has already told its own copies from bursts."""
    own = pl.concat([rows["source_hash"] for rows in protocol.repeats[0].values()])
    is_new = ~pl.col("source_hash").is_in(own.implode())
    return with_empty(seen, FINGERPRINT).with_columns(pl.when(is_new).then(FINGERPRINT).otherwise(pl.lit("")))


def _refuse_namesakes(run: Run, seen: pl.DataFrame, protocol: Protocol, test: pl.DataFrame) -> None:
    """A second visit, or a masked copy, has by default another population. Only its names give it away."""
    unstated = [str(origin.folder) for origin in protocol.data(test).origins if not origin.population_is_named]
    of_photos = not protocol.world.tests_strangers
    suspects = namesakes(test.filter(pl.col(ORIGIN).is_in(unstated)), seen, of_photos)
    if suspects.height:
        column, noun = ("photo", "photo") if of_photos else ("subject", "id")
        names = _listed(suspects[column].unique().sort().to_list(), noun)
        theirs, ours = suspects.select("theirs", "population").min().row(0)
        raise PeriroiError(
            f"The test of {protocol.folder} holds {names} of the same name as {run.folder} was fitted or "
            f"validated on. If these are the same people, crop them again with --population {quote(theirs)} --force. "
            f"If not, say so by cropping again with --population {quote(ours)}."
        )


def _listed(names: list[str], noun: str) -> str:
    return f"{count(len(names), noun)} ({some(names, 3)})" if names else ""


def _remedy(run: Run, seen: pl.DataFrame, protocol: Protocol) -> str:
    fitted = quote(run.folder / FITTED)
    dataset = run.protocol.parent
    if protocol.population_is_guessed:
        return "Remove their rows or, if they are other people with the same ids, number them apart"
    if dataset == protocol.dataset:
        return f"Fit a run on that protocol as it is now, or make it again with --exclude {fitted}"
    subjects = identities_in(run.protocol, FITTED_ON) if run.protocol.name == DEFAULT_NAME else named_only()
    if same_people(seen, subjects).height == people(seen).height:
        return f"Make that protocol again with --exclude {quote(f'{dataset.name}-subjects')}"
    return f"Make that protocol again with --exclude {fitted}"
