"""How the commands that are given a data set bring its manifest up to date with its corrections.csv.

Laying corrections on needs the image libraries, so a data set without any does not load them.
"""

from pathlib import Path

from periroi.cropping.corrections.applied import Applied
from periroi.data.folder import CORRECTIONS, MANIFEST, has_new_corrections, is_dataset, locate_manifest
from periroi.errors import PeriroiError
from periroi.io.files import AnyPath
from periroi.io.outputs import locked
from periroi.wording import some


def apply_corrections(manifest: Path) -> list[str]:
    """Apply the corrections beside a manifest, if they are new. Return those that do not fit, each with its reason."""
    folder = manifest.parent
    if manifest.name != MANIFEST:
        return []
    if has_new_corrections(folder) or ((folder / CORRECTIONS).is_file() and not is_dataset(folder)):
        from periroi.cropping.corrections.apply import apply

        with locked(folder):
            apply(folder)
    return Applied.of(folder).misfits


def corrected_manifest(name: AnyPath, manifests: Path) -> Path:
    """Do as `find_manifest` does, for a command that has no place to report a misfit. A new one stops it, once."""
    manifest = locate_manifest(name, manifests)
    reported = Applied.of(manifest.parent).misfits
    if misfits := [misfit for misfit in apply_corrections(manifest) if misfit not in reported]:
        raise PeriroiError(
            f"Some rows of {manifest.with_name(CORRECTIONS)} do not fit: {some(misfits, 3)}. "
            "The others were applied. To go on without these, run the same command again."
        )
    return manifest
