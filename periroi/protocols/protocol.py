"""From a manifest to train, val and test manifests that cannot leak."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from periroi.choices import MANIFESTS, listed
from periroi.cropping.correct import corrected_manifest
from periroi.data.folder import CROPS, layout_of
from periroi.errors import PeriroiError, reporting_io
from periroi.io.files import AnyPath, relative
from periroi.io.outputs import locked
from periroi.io.tables import column_name
from periroi.protocols import folder as on_disk
from periroi.protocols.exclusions import Exclusion, read_exclusion
from periroi.protocols.exports import Exports
from periroi.protocols.filters import parse_filter
from periroi.protocols.making import Made, Making
from periroi.protocols.settings import MAX_REPEATS, SPLITS, ProtocolSettings, parse_shares
from periroi.protocols.sharing import Rebuilt, read_shared
from periroi.protocols.staleness import refuse_stale
from periroi.protocols.world import SplitCounts
from periroi.protocols.worlds import world_named


@dataclass(frozen=True)
class ProtocolSummary:
    """What `protocol` wrote.

    `splits` describes the first repeat. `excluded` and `remaining` count the manifest's people, and
    `left_out` counts rows by reason. `unusable_pairs` are listed pairs that lack a crop, and
    `unknown_ids` are ids to exclude that fit nobody. With `folds`, each repeat is one. `rebuilt` says how a
    shared protocol was rebuilt. `shared` and `pair_listing` are the further files that were asked for.
    """

    name: str
    folder: Path
    world: str
    seed: int
    repeats: int
    filters: list[str]
    splits: dict[str, SplitCounts]
    excluded: int
    remaining: int
    unknown_ids: list[str]
    left_out: dict[str, int]
    unusable_pairs: int
    pair_rule: str
    folds: bool
    rebuilt: Rebuilt | None
    shared: Path | None
    pair_listing: Path | None


def protocol(
    name: AnyPath,
    *,
    manifests: AnyPath = MANIFESTS,
    out: AnyPath | None = None,
    world: str = "open",
    split: str | Sequence[float] | None = None,
    seed: int = 0,
    repeats: int = 1,
    classes: str = "eye",
    min_images: int | None = None,
    by_session: bool = False,
    where: str | Sequence[str] = (),
    all_photos: bool = False,
    exclude: AnyPath | Sequence[AnyPath] = (),
    pairs: AnyPath | None = None,
    enrol: str | Sequence[str] = (),
    probe: str | Sequence[str] = (),
    templates: int | None = None,
    matrix: str | None = None,
    folds: int | None = None,
    from_: AnyPath | None = None,
    share: AnyPath | None = None,
    list_pairs: AnyPath | None = None,
    force: bool = False,
) -> ProtocolSummary:
    """Split a data set into train, val and test, and write the protocol. A rerun keeps everybody in their split.

    With `share` or `list_pairs` and no other settings, a protocol that is already there is only read.
    `name` may then be the protocol's.

    Args:
        name: The data set's name, its folder or a manifest.
        manifests: The folder that holds the data sets.
        out: A name inside the data set's folder, or a path. By default it is the world's name, or "pairs".
        world: "open" splits people, and "closed" each class's photographs.
        split: Percentages for train, val and test, as "70/10/20" or a sequence. The default is the layout's.
        seed: The same seed gives the same split.
        repeats: How many random splits to write.
        classes: Whether a class is one "eye" or a "person".
        min_images: The photographs that a class needs: by default 1 in the open world, and 2 in the closed.
        by_session: In the closed world, test on sessions that training never sees.
        where: Filters that each row must pass, such as "distance<=5".
        all_photos: For FRGC, use every photo and both eyes, not the ADPR paper's subset.
        exclude: People to keep out: files, ids, NAME:train, NAME:val, NAME:test, NAME:all or NAME-subjects.
        pairs: A list of pairs to test on, in the form of LFW's pairs.txt.
        enrol: Filters for the references of val and test, such as "camera=a". By default, the rows that are no probes.
        probe: Filters for their probes. By default, the rows that are not enrolled.
        templates: Enrol up to this many photographs of each person, as one template for each eye.
        matrix: A column, such as "distance", each of whose values is also tested against each.
        folds: Write this many repeats, which together test everybody once.
        from_: Rebuild the protocol that this file shares.
        share: Also write this file, from which another holder of the photos can rebuild the protocol.
        list_pairs: Also write this file of the pairs of val and test, for an outside matcher to score.
        force: Draw the splits afresh, even of a protocol that was edited or made with other settings.

    Raises:
        PeriroiError: The data set, a file or a setting is wrong, or the splits could not be scored.
    """
    manifests = Path(manifests)
    kind = world_named(world, classes)
    _check_counts(templates, folds, repeats)
    shaping = split, seed, min_images, by_session, where, all_photos, exclude, enrol, probe, templates, matrix, folds
    has_settings = any(shaping) or repeats > 1 or classes != "eye"
    exports = Exports(Path(share) if share else None, Path(list_pairs) if list_pairs else None)
    with reporting_io():
        named = on_disk.find_protocol(name, manifests) if any(exports) else None
        if named and (has_settings or pairs or from_ or out):
            raise PeriroiError(f"{named} is a protocol already. Pass only --share or --list-pairs with it.")
        if named:
            return _summary(name, named, exports.of_stored(named, manifests), exports)

        manifest = corrected_manifest(name, manifests)
        shared = _shared_settings(Path(from_), has_settings, bool(pairs)) if from_ else None
        folder = _folder(manifest.parent, out or ("pairs" if pairs else shared.world if shared else world))
        if any(exports) and on_disk.is_protocol(folder) and not (has_settings or pairs or from_ or force):
            return _summary(name, folder, exports.of_stored(folder, manifests), exports)

        pairs_file = relative(Path(pairs), folder) if pairs else None
        exclusions = _read_exclusions(listed(exclude), manifests, folder)
        if from_ and shared:
            settings = msgspec.structs.replace(shared, shared=relative(Path(from_), folder), pairs=pairs_file)
        else:
            layout = "" if pairs else layout_of(manifest)
            settings = ProtocolSettings(
                world=world,
                split=kind.default_shares("" if folds else layout) if split is None else parse_shares(split),
                seed=seed,
                repeats=folds or repeats,
                classes=classes,
                min_images=kind.least_photographs if min_images is None else min_images,
                by_session=by_session,
                where=kind.filters(listed(where), "" if all_photos else layout),
                exclude=[exclusion.portable(folder) for exclusion in exclusions],
                pairs=pairs_file,
                enrol=[str(parse_filter(rule)) for rule in listed(enrol)],
                probe=[str(parse_filter(rule)) for rule in listed(probe)],
                templates=templates or 0,
                matrix=column_name(matrix or ""),
                folds=bool(folds),
            )
            kind.check_settings(settings)

        exports.claim(folder)
        with locked(folder):
            made = Making(str(name), manifest, manifests, folder, settings, exclusions).run(force)
        if any(exports):
            exports.of_stored(folder, manifests)
    return _summary(name, folder, made, exports)


def _summary(name: AnyPath, folder: Path, made: Made, exports: Exports) -> ProtocolSummary:
    settings = made.settings
    return ProtocolSummary(
        name=str(name),
        folder=folder,
        world=settings.world,
        seed=settings.seed,
        repeats=settings.repeats,
        filters=settings.where,
        splits=made.draws[0].counts,
        excluded=made.excluded,
        remaining=made.remaining,
        unknown_ids=made.unknown_ids,
        left_out=made.left_out,
        unusable_pairs=made.world.unusable_pairs() or 0,
        pair_rule=made.world.pair_rule,
        folds=settings.folds,
        rebuilt=made.rebuilt,
        shared=exports.shared,
        pair_listing=exports.pair_listing,
    )


def _check_counts(templates: int | None, folds: int | None, repeats: int) -> None:
    if templates is not None and templates < 1:
        raise PeriroiError(f"--templates must be 1 or more, not {templates}.")
    if folds is not None and not 2 <= folds <= MAX_REPEATS:
        raise PeriroiError(f"--folds must be 2 to {MAX_REPEATS}, not {folds}.")
    if folds and repeats != 1:
        raise PeriroiError("Each fold is a repeat. Pass --folds or --repeats, not both.")


def _shared_settings(file: Path, has_settings: bool, has_pairs: bool) -> ProtocolSettings:
    if has_settings:
        raise PeriroiError(f"{file} holds all the protocol's settings. With --from, leave out the others.")
    settings = read_shared(file).about.settings
    if bool(settings.pairs) != has_pairs:
        remedy = "Pass the same list with --pairs" if settings.pairs else "Leave out --pairs"
        raise PeriroiError(f"{file} was made {'with' if settings.pairs else 'without'} a pair list. {remedy}.")
    return settings


def _folder(dataset: Path, out: AnyPath) -> Path:
    """A bare name lies in the data set's folder; anything else is a path."""
    folder = dataset / out if os.fspath(out) == Path(out).name else Path(out)
    if dataset.resolve().is_relative_to(folder.resolve()) or folder.resolve() == (dataset / CROPS).resolve():
        raise PeriroiError(f"{folder} holds the data set itself. Pass --out with a folder for the protocol alone.")
    return folder


def _read_exclusions(texts: list[str], manifests: Path, folder: Path) -> list[Exclusion]:
    exclusions = [read_exclusion(text, manifests) for text in texts]
    for exclusion in exclusions:
        if exclusion.dataset and any(path.resolve().is_relative_to(folder.resolve()) for path in exclusion.files):
            raise PeriroiError(f"--exclude {exclusion.text} reads the protocol that it would replace. Pass --out too.")
        for file in exclusion.files[:1]:
            if file.stem in SPLITS:
                refuse_stale(file.parent.parent if file.parent.match("repeat-*") else file.parent)
    return exclusions
