"""The `review` command: serves the page until the user finishes, and then applies the corrections."""

import os
import sys
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from periroi.choices import MANIFESTS
from periroi.cropping.correct import apply_corrections
from periroi.data.folder import CORRECTIONS, MANIFEST, locate_manifest
from periroi.errors import PeriroiError, reporting_io
from periroi.io.files import AnyPath
from periroi.reviewing.server import serving
from periroi.reviewing.session import Session
from periroi.wording import command


@dataclass(frozen=True)
class ReviewSummary:
    """What `review` did.

    Attributes:
        name: The data set's, as it was given.
        file: Its corrections.csv.
        manifest: Its manifest, which now holds the corrections.
        changes: How many were made on the page, and not undone.
        corrections: The rows of the file.
        misfits: Those that do not fit, each with its reason.
    """

    name: str
    file: Path
    manifest: Path
    changes: int
    corrections: int
    misfits: list[str]


def review(
    name: AnyPath,
    *,
    manifests: AnyPath = MANIFESTS,
    port: int = 0,
    browser: bool = True,
    ready: Callable[[str], object] = print,
) -> ReviewSummary:
    """Serve a page for mending a data set's crops and labels, until Finish is pressed there, or Ctrl-C here.

    Each change is saved at once to the data set's corrections.csv. At the end they are put into its manifest.

    Args:
        name: The data set's name or folder.
        manifests: The folder that holds the data sets.
        port: The port on 127.0.0.1, or 0 for a free one.
        browser: Whether to open the page in the user's browser.
        ready: Is called with the page's address, which holds the secret token.

    Raises:
        PeriroiError: periroi did not crop the data set, its manifest was edited, or its corrections cannot be read.
    """
    with reporting_io():
        manifest = locate_manifest(name, Path(manifests))
        if manifest.name != MANIFEST:
            whole = command("review", "NAME", manifests=manifests)
            raise PeriroiError(f"{manifest} is not a data set's own manifest. Name the data set: {whole}")
        session = Session(manifest.parent)
        check_command = command("check", name, "--run", "builtin", manifests=manifests)
        with serving(session, port, check_command) as site, suppress(KeyboardInterrupt):
            ready(site.address)
            if browser and _has_screen():
                threading.Thread(target=webbrowser.open, args=[site.single_use_address], daemon=True).start()
            while not site.finished.wait(0.2):  # On Windows, Ctrl-C cannot end a wait that has no limit.
                pass
        misfits = apply_corrections(manifest)
        rows = len(session.state().written)
    return ReviewSummary(str(name), manifest.with_name(CORRECTIONS), manifest, session.changes, rows, misfits)


def _has_screen() -> bool:
    """Without one, Python would start a text browser in the terminal."""
    return sys.platform in ("win32", "darwin") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
