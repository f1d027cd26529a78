"""Refuses to test a run on what it was fitted on."""

import polars as pl

from periroi.data.identity import named_only, people, same_people
from periroi.errors import PeriroiError
from periroi.protocols.folder import DEFAULT_NAME, identities_in
from periroi.protocols.loading import Protocol
from periroi.protocols.settings import FITTED_ON
from periroi.runs.folder import FITTED
from periroi.runs.leaks import refuse_namesakes, shared_with
from periroi.runs.run import Run
from periroi.wording import quote


def refuse_leaks(run: Run, seen: pl.DataFrame, protocol: Protocol, test: pl.DataFrame) -> None:
    """No test may hold a photo that the run has `seen`, and no test of strangers a person."""
    seen_as = f"{run.argument} was fitted or validated on"
    if found := shared_with(seen, protocol, test):
        raise PeriroiError(
            f"The test of {protocol.folder} holds {found} that {seen_as}. {_remedy(run, seen, protocol)}."
        )
    refuse_namesakes(seen, protocol, test, seen_as)


def _remedy(run: Run, seen: pl.DataFrame, protocol: Protocol) -> str:
    fitted = quote(run.folder / FITTED)
    dataset = run.protocol.parent
    if protocol.population_is_guessed:
        return "Remove their rows or, if they are other people with the same ids, number them apart"
    if dataset == protocol.dataset:
        return f"Fit a run on that protocol as it is now, or make it again with --exclude {fitted}"
    has_default_protocol = run.protocol.name == DEFAULT_NAME and not run.is_builtin
    subjects = identities_in(run.protocol, FITTED_ON) if has_default_protocol else named_only()
    if same_people(seen, subjects).height == people(seen).height:
        return f"Make that protocol again with --exclude {quote(f'{dataset.name}-subjects')}"
    return f"Make that protocol again with --exclude {fitted}"
