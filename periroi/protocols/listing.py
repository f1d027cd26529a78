"""Lists a protocol's pairs of crops, for a matcher outside periroi to score."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from periroi.data.keys import pair_keys
from periroi.errors import PeriroiError
from periroi.io.files import replacing
from periroi.io.tables import as_written
from periroi.protocols.loading import Protocol
from periroi.protocols.trials import Trials

MAX_PAIRS = 20_000_000  # They take about 3 GB.
_HEADER = b"repeat,split,probe,reference,genuine"


def is_pair_listing(path: Path) -> bool:
    """Once a column of scores has been added, the file is the user's."""
    with path.open("rb") as file:
        return file.readline().rstrip() == _HEADER


def list_pairs(protocol: Protocol, path: Path) -> None:
    """Write every pair that val and test compare. A template's samples are listed singly."""
    written = 0
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(_HEADER + b"\n")
        for repeat, splits in enumerate(protocol.repeats, 1):
            for split in filter(splits.__contains__, ("val", "test")):
                data, trials = protocol.trials(splits, split)
                paths = as_written(protocol.manifest_paths(data.rows).to_frame()).to_series()
                matrix = protocol.world.matrix(data.rows, protocol.seed) if split == "test" else None
                for probes, references, genuine in _all_pairs(trials, [*matrix.cells.values()] if matrix else []):
                    written += len(probes)
                    if written > MAX_PAIRS:
                        raise PeriroiError(
                            f"{protocol.folder} has more than the limit of {MAX_PAIRS:,} pairs to list. "
                            "Give evaluate embeddings, which need no list, or test fewer people."
                        )
                    ends = {"probe": paths.gather(probes), "reference": paths.gather(references)}
                    table = pl.DataFrame({"repeat": repeat, "split": split, **ends, "genuine": int(genuine)})
                    table.write_csv(file, include_header=False)


def _all_pairs(trials: Trials, cells: list[Trials]) -> Iterator[tuple[np.ndarray, np.ndarray, bool]]:
    """Yield the test's pairs, and then the genuine pairs within a session that only a matrix's cells have."""
    templates = trials.tiles[0].templates
    listed = [np.zeros(0, np.int64)]
    for pairs in trials.unscored():
        samples, sizes = templates.samples_of(pairs.references) if templates else (pairs.references, 1)
        yield pairs.probes.repeat(sizes), samples, pairs.genuine
        if cells and pairs.genuine:
            listed.append(pair_keys(pairs.probes, pairs.references))
    for pairs in (pairs for cell in cells for pairs in cell.unscored() if pairs.genuine):
        is_new = ~np.isin(pair_keys(pairs.probes, pairs.references), np.concatenate(listed))
        yield pairs.probes[is_new], pairs.references[is_new], True
