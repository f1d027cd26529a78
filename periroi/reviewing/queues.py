"""The lists that the user works through. A case that is dealt with stays in its place, and is marked as done."""

from collections.abc import Callable, Iterable

import polars as pl

from periroi.checking.suspects import read_suspects, unanswered
from periroi.cropping.corrections.applied import Applied
from periroi.cropping.corrections.table import Correction
from periroi.data.columns import LEAST_COVERAGE
from periroi.data.folder import SUSPECTS
from periroi.data.manifest import with_empty
from periroi.io.tables import as_numbers
from periroi.locate.eyes import CLEAR
from periroi.protocols.filters import passing_all
from periroi.reviewing.state import DROPPED, State

DOUBTFUL_ERROR = 0.07  # The expected corner error, in eye widths, from which a crop is listed.

# `note` says why a photo is listed. `twin` is a photo to compare it with, and `looks_like` a person.
# A case with a `person` is about that id, and its photo is only an example.
_CASE = {
    **dict.fromkeys(("source", "note", "twin", "looks_like", "person"), pl.String),
    "done": pl.Boolean,
}
_SOURCE = pl.col("source")


def cases(state: State, queue: str, person: str = "", where: str = "") -> pl.DataFrame:
    """Return a queue's cases, with their photos' `subject` and whether they are `dropped`.

    `person` keeps the ids that hold that text, or only the one that equals it. `where` is a protocol's filter.
    """
    listed = QUEUES[queue](state)
    rows = state.rows
    if where:
        passing = rows.filter(passing_all(rows.drop(DROPPED), [where]))
        listed = listed.join(passing, "source", "semi", maintain_order="left")
    photos = rows.join(listed, "source", "semi", maintain_order="left")
    photos = photos.group_by("source").agg(pl.col("subject").first(), dropped=pl.col(DROPPED).all())
    listed = listed.join(photos, "source", "left", maintain_order="left").with_columns(pl.col("subject").fill_null(""))
    if not person:
        return listed
    names = pl.col("subject", "looks_like", "person")
    if person in state.subjects():
        return listed.filter(pl.any_horizontal(names == person))
    return listed.filter(pl.any_horizontal(names.str.to_lowercase().str.contains(person.lower(), literal=True)))


def _doubtful_crops(state: State) -> pl.DataFrame:
    rows = with_empty(state.detections.rows, "corner_error")
    rows = rows.select(
        "source", "side", "mended", *(as_numbers(rows[name]) for name in ("corner_error", "confidence", "coverage"))
    )

    def percent(share: pl.Expr) -> pl.Expr:
        return (100 * share).round().cast(int)

    error = pl.col("corner_error")
    doubt = pl.coalesce(
        pl.when(error >= DOUBTFUL_ERROR).then(pl.format("its corners may be off by {}% of its width", percent(error))),
        pl.when(pl.col("confidence") < CLEAR).then(pl.lit("it may be hidden, or no eye")),
        pl.when(pl.col("mended") != "").then(
            pl.format("its given {} had to be mended", pl.col("mended").str.replace("+", " and ", literal=True))
        ),
        pl.when(pl.col("coverage") < LEAST_COVERAGE).then(
            pl.format("{}% of its crop is padding", percent(1 - pl.col("coverage")))
        ),
    )
    eyes = rows.with_columns(doubt=doubt).drop_nulls("doubt")
    eyes = eyes.sort("corner_error", "confidence", descending=[True, False], nulls_last=True, maintain_order=True)
    notes = pl.format("{} eye: {}.", pl.col("side").str.to_titlecase(), "doubt").str.join(" ")
    return _as_cases(eyes.group_by("source", maintain_order=True).agg(note=notes), _is_settled(state, "crop"))


def _rejections(state: State) -> pl.DataFrame:
    rejections = state.detections.tables.rejections.filter(~pl.col("detail").str.starts_with("bystander"))
    what = pl.when(pl.col("side") == "").then(pl.lit("The photo")).otherwise(pl.format("The {} eye", "side"))
    notes = pl.format("{} was rejected as {} ({}).", what, "reason", "detail").str.join(" ")
    photos = rejections.group_by("source", maintain_order=True).agg(note=notes)
    return _as_cases(photos, _is_settled(state, "rejection"))


