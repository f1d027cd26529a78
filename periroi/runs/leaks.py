"""Finds what a split shares with the rows that a run has seen, or is about to."""

import polars as pl

from periroi.data.columns import FINGERPRINT, ORIGIN
from periroi.data.identity import namesakes, same_people, same_photographs
from periroi.data.manifest import with_empty
from periroi.errors import PeriroiError
from periroi.protocols.loading import Protocol
from periroi.wording import count_with_some, quote


def shared_with(seen: pl.DataFrame, protocol: Protocol, split: pl.DataFrame) -> str:
    """Name the photos of a protocol's split that were `seen`, or in a test of strangers the people. Or return ""."""
    seen = _with_new_fingerprints(seen, protocol)
    persons = []
    if protocol.world.tests_strangers:
        known = seen.with_columns(population=pl.lit("")) if protocol.population_is_guessed else seen
        persons = same_people(split, known)["subject"].to_list()
    return count_with_some(persons, "person") or count_with_some(same_photographs(split, seen), "photo")


def refuse_namesakes(seen: pl.DataFrame, protocol: Protocol, test: pl.DataFrame, seen_as: str) -> None:
    """A second visit, or a masked copy, has by default another population. Only its names give it away.

    `seen_as` ends the phrase "of the same name as".
    """
    unstated = [str(origin.folder) for origin in protocol.data(test).origins if not origin.population_is_named]
    of_photos = not protocol.world.tests_strangers
    suspects = namesakes(test.filter(pl.col(ORIGIN).is_in(unstated)), seen, of_photos)
    if suspects.height:
        column, noun = ("photo", "photo") if of_photos else ("subject", "id")
        names = count_with_some(suspects[column].unique().sort().to_list(), noun)
        theirs, ours = suspects.select("theirs", "population").min().row(0)
        raise PeriroiError(
            f"The test of {protocol.folder} holds {names} of the same name as {seen_as}. "
            f"If these are the same people, crop them again with --population {quote(theirs)} --force. "
            f"If not, say so by cropping again with --population {quote(ours)}."
        )


def _with_new_fingerprints(seen: pl.DataFrame, protocol: Protocol) -> pl.DataFrame:
    """Keep the fingerprints of files that the protocol lacks. It has already told its own copies from bursts."""
    own = pl.concat([rows["source_hash"] for rows in protocol.repeats[0].values()])
    is_new = ~pl.col("source_hash").is_in(own.implode())
    return with_empty(seen, FINGERPRINT).with_columns(pl.when(is_new).then(FINGERPRINT).otherwise(pl.lit("")))
