"""A folder per person, and flat folders whose names mean nothing."""

from collections.abc import Sequence
from pathlib import Path

from periroi.datasets.record import Reader, Record

# Folders with these names group people or photos; they are not people.
_GROUPS = {
    *("train", "training", "val", "valid", "validation", "dev", "eval", "test", "testing", "gallery", "probe"),
    *("probes", "male", "female", "images", "photos"),
}


def is_folders(sources: Sequence[str]) -> bool:
    return any("/" in source for source in sources)


def read_folders(root: Path, sources: Sequence[str]) -> Reader:
    """Read PERSON/photo or PERSON/SESSION/photo, below any folders that only wrap or group them."""
    folders = {source.rpartition("/")[0] for source in sources} - {""}
    paths = [_names(folder) for folder in folders]
    wrappers = 0
    while all(len(path) > wrappers + 1 for path in paths) and len({path[wrappers] for path in paths}) == 1:
        wrappers += 1

    def read(source: str) -> Record:
        names = _names(source.rpartition("/")[0])[wrappers:]
        return Record(source, dict(zip(("subject", "session"), names, strict=False)))

    return read


def read_flat(root: Path, sources: Sequence[str]) -> Reader:
    """Read photos of unknown people."""
    return Record


def _names(folder: str) -> list[str]:
    return [name for name in folder.split("/") if name.lower() not in _GROUPS]
