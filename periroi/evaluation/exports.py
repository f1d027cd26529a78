"""Scores in bob.bio.base's and pyeer's formats, and protocols in bob's."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from periroi.evaluation.setups import trials_of
from periroi.experiment import Experiment
from periroi.io.tables import as_written, write_table
from periroi.scoring.trials import Pairs, Trials

_HEADER = b"probe_template_id,probe_key,probe_subject_id,bio_ref_template_id,bio_ref_subject_id,score\n"


def _class_names(rows: pl.DataFrame, by_eye: bool) -> pl.Series:
    """Both tools call a pair genuine when its ids are equal, so an id names a person or one of their eyes."""
    parts = ["population"] * (rows["population"].n_unique() > 1) + ["subject"] + ["side"] * by_eye
    return rows.select(pl.concat_str(parts, separator="-").str.strip_suffix("-")).to_series()


@contextlib.contextmanager
def score_writer(
    folder: Path, trials: Trials, experiment: Experiment, wanted: Sequence[tuple[str, str]]
) -> Iterator[Callable[[Pairs], None]]:
    """Yield a function that appends pairs to the files of each wanted (view, score)."""
    # The open world never compares a person's two eyes, so there they need no ids of their own.
    rows, by_eye = trials.rows, experiment.world == "closed" and experiment.classes == "eye"
    ids = as_written(
        pl.DataFrame({"key": rows["path"].str.replace(r"^(\.\./)+", ""), "class": _class_names(rows, by_eye)})
    )
    with contextlib.ExitStack() as stack:
        files = {}
        for view, name in wanted:
            (place := folder / f"{name}-{view}").mkdir(parents=True)
            names = "bob.csv", "impostor.txt", "genuine.txt"
            files[view, name] = [stack.enter_context((place / file).open("wb")) for file in names]
            files[view, name][0].write(_HEADER)

        def write(pairs: Pairs) -> None:
            for name in (name for view, name in wanted if view == pairs.view):
                bob, *pyeer = files[pairs.view, name]
                score = pl.Series("score", pairs.scores[name])
                columns = (
                    pairs.a,
                    ids["key"].gather(pairs.a),
                    ids["class"].gather(pairs.a),
                    pairs.b,
                    ids["class"].gather(pairs.b),
                )
                table = pl.DataFrame({str(n): column for n, column in enumerate((*columns, score))})
                table.write_csv(bob, include_header=False)
                score.to_frame().write_csv(pyeer[pairs.genuine], include_header=False)

        yield write


def write_bob_protocols(folder: Path, experiment: Experiment, tests: list[Trials]) -> None:
    """bob compares every probe with every enrolled class, so a pair list has no form there."""
    by_eye = experiment.world == "open" or experiment.classes == "eye"
    for number, (splits, test) in enumerate(zip(experiment.repeats, tests, strict=True), 1):
        if experiment.listed is None:
            groups = {"dev": trials_of(experiment, splits, "val"), "eval": test} if "val" in splits else {"dev": test}
            place = folder / (f"repeat-{number}" if len(tests) > 1 else "default")
            _write_bob_protocol(place, experiment.dataset, splits.get("train"), groups, by_eye)


def _write_bob_protocol(
    folder: Path, dataset: Path, train: pl.DataFrame | None, groups: dict[str, Trials], by_eye: bool
) -> None:
    """Write bob's lists, with paths from the data set's folder. A class enrols its gallery; the other rows probe."""

    def listing(rows: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "path": [Path(os.path.relpath(f, dataset)).as_posix() for f in rows["file"]],
                "subject_id": _class_names(rows, by_eye),
            }
        )

    tables = {} if train is None else {"train/for_background_model.csv": listing(train)}
    for group, trials in groups.items():
        table, enrolled = listing(trials.rows), trials.gallery[trials.group]
        tables[f"{group}/for_enrolling.csv"] = table.filter(enrolled).with_columns(template_id="subject_id")
        tables[f"{group}/for_probing.csv"] = table.filter(~enrolled).with_columns(template_id=np.flatnonzero(~enrolled))
    for name, table in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_table(table, folder / name)
