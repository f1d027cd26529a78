"""Follows the how-to pages' commands as they stand."""

import json
import re
import shlex
from pathlib import Path

from helpers import cli, invent_photos, rows

import periroi

DOCS = Path(__file__).parent.parent / "docs"


def follow(page):
    """Run a page's shell and Python blocks in order, and return what the commands printed."""
    printed = ""
    names = {}
    for language, block in re.findall(r"(?s)```(sh|python)\n(.*?)```", (DOCS / f"{page}.md").read_text("utf-8")):
        if language == "python":
            exec(block, names)
            continue
        for line in block.splitlines():
            result = cli(*shlex.split(line, comments=True)[1:])
            assert result.exit_code == 0, result.output
            printed += result.stdout
    return printed


def test_a_papers_whole_design(trees):
    Path("UBIPr").symlink_to(trees / "ubipr")
    assert "significant" in follow("a-papers-experiment")
    stored = json.loads(Path("paper/metrics.json").read_text())
    assert [*stored["runs"]] == ["resnet", "mobilenet", "fusion"]
    assert all(run["leak_checked"] for run in stored["runs"].values()) and stored["auc"] > 0.75
    assert len(stored["differences"]) == 3
    assert {*stored["matrix"]["cells"]["fusion"]["4"]} == {"5", "6", "7", "8"}
    page = (DOCS / "a-papers-experiment.md").read_text("utf-8")
    assert all(Path("paper", name).is_file() for name in re.findall(r"`([\w/-]+\.(?:tex|pdf|json|html))`", page))


def test_your_own_method():
    periroi.crop("study", size=(32, 24), **invent_photos("study", range(10)))
    periroi.protocol("study")
    assert "No leak check was possible" in follow("your-own-method")
    assert len(rows("scores.csv")) == len(rows("pairs.csv"))
