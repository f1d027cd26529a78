"""The matcher of docs/architecture.md goes through every command that takes a run."""

import re
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from helpers import invent_photos, rows
from scenes import read_rgb
from test_metrics import exact_eer

import periroi
from periroi.matchers.registry import KINDS, Kind
from periroi.protocols.loading import load_protocol
from periroi.runs.fitting import Fitting

PAGE = (Path(__file__).parent.parent / "docs/architecture.md").read_text("utf-8")


@pytest.fixture
def thumbnails(monkeypatch):
    example = re.search(r"(?s)```python\n(.*?)```", PAGE)[1]
    assert len(example.splitlines()) <= 10
    module = types.ModuleType("example")
    exec(example, vars(module))
    monkeypatch.setitem(sys.modules, "example", module)
    monkeypatch.setitem(KINDS, "thumbnails", Kind("example:Thumbnails", "thumbnails"))
    periroi.crop("a", **invent_photos("a", range(9)))


def fitted(**options):
    folder = periroi.protocol("a", **options).folder
    protocol = load_protocol(folder, Path("manifests"), None, ["train", "val"])
    return Fitting("thumbnails", protocol, Path("run"), {"seed": 0}, workers=1).run(force=False, started=0).run


def test_a_method_of_ten_lines_is_evaluated_and_used(thumbnails):
    run = fitted(split="34/33/33")
    test = rows("manifests/a/open/test.csv")
    files = [Path("manifests/a/open", row["path"]) for row in test]
    correlations = np.corrcoef([read_rgb(file)[::4, ::4].mean(2).ravel() for file in files])
    scores = {True: [], False: []}
    for a, b in zip(*np.triu_indices(len(test), 1), strict=True):
        if test[a]["side"] == test[b]["side"]:
            scores[test[a]["subject"] == test[b]["subject"]].append(correlations[a, b])

    assert periroi.evaluate(run, workers=1).eer == pytest.approx(exact_eer(scores[True], scores[False]), abs=1e-6)
    assert periroi.compare(run, files[0], files[2]).score == pytest.approx(correlations[0, 2], abs=1e-5)
    assert periroi.identify(run, files[0], gallery="a", workers=1).candidates[0].subject == test[0]["subject"]
    assert periroi.embed(run, "a", workers=1).dimensions == 40 * 30
    with pytest.raises(periroi.PeriroiError, match="no network"):
        periroi.export(run)


def test_it_serves_in_the_closed_world_too(thumbnails):
    summary = periroi.evaluate(fitted(world="closed"), workers=1)
    assert (summary.genuine, summary.impostor) == (18, 18 * 17)
    assert summary.rank1 > 0.8
