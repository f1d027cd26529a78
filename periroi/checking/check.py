"""The `check` command: finds its targets, and what each is compared with."""

from dataclasses import dataclass
from pathlib import Path

from periroi.checking.findings import Finding
from periroi.checking.manifests import check_manifest
from periroi.checking.protocols import check_protocol
from periroi.choices import MANIFESTS, WORLDS, check_choice
from periroi.data.folder import MANIFEST, all_manifests, find_manifest
from periroi.errors import PeriroiError, reporting_io
from periroi.io.files import AnyPath
from periroi.protocols.folder import is_protocol, protocols_of
from periroi.protocols.settings import SPLITS


@dataclass(frozen=True)
class CheckSummary:
    """The manifests and protocols checked, and what was found. `ok` means that no finding is an error."""

    ok: bool
    checked: list[Path]
    findings: list[Finding]


def check(*targets: AnyPath, manifests: AnyPath = MANIFESTS, world: str | None = None) -> CheckSummary:
    """Look for missing files, conflicting labels and leaks. Each target is also compared with the other data sets.

    Args:
        targets: Data sets, which are checked with their protocols; protocol folders; or manifest files.
            With none, every data set is checked.
        manifests: The folder that holds the data sets.
        world: That of protocols without a protocol.json, which count as open unless their folder is named closed.

    Raises:
        PeriroiError: A target cannot be found or read. Faults in what can be read are findings.
    """
    manifests = Path(manifests)
    if world:
        check_choice("world", world, WORLDS)
    with reporting_io():
        known = all_manifests(manifests)
        if not (targets or known):
            raise PeriroiError(f"{manifests} holds no data set. Name a manifest, or make one with periroi crop.")
        paths = [*dict.fromkeys(path for target in targets or known for path in _expand(target, manifests))]
        neighbours = [path for manifest in known for path in _expand(manifest, manifests)]
        everything = {path.resolve(): path for path in (*neighbours, *paths)}
        findings: list[Finding] = []
        for path in paths:
            others = [other for other in everything.values() if other.is_dir() == path.is_dir() and other != path]
            findings += check_protocol(path, others, world) if path.is_dir() else check_manifest(path, others)
    return CheckSummary(all(finding.level != "error" for finding in findings), paths, findings)


def _expand(target: AnyPath, manifests: Path) -> list[Path]:
    """Return a target's manifest file, its protocol folders, or both."""
    for folder in (manifests / target, Path(target)):
        if folder.is_dir() and not (folder / MANIFEST).is_file() and is_protocol(folder):
            return [folder]
    manifest = find_manifest(target, manifests)
    folder = manifest.parent
    if manifest.stem in SPLITS:  # A split is checked together with its fellows.
        return [folder.parent if folder.name.startswith("repeat-") else folder]
    if manifest.name != MANIFEST:
        return [manifest]
    beside = [folder] if is_protocol(folder) else []
    return [manifest, *beside, *protocols_of(folder)]
