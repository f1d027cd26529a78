"""A run's network, for other programs."""

from __future__ import annotations  # So that inspect.signature needs no name that only type checkers import.

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

from periroi.errors import reporting_io
from periroi.io.files import AnyPath, replacing
from periroi.io.outputs import claim_file
from periroi.io.records import versions_of
from periroi.matchers.onnx_network import REGION_KEY
from periroi.runs.run import load_run

if TYPE_CHECKING:
    from adpr_model import ADPR


@dataclass(frozen=True)
class ExportSummary:
    """What `export` wrote. The network takes crops of `size`, which is (width, height)."""

    file: Path
    size: tuple[int, int]
    outputs: list[str]


def export(run: AnyPath, *, out: AnyPath | None = None, repeat: int = 1, force: bool = False) -> ExportSummary:
    """Write a run's network as ONNX, which gives the embeddings of `embed`.

    Args:
        run: The run's folder.
        out: The file to write, by default RUN.onnx.
        repeat: Which of the run's repeats to use, from 1.
        force: Replace a file that holds something else.

    Raises:
        PeriroiError: The run cannot be read, or has no network.
    """
    with reporting_io():
        loaded = load_run(run)
        model = loaded.fit(repeat).matcher.to_onnx()
        file = Path(out or f"{loaded.name}.onnx")
        origin = f"periroi: {loaded.name}, repeat {repeat}."
        claim_file(file, lambda: _is_described_as(file, origin), force)
        region = loaded.roi.as_json() if loaded.roi else "unknown"
        model.doc_string = (
            f"{origin} Weights: {loaded.weights_hash}. Region: {region}. Versions: {versions_of('onnx')}."
        )
        if loaded.roi:
            model.metadata_props.add(key=REGION_KEY, value=json.dumps(region))
        with replacing(file, durable=True) as partial:
            partial.write_bytes(model.SerializeToString())
    return ExportSummary(file, loaded.size, [output.name for output in model.graph.output])


def load_model(run: AnyPath, repeat: int = 1) -> ADPR:
    """Return a run's network as a PyTorch module, in evaluation mode.

    Args:
        run: The run's folder.
        repeat: Which of the run's repeats to use, from 1.
    """
    with reporting_io():
        return cast("ADPR", load_run(run).fit(repeat).matcher.to_torch())


def _is_described_as(file: Path, origin: str) -> bool:
    """An ONNX file's description lies in its first bytes."""
    with file.open("rb") as stream:
        return origin.encode() in stream.read(4096)
