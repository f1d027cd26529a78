"""Follows the how-to pages' commands as they stand."""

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


def test_your_own_method():
    periroi.crop("study", size=(32, 24), **invent_photos("study", range(10)))
    periroi.protocol("study")
    assert "No leak check was possible" in follow("your-own-method")
    assert len(rows("scores.csv")) == len(rows("pairs.csv"))
