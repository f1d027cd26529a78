"""Stored records: the typed, versioned JSON file that describes each of periroi's folders."""

import importlib
import json
from pathlib import Path
from typing import Any, ClassVar, Self

import msgspec

from periroi.errors import PeriroiError
from periroi.io.files import replacing


class StoredRecord(msgspec.Struct, frozen=True, kw_only=True):
    """A subclass names its `FORMAT` and its fields. A field that a later release adds needs a default.

    `versions` are those of periroi and the libraries that shaped the folder. They are kept for the
    reader of a paper, and never make an output out of date.
    """

    FORMAT: ClassVar[str]
    FORMAT_VERSION: ClassVar[int] = 1

    versions: dict[str, str] = {}

    @classmethod
    def is_at(cls, path: Path) -> bool:
        """Whether a file is a record of this kind. Other tools use the same file names."""
        try:
            with path.open("rb") as file:
                return f'"{cls.FORMAT}"'.encode() in file.read(2**16)
        except OSError:
            return False

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a record, unless it is damaged or in a later format."""
        try:
            content = json.loads(path.read_bytes())
            if msgspec.convert(content, _Head).format_version > cls.FORMAT_VERSION:
                raise PeriroiError(f"{path} was written by a newer periroi. Upgrade periroi to use it.")
            return msgspec.convert(content, cls)
        except (ValueError, msgspec.ValidationError) as error:
            raise PeriroiError(f"{path} is damaged ({error}). Delete it, and make it again with --force.") from None

    def write(self, path: Path) -> None:
        content = {"format": self.FORMAT, "format_version": self.FORMAT_VERSION, **as_json(self)}
        with replacing(path, durable=True) as partial:
            partial.write_bytes(json.dumps(content, indent=2).encode() + b"\n")

    def replace(self, **changes: object) -> Self:
        return msgspec.structs.replace(self, **changes)

    def says_the_same(self, other: Self | None) -> bool:
        """Whether two records are equal but for their versions."""
        return other is not None and self == other.replace(versions=self.versions)


class _Head(msgspec.Struct):
    format_version: int


def as_json(value: object) -> dict[str, Any]:
    """Return a record or a mapping as it would come back from its file: with lists in place of tuples."""
    content: dict[str, Any] = json.loads(json.dumps(msgspec.to_builtins(value)))
    return content


def versions_of(*libraries: str) -> dict[str, str]:
    """Return the versions of periroi and of some modules."""
    return {name: str(importlib.import_module(name).__version__) for name in ("periroi", *libraries)}