def _copies(state: State) -> pl.DataFrame:
    dropped = _sources(state, lambda row: row.drop and not row.side)
    settled = _sources(state, lambda row: "copy" in row.accepted or "subject" in row.labels) | dropped
    listed = []
    for files in state.detections.copies or []:
        kept = [file for file in files if file not in dropped]
        for file in files:
            twin = next(other for other in (*kept, *files) if other != file)
            more = f" and {len(files) - 2} more" if len(files) > 2 else ""
            note = f"This seems to be the same photograph as {twin}{more}."
            listed.append({"source": file, "note": note, "twin": twin, "done": file in settled or len(kept) < 2})
    return _from_dicts(listed)


def _suspects(state: State) -> pl.DataFrame:
    path = state.detections.folder / SUSPECTS
    if not path.is_file():
        return _from_dicts([])
    suspects = sorted(read_suspects(path), key=lambda suspect: -suspect.margin)
    still_open = set(unanswered(suspects, state.corrections))
    named = state.rows.filter(_SOURCE.is_in([suspect.source for suspect in suspects]))
    subject_of = dict(named.select("source", "subject").iter_rows())
    example_of = _examples(state)
    dropped = _sources(state, lambda row: row.drop and not row.side)

    listed = []
    for suspect in suspects:
        subject = state.person(suspect.subject)
        other = state.person(suspect.looks_like)
        done = suspect not in still_open or subject == other
        if suspect.source in subject_of:
            done = done or suspect.source in dropped or subject_of[suspect.source] != subject
            note = f"This photo of {suspect.subject} looks more like {suspect.looks_like}."
            listed.append({"source": suspect.source, "note": note, "looks_like": other, "done": done})
        elif not suspect.source and subject in example_of:
            note = f"{suspect.subject} and {suspect.looks_like} look like one person."
            case = {"source": example_of[subject], "person": suspect.subject, "looks_like": suspect.looks_like}
            listed.append(case | {"note": note, "done": done})
    return _from_dicts(listed)


def _corrected(state: State) -> pl.DataFrame:
    """Each row of the file. One that does not fit is not done, and comes first."""
    reasons = Applied.of(state.detections.folder).reasons
    reasons |= {misfit.correction.key: misfit.reason for misfit in state.misfits}
    example_of = _examples(state) if any(row.person for row in state.written) else {}
    listed = []
    for row in state.written:
        cells = (f"{name} {cell}" for name, cell in row.cells.items() if name not in ("source", "source_hash"))
        note = f"Row {row.row}: {', '.join(cells)}."
        if reason := reasons.get(row.key):
            note += f" It does not fit: {reason}."
        source = row.source or example_of.get(state.person(row.person), "")
        listed.append({"source": source, "person": row.person, "note": note, "done": not reason})
    return _from_dicts(listed).sort("done", maintain_order=True)


def _all_photos(state: State) -> pl.DataFrame:
    photos = state.rows.select("source").unique(maintain_order=True).sort("source")
    return _as_cases(photos, _SOURCE.is_in([*_sources(state, lambda _: True)]))


QUEUES: dict[str, Callable[[State], pl.DataFrame]] = {
    "crops": _doubtful_crops,
    "rejections": _rejections,
    "copies": _copies,
    "suspects": _suspects,
    "all": _all_photos,
    "corrected": _corrected,
}


def _is_settled(state: State, doubt: str) -> pl.Expr:
    return _SOURCE.is_in([*_sources(state, lambda row: doubt in row.accepted or row.drop or bool(row.landmarks))])


def _sources(state: State, fits: Callable[[Correction], bool]) -> set[str]:
    return {row.source for row in state.corrections if row.source and fits(row)}


def _examples(state: State) -> dict[str, str]:
    """Map each subject to one of their photos."""
    return dict(state.rows.select("subject", "source").unique("subject", keep="first").iter_rows())


def _as_cases(photos: pl.DataFrame, done: pl.Expr) -> pl.DataFrame:
    return with_empty(photos.with_columns(done=done), *_CASE).select(*_CASE)


def _from_dicts(listed: Iterable[dict[str, object]]) -> pl.DataFrame:
    return pl.DataFrame([[case.get(name, "") for name in _CASE] for case in listed], _CASE, orient="row")
