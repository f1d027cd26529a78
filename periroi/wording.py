"""Phrases for messages."""

import os
import re
import shlex
import subprocess
import zlib
from collections.abc import Sequence


def count(number: int, noun: str) -> str:
    """Return "1 photo" or "1,200 photos"."""
    plural = "people" if noun == "person" else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def some(names: Sequence[str], most: int = 8) -> str:
    """List the first few names."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def count_with_some(names: Sequence[str], noun: str) -> str:
    """Return "5 people (ann, bob, eve and 2 more)", or "" for none."""
    return f"{count(len(names), noun)} ({some(names, 3)})" if names else ""


def file_name(*parts: str) -> str:
    """Join users' texts into a name that is safe for a file. Different texts stay different."""
    safe = (re.sub(r"[^\w.-]|^\.", lambda mark: f"+{ord(mark[0]):x}", part) for part in parts)
    return "-".join(part if len(part) <= 60 else f"{part[:50]}~{zlib.crc32(part.encode()):08x}" for part in safe)


def quote(word: object) -> str:
    """Return a word as it must be typed in a command."""
    return subprocess.list2cmdline([str(word)]) if os.name == "nt" else shlex.quote(str(word))


def command(*words: object, manifests: object = "manifests") -> str:
    """Return a periroi command that can be pasted into a shell."""
    elsewhere = () if str(manifests) == "manifests" else ("--manifests", manifests)
    return " ".join(map(quote, ("periroi", *words, *elsewhere)))
