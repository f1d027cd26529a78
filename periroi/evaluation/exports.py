"""Scores in bob.bio.base's and pyeer's formats, and protocols in bob's."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl

from periroi.data.dataset import DataSet
from periroi.evaluation.methods.method import Split
from periroi.io.tables import as_written, write_table
from periroi.protocols.loading import Protocol
from periroi.protocols.trials import Pairs, Trials
from periroi.protocols.world import World

_HEADER = b"probe_template_id,probe_key,probe_subject_id,bio_ref_template_id,bio_ref_subject_id,score\n"
MAX_MATCHES = 20_000_000  # Probes times references, past which the list of their pairs would take hundreds of MB.


class _ScoreFiles(NamedTuple):
    bob: BinaryIO
    genuine: BinaryIO
    impostor: BinaryIO


@contextlib.contextmanager
def score_writer(
    folder: Path, rows: pl.DataFrame, world: World, wanted: Sequence[tuple[str, str]]
) -> Iterator[Callable[[Pairs], None]]:
    """Yield a function that appends pairs to the files of each wanted (view, score)."""
    keys = rows["path"].str.replace(r"^(\.\./)+", "")
    ids = as_written(pl.DataFrame({"key": keys, "subject": _subject_ids(rows, world.compares_sides)}))
    files: dict[tuple[str, str], _ScoreFiles] = {}

    def write(pairs: Pairs) -> None:
        for name, scores in pairs.scores.items():
            if own := files.get((pairs.view, name)):
                table = {
                    "probe_template_id": pairs.probes,
                    "probe_key": ids["key"].gather(pairs.probes),
                    "probe_subject_id": ids["subject"].gather(pairs.probes),
                    "bio_ref_template_id": pairs.references,
                    "bio_ref_subject_id": ids["subject"].gather(pairs.references),
                    "score": scores,
                }
                pl.DataFrame(table).write_csv(own.bob, include_header=False)
                pyeer = own.genuine if pairs.genuine else own.impostor
                pl.DataFrame({"score": scores}).write_csv(pyeer, include_header=False)

    with contextlib.ExitStack() as stack:
        for view, name in wanted:
            place = folder / f"{name}-{view}"
            place.mkdir(parents=True)
            opened = (
                stack.enter_context((place / file).open("wb")) for file in ("bob.csv", "genuine.txt", "impostor.txt")
            )
            files[view, name] = _ScoreFiles(*opened)
            files[view, name].bob.write(_HEADER)
        yield write


def write_bob_protocols(folder: Path, protocol: Protocol, tests: Sequence[Split]) -> None:
    """bob compares every probe with a gallery, so trials without one, such as a pair list's, have no form there."""
    for test in filter(lambda test: test.trials.gallery.any(), tests):
        splits = protocol.repeats[test.repeat]
        groups = {"dev": (test.data, test.trials)}
        if "val" in splits:
            groups = {"dev": protocol.trials(splits, "val"), "eval": groups["dev"]}
        place = folder / (f"repeat-{test.repeat + 1}" if len(tests) > 1 else "default")
        if any(_has_too_many_matches(trials) for _, trials in groups.values()):
            folder.mkdir(parents=True, exist_ok=True)
            place.with_suffix(".txt").write_text("Not written: this protocol has too many pairs to list for bob.\n")
        else:
            _write_bob_protocol(place, protocol, splits.get("train"), groups)


def _write_bob_protocol(
    folder: Path, protocol: Protocol, train: pl.DataFrame | None, groups: dict[str, tuple[DataSet, Trials]]
) -> None:
    """Write bob's lists, with paths from the data set's folder. A class enrols its gallery; the other rows probe."""

    def listing(rows: pl.DataFrame) -> pl.DataFrame:
        paths = protocol.manifest_paths(rows)
        return pl.DataFrame({"path": paths, "subject_id": _subject_ids(rows, protocol.world.enrols_eyes)})

    tables = {} if train is None else {"train/for_background_model.csv": listing(train)}
    for group, (data, trials) in groups.items():
        table = listing(data.rows)
        probes = np.flatnonzero(~trials.in_gallery)
        if not trials.enrolled_classes:  # Known classes meet every probe, which is bob's own rule.
            probe_rows, reference_rows = _matches(trials)
            matches = {
                "enroll_template_id": table["subject_id"].gather(reference_rows),
                "probe_template_id": probe_rows,
            }
            tables[f"{group}/for_matching.csv"] = pl.DataFrame(matches)
            probes = np.unique(probe_rows)  # bob refuses a probe that meets nobody.
        tables[f"{group}/for_enrolling.csv"] = table.filter(trials.in_gallery).with_columns(template_id="subject_id")
        tables[f"{group}/for_probing.csv"] = table[probes].with_columns(template_id=probes)
    for name, table in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_table(table, folder / name)


def _has_too_many_matches(trials: Trials) -> bool:
    return not trials.enrolled_classes and int(trials.gallery.sum()) * int((~trials.gallery).sum()) > MAX_MATCHES


def _matches(trials: Trials) -> tuple[np.ndarray, np.ndarray]:
    """Return the probe's and the reference's row of each pair that counts, and has one end in the gallery."""
    probes = [np.zeros(0, np.int32)]
    references = [np.zeros(0, np.int32)]
    for pairs in trials.unscored():
        # A pair comes once, with the enrolled row at either end.
        for probe, reference in (pairs.probes, pairs.references), (pairs.references, pairs.probes):
            is_match = trials.gallery[reference] & ~trials.gallery[probe] & trials.is_probe[probe]
            probes.append(probe[is_match])
            references.append(reference[is_match])
    return np.concatenate(probes), np.concatenate(references)


def _subject_ids(rows: pl.DataFrame, by_eye: bool) -> pl.Series:
    """Both tools call a pair genuine when its ids are equal, so an id names a person or one of their eyes."""
    parts = ["population", "subject"] if rows["population"].n_unique() > 1 else ["subject"]
    if by_eye:
        parts.append("side")
    return rows.select(pl.concat_str(parts, separator="-").str.strip_suffix("-")).to_series()
