"""A data set's folder, and the dataset.json that describes it."""

from pathlib import Path
from typing import Any

from periroi.errors import PeriroiError
from periroi.io.files import AnyPath, file_hash, read_versioned, write_json
from periroi.wording import changes, quote

FORMAT = "periroi-dataset"
FORMAT_VERSION = 1
DESCRIPTION, MANIFEST, REJECTED, CROPS = "dataset.json", "manifest.csv", "rejected.csv", "crops"
LEDGER = ".ledger.sqlite"

_SHAPE = {
    "source_root": str,
    "settings": {"layout": str, "reference": str, "extent": [float], "size": [int], "level": bool},
}

Description = dict[str, Any]


def dataset_folder(manifests: Path, name: str) -> Path:
    """Return where the data set of this name lies."""
    if not name.strip(". ") or any(mark in name for mark in "/\\:"):
        raise PeriroiError(f"{name!r} cannot name a data set. Pass --name with a plain name, such as study.")
    return manifests / name


def find_manifest(name: AnyPath, manifests: Path) -> Path:
    """Return the manifest of a data set, given its name, its folder or the CSV file itself."""
    for path in (manifests / name / MANIFEST, Path(name) / MANIFEST, Path(name)):
        if path.is_file():
            return path
    if is_dataset(manifests / name):
        raise PeriroiError(f"The cropping of {name} has not finished. Run its periroi crop command again.")
    known = ", ".join(path.parent.name for path in all_manifests(manifests)) or "none"
    raise PeriroiError(
        f"There is no data set {str(name)!r} in {manifests} (it holds: {known}). "
        f"Make it with: periroi crop PHOTOS --name {quote(Path(name).name or 'NAME')}"
    )


def all_manifests(manifests: Path) -> list[Path]:
    return sorted(manifests.glob(f"*/{MANIFEST}"))


def is_dataset(folder: Path) -> bool:
    """Whether periroi wrote this folder. Other tools write a dataset.json too."""
    try:
        with (folder / DESCRIPTION).open("rb") as file:
            return FORMAT.encode() in file.read(2**16)
    except OSError:
        return False


def enclosing_dataset(path: Path) -> Path | None:
    """Return the data set that `path` is or lies in, if any."""
    return next(filter(is_dataset, (path, *path.parents)), None)


def read_description(folder: Path) -> Description:
    """Return a folder's dataset.json, or nothing where periroi wrote none."""
    return read_versioned(folder / DESCRIPTION, FORMAT_VERSION, _SHAPE) if is_dataset(folder) else {}


def layout_of(manifest: Path) -> str:
    """Return the layout that a manifest was cropped from, or nothing for one that a user wrote."""
    return str(read_description(manifest.parent).get("settings", {}).get("layout", ""))


def write_description(folder: Path, description: Description) -> None:
    write_json(folder / DESCRIPTION, {"format": FORMAT, "format_version": FORMAT_VERSION} | description)


def claim(folder: Path, description: Description, force: bool) -> None:
    """Mark a folder as a data set before crops go into it, so that they are never taken for photos."""
    if not force:
        _check_replaceable(folder, description)
    if not read_description(folder):
        write_description(folder, description)


def _check_replaceable(folder: Path, new: Description) -> None:
    """Refuse to replace a manifest that the same command would not have written."""
    manifest, old = folder / MANIFEST, read_description(folder)
    if not (manifest.exists() or (not old and any((folder / name).exists() for name in (DESCRIPTION, REJECTED)))):
        return
    before, after = ({"source": described.get("source"), **described.get("settings", {})} for described in (old, new))
    if not old:
        problem = "holds files that periroi did not write"
    elif before["source"] != after["source"] and not changes(old["settings"], new["settings"]):
        problem = f"was cropped from {before['source']}. If the photos have only moved, --force keeps their crops"
    elif changed := changes(before, after):
        problem = f"was made with other settings ({changed})"
    elif old.get("labels") and not new["labels"]:
        problem = f"was made with --labels {old['labels']}, and would lose them"
    elif old.get("manifest_hash") not in (None, file_hash(manifest)):
        problem = f"has a {MANIFEST} that was edited, and the edits would be lost"
    else:
        return
    raise PeriroiError(f"{folder} {problem}. Pass --force to replace it, or --name to write another data set.")
