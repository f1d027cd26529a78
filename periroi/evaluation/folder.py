"""Where a report goes, and what it may replace."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from periroi.errors import PeriroiError
from periroi.evaluation.study import FORMAT_VERSION
from periroi.experiment import Experiment
from periroi.io.files import read_versioned
from periroi.runs import Run
from periroi.wording import changes

METRICS, PAGE = "metrics.json", "report.html"


def default_folder(runs: dict[str, Run], experiment: Experiment) -> Path:
    (_, first), *others = runs.items()
    name = "report" + "".join(f"-vs-{name}" for name, _ in others)
    if first.protocol != experiment.folder.resolve():
        name += "-on-" + re.sub(r"[/\\]", "-", experiment.name)
    return first.folder / name[:200]


def replaceable(folder: Path, settings: Mapping[str, object], force: bool) -> list[str]:
    """Return the files of the earlier report, unless the same command would not have written it."""
    if (folder / METRICS).is_file() and b'"periroi-metrics"' in (folder / METRICS).read_bytes():
        old = read_versioned(folder / METRICS, FORMAT_VERSION, {"settings": dict, "files": [str]})
        more = old["settings"].get("scores") == "none" or settings["scores"] == "all"  # Then no export is lost.
        before = old["settings"] | ({"scores": settings["scores"]} if more else {})
        problem = (changed := changes(before, settings)) and f"was made with other settings ({changed})"
    else:
        old = {"files": []}
        problem = "holds other files" if folder.is_dir() and any(n[0] != "." for n in os.listdir(folder)) else ""
    if problem and not force:
        raise PeriroiError(f"{folder} {problem}. Pass --force to write there, or another --out.")
    return list(old["files"])
