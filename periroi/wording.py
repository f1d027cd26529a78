"""Phrases for messages."""

import os
import shlex
import subprocess
from collections.abc import Sequence


def count(number: int, noun: str) -> str:
    """Return "1 photo" or "1,200 photos"."""
    plural = "people" if noun == "person" else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def some(names: Sequence[str], most: int = 8) -> str:
    """List the first few names."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def quote(word: object) -> str:
    """Return a word as it must be typed in a command."""
    return subprocess.list2cmdline([str(word)]) if os.name == "nt" else shlex.quote(str(word))


def command(*words: object, manifests: object = "manifests") -> str:
    """Return a periroi command that can be pasted into a shell."""
    elsewhere = () if str(manifests) == "manifests" else ("--manifests", manifests)
    return " ".join(map(quote, ("periroi", *words, *elsewhere)))
