"""Work that is kept only to save time: decoded pixels, features, and eyes cut again with another region."""

import functools
import os
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from periroi.io.files import digest

CACHE = ".cache"
KEPT_DAYS = 30


def user_cache() -> Path:
    return Path(os.environ.get("PERIROI_CACHE") or platformdirs.user_cache_dir("periroi"))


@dataclass(frozen=True)
class Cache:
    """A data set's cache. It lies in the data set's folder or, where that is read-only, in the user's cache."""

    dataset: Path

    def entry(self, name: str) -> Path:
        """Return the place of a file or folder, and mark it as in use."""
        path = self._folder / name
        with suppress(OSError):
            os.utime(path)
        return path

    def clear(self) -> None:
        """Delete every entry. They are biometric data, so they must not outlive the crops."""
        for folder in self._places():
            shutil.rmtree(folder, ignore_errors=True)

    @functools.cached_property
    def _folder(self) -> Path:
        beside, elsewhere = self._places()
        for folder in (beside, *elsewhere.parent.glob("*")):
            _prune(folder)
        try:
            beside.mkdir(exist_ok=True)
            tempfile.TemporaryFile(dir=beside).close()
        except OSError:
            elsewhere.mkdir(mode=0o700, parents=True, exist_ok=True)
            return elsewhere
        return beside

    def _places(self) -> tuple[Path, Path]:
        name = digest(os.fsencode(self.dataset.resolve()))[:16]
        return self.dataset / CACHE, user_cache() / "datasets" / name


def _prune(folder: Path) -> None:
    """Delete the entries that no command has used for KEPT_DAYS."""
    oldest = time.time() - KEPT_DAYS * 24 * 3600
    for path in folder.glob("*"):
        with suppress(OSError):  # It is read-only, or another command was quicker.
            if path.stat().st_mtime >= oldest:
                continue
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
