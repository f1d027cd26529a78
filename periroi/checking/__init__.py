"""Validates manifests and protocols, whoever wrote or edited them."""

from dataclasses import dataclass
from pathlib import Path

from periroi import store
from periroi.checking.findings import Finding
from periroi.checking.manifests import check_manifest
from periroi.checking.protocols import check_protocol
from periroi.choices import MANIFESTS, WORLDS, check_choice
from periroi.errors import PeriroiError, reporting_io
from periroi.io.files import AnyPath
from periroi.protocols import folder as on_disk
from periroi.protocols.settings import SPLITS


@dataclass(frozen=True)
class CheckSummary:
    """The manifests and protocols checked, and what was found. `ok` means that no finding is an error."""

    ok: bool
    checked: list[Path]
    findings: list[Finding]


def check(*targets: AnyPath, manifests: AnyPath = MANIFESTS, world: str | None = None) -> CheckSummary:
    """Check data sets with their protocols, protocol folders, or manifest files; by default all in `manifests`.

    Each is also compared with the other data sets. `world` is for protocols without a protocol.json,
    which count as open unless their folder is named closed.
    """
    manifests = Path(manifests)
    if world:
        check_choice("world", world, WORLDS)
    with reporting_io():
        known = store.all_manifests(manifests)
        if not (targets or known):
            raise PeriroiError(f"{manifests} holds no data set. Name a manifest, or make one with periroi crop.")
        paths = [*dict.fromkeys(path for target in targets or known for path in _expand(target, manifests))]
        everything = {path.resolve(): path for path in (*(p for m in known for p in _expand(m, manifests)), *paths)}
        findings: list[Finding] = []
        for path in paths:
            others = [other for other in everything.values() if other.is_dir() == path.is_dir() and other != path]
            findings += check_protocol(path, others, world) if path.is_dir() else check_manifest(path, others)
    return CheckSummary(all(finding.level != "error" for finding in findings), paths, findings)


def _expand(target: AnyPath, manifests: Path) -> list[Path]:
    """Return a target's manifest file, its protocol folders, or both."""
    for folder in (manifests / target, Path(target)):
        if folder.is_dir() and not (folder / store.MANIFEST).is_file() and on_disk.is_protocol(folder):
            return [folder]
    manifest = store.find_manifest(target, manifests)
    folder = manifest.parent
    if manifest.stem in SPLITS:  # A split is checked together with its fellows.
        return [folder.parent if folder.name.startswith("repeat-") else folder]
    beside = [folder] if on_disk.is_protocol(folder) else []
    return [manifest, *(beside + on_disk.protocols_of(folder) if manifest.name == store.MANIFEST else [])]
