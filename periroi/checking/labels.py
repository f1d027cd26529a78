"""Checks a manifest's subjects against what a run sees in its crops."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from periroi.checking.findings import Finding, found
from periroi.checking.likeness import Eyes, find_lookalikes
from periroi.checking.suspects import Suspect, as_findings, unanswered, write_suspects
from periroi.cropping.corrections.apply import fitting_corrections
from periroi.data.folder import MANIFEST, SUSPECTS, is_dataset
from periroi.data.identity import PERSON
from periroi.data.keys import from_zero
from periroi.data.manifest import filled
from periroi.io.files import AnyPath
from periroi.matchers.extraction import extract
from periroi.recognition.inputs import read_dataset
from periroi.runs.run import Run


@dataclass(frozen=True)
class LabelCheck:
    """The run that judges, and how it gets the crops. `written` gathers the files that it writes."""

    run: Run
    photos: AnyPath | None
    workers: int | None
    written: list[Path]

    def check(self, manifest: Path) -> Iterator[Finding]:
        """Yield the findings. A data set's own manifest gets a suspects.csv beside it."""
        data = read_dataset(manifest, self.photos)
        data = data.with_rows(data.rows.filter(pl.col("subject") != ""))
        if not _can_be_judged(data.rows):
            message = "Its subjects were not checked, as that takes two people, and two photos of one of them"
            yield from found("note", "unchecked", manifest, message, [manifest.name])
            return

        matcher = self.run.fit(1).matcher
        vectors = matcher.embed(extract(matcher, self.run.crops(data, self.workers), self.workers))
        suspects = find_suspects(data.rows, vectors)
        if manifest.name == MANIFEST and is_dataset(manifest.parent):
            suspects = unanswered(suspects, fitting_corrections(manifest.parent))
            yield from self._write(suspects, manifest.with_name(SUSPECTS))
        yield from as_findings(suspects, manifest)
        message = f"People whom {self.run.name} may be fitted on, so that it may have learnt their wrong labels too"
        yield from found("note", "fitted_on", manifest, message, self.run.trained_on(data, 1))

    def _write(self, suspects: list[Suspect], path: Path) -> Iterator[Finding]:
        try:
            write_suspects(suspects, path)
            self.written.append(path)
        except OSError as error:  # A data set that is only to be read can still be checked.
            yield from found("note", "unwritten", path, "It cannot be written", [str(error.strerror)])


def find_suspects(rows: pl.DataFrame, vectors: np.ndarray) -> list[Suspect]:
    """Return the suspect photos and then the suspect ids, most suspect first. Each row has a subject and a vector."""
    rows = rows.select(*PERSON, "side", filled("source", pl.col("path")))
    photos = rows.select(*PERSON, "source").unique().sort(*PERSON, "source")
    subjects = photos.select(PERSON).unique(maintain_order=True)["subject"]
    numbers = (from_zero(rows.select(key).to_struct()) for key in (["side"], photos.columns, PERSON))
    of_photos, of_people = find_lookalikes(Eyes(vectors, *numbers))

    suspects = [
        Suspect(photos["source"][photo], photos["subject"][photo], subjects[other], round(margin, 4))
        for photo, other, margin in zip(*(column.tolist() for column in of_photos), strict=True)
    ]
    return suspects + [
        Suspect("", subjects[person], subjects[other], round(margin, 4))
        for person, other, margin in zip(*(column.tolist() for column in of_people), strict=True)
    ]


def _can_be_judged(rows: pl.DataFrame) -> bool:
    return 1 < rows.select(PERSON).n_unique() < rows.select(*PERSON, "photo").n_unique() if rows.height else False
