"""The `check` command: finds its targets, and what each is compared with."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from periroi.checking.findings import Finding, found, unless_unreadable
from periroi.checking.manifests import check_manifest
from periroi.checking.protocols import check_protocol
from periroi.choices import MANIFESTS, WORLDS, check_choice
from periroi.cropping.correct import apply_corrections
from periroi.data.folder import CORRECTIONS, MANIFEST, all_manifests, locate_manifest
from periroi.errors import PeriroiError, reporting_io
from periroi.io.files import AnyPath
from periroi.protocols.folder import is_protocol, protocols_of
from periroi.protocols.settings import SPLITS


@dataclass(frozen=True)
class CheckSummary:
    """The manifests and protocols checked, and what was found. `ok` means that no finding is an error.

    `written` holds the suspects.csv of each data set that a run checked.
    """

    ok: bool
    checked: list[Path]
    findings: list[Finding]
    written: list[Path] = field(default_factory=list)


def check(
    *targets: AnyPath,
    manifests: AnyPath = MANIFESTS,
    world: str | None = None,
    run: AnyPath | None = None,
    photos: AnyPath | None = None,
    device: str = "cpu",
    workers: int | None = None,
) -> CheckSummary:
    """Look for missing files, conflicting labels and leaks. Each target is also compared with the other data sets.

    A data set's new corrections are applied first.

    Args:
        targets: Data sets, which are checked with their protocols; protocol folders; or manifest files.
            With none, every data set is checked.
        manifests: The folder that holds the data sets.
        world: That of protocols without a protocol.json, which count as open unless their folder is named closed.
        run: A run, or "builtin". It finds photos that look like somebody else, and ids that look like one person.
        photos: Where the photos are now, if the run needs eyes cut again and they have moved.
        device: Where the run's network runs: "cpu", "cuda" or "cuda:N".
        workers: The cores for the run to use, by default all.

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
        files = [path for path in paths if not path.is_dir()]
        written: list[Path] = []
        if run:
            # Runs are slow to import, so a check without one does not load them.
            from periroi.checking.labels import LabelCheck
            from periroi.runs.run import load_run

            if not files:
                raise PeriroiError("--run checks the subjects of a data set, not a protocol. Name the data set.")
            label_check = LabelCheck(load_run(run, device), photos, workers, written)

        findings: list[Finding] = []
        for path in files:
            findings += unless_unreadable(path, _check_corrections(path), "error", "Its corrections cannot be applied")
        for path in paths:
            others = [other for other in everything.values() if other.is_dir() == path.is_dir() and other != path]
            findings += check_protocol(path, others, world) if path.is_dir() else check_manifest(path, others)
        for path in files if run else ():
            findings += unless_unreadable(
                path, label_check.check(path), "error", "The run could not check its subjects"
            )
    return CheckSummary(all(finding.level != "error" for finding in findings), paths, findings, written)


def _check_corrections(manifest: Path) -> Iterator[Finding]:
    path = manifest.with_name(CORRECTIONS)
    yield from found("error", "misfit", path, "Corrections that do not fit", apply_corrections(manifest))


def _expand(target: AnyPath, manifests: Path) -> list[Path]:
    """Return a target's manifest file, its protocol folders, or both."""
    for folder in (manifests / target, Path(target)):
        if folder.is_dir() and not (folder / MANIFEST).is_file() and is_protocol(folder):
            return [folder]
    manifest = locate_manifest(target, manifests)
    folder = manifest.parent
    if manifest.stem in SPLITS:  # A split is checked together with its fellows.
        return [folder.parent if folder.name.startswith("repeat-") else folder]
    if manifest.name != MANIFEST:
        return [manifest]
    beside = [folder] if is_protocol(folder) else []
    return [manifest, *beside, *protocols_of(folder)]
