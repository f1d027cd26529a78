"""Lays corrections over the detected tables, and cuts the eyes that they move."""

import json
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from periroi.cropping.corrections.applied import Applied
from periroi.cropping.corrections.eyes import Misplaced, Moves, moves_of, place_eyes
from periroi.cropping.corrections.fitting import Misfit
from periroi.cropping.corrections.labels import is_dropped, relabelled
from periroi.cropping.corrections.table import Cells, Correction
from periroi.cropping.corrections.uncorrected import Uncorrected, detected_eyes
from periroi.cropping.job import Cropper, crop_path, eye_cells
from periroi.cropping.tables import Counts, Tables, writing
from periroi.data.columns import FINGERPRINT
from periroi.data.fingerprints import fingerprint
from periroi.data.folder import CORRECTIONS
from periroi.data.manifest import with_empty
from periroi.errors import PeriroiError, Rejected
from periroi.geometry import Side
from periroi.io.files import digest
from periroi.io.images import read_file
from periroi.io.photos import Photo

# Gives a photo's name, population and labels for one side. It raises a PeriroiError where they cannot be read.
LabelsOf = Callable[[str, Side], Cells]

CHANGED = (
    "the photo has changed since the row was written, so its landmarks are not used; its labels and drop still are. "
    "Correct the photo again in periroi review, or delete the row"
)


class Overlaid(NamedTuple):
    """The `counts` of the corrected tables, and the record to keep. `recut` counts the crops that are new."""

    counts: Counts
    applied: Applied
    recut: int


def overlay(
    detected: Tables, target: Tables, corrections: list[Correction], cropper: Cropper, labels_of: LabelsOf
) -> Overlaid:
    """Write the corrected tables to `target`. A correction that does not fit is left out, and recorded."""
    path = cropper.folder / CORRECTIONS
    uncorrected = Uncorrected.read(detected)

    # Move and add eyes.
    by_photo = defaultdict(list)
    for correction in uncorrected.fit(corrections, cropper.root, path)[0]:
        if correction.source:
            by_photo[correction.source].append(correction)
    rows_by_photo = defaultdict(list)
    for row in uncorrected.rows.filter(pl.col("source").is_in([*by_photo])).iter_rows(named=True):
        rows_by_photo[row["source"]].append(row)
    mender = _Mender(cropper, labels_of)
    new_rows = [row for source, own in by_photo.items() for row in mender.new_rows(own, rows_by_photo[source])]
    rows, rejections = _with_rows(uncorrected, new_rows)

    # Relabel, then drop. An added eye may have brought a person who had none, so the names are fitted again.
    corrections, unknown = Uncorrected(rows, rejections).fit(corrections, cropper.root, path)
    rows = relabelled(rows, corrections, path)
    dropped = is_dropped(corrections, path)
    drops = rows.filter(dropped).select("source", "side", reason=pl.lit("dropped"), detail=pl.lit(f"by {CORRECTIONS}"))
    rejections = pl.concat([rejections, drops]).sort("source", maintain_order=True)

    with writing(target, rows.columns) as writer:
        for row in rows.filter(~dropped).iter_rows(named=True):
            writer.write_row(row)
        for rejection in rejections.iter_rows():
            writer.write_rejection(*rejection)
    return Overlaid(writer.counts, mender.applied(unknown), mender.recut)


def open_photo(cropper: Cropper, source: str, source_hash: str) -> Photo:
    """Open a photo that must still have the bytes that it was cropped from."""
    data = read_file(cropper.root / source)
    if digest(data) != source_hash:
        raise Rejected("unreadable", "it has changed since it was cropped")
    return Photo.from_bytes(data, cropper.survey.whites)


def hash_now(cropper: Cropper, source: str, rows: list[Cells]) -> str:
    """Return a photo's source_hash: that of its rows, or else of its file. It is empty where there is neither."""
    if rows:
        return rows[0]["source_hash"]
    with suppress(Rejected):
        return digest(read_file(cropper.root / source))
    return ""


def first_hash(correction: Correction, applied: Applied) -> str:
    """Return the source_hash of the photo for which a correction was written, or nothing if that is not known yet."""
    return correction.source_hash or applied.photos.get(correction.key, "")


class _Mender:
    """Gives each photo's new rows. It cuts only those that the last overlay did not."""

    def __init__(self, cropper: Cropper, labels_of: LabelsOf) -> None:
        self._cropper = cropper
        self._labels_of = labels_of
        self._misfits: list[Misfit] = []
        self._earlier = Applied.of(cropper.folder)
        self._new = Applied()
        self.recut = 0

    def applied(self, other_misfits: list[Misfit]) -> Applied:
        in_order = sorted([*self._misfits, *other_misfits], key=lambda misfit: misfit.correction.row)
        reasons = {misfit.correction.key: misfit.reason for misfit in in_order}
        return self._new.replace(misfits=[*map(str, in_order)], reasons=reasons)

    def new_rows(self, corrections: list[Correction], rows: list[Cells]) -> list[Cells]:
        """Return the rows that one photo's corrections change or add, before any relabelling."""
        source = corrections[0].source
        first_hashes = (first_hash(correction, self._earlier) for correction in corrections)
        source_hash = hash_now(self._cropper, source, rows) or next(filter(None, first_hashes), "")
        moving = [row for row in corrections if self._is_of_this_photo(row, source_hash) and row.landmarks]
        own = {row["side"]: row for row in rows if row["face"] == "0"}

        sides = {*own, *(row.side for row in moving)}
        for correction in corrections:
            if correction.side not in ("", *sides) and (correction.labels or (correction.drop and own)):
                reason = f"it has no {correction.side} eye. Sides are the subject's own; mend it, or delete the row"
                self._misfits.append(Misfit(correction, reason))
        if not (moves := moves_of(moving, detected_eyes(rows))):
            return []
        try:
            dropped = sorted(row.side for row in corrections if row.drop)
            added = {str(side): self._added(source, side, source_hash) for side in moves if side not in own}
            cut = self._cut(source, source_hash, [*own.values()], moves, dropped)
        except Misplaced as fault:
            self._refuse(moving, str(fault))
            return []
        except PeriroiError as fault:
            self._refuse(moving, f"the photo cannot be cut again ({fault}). Put it back, and run periroi crop again")
            return []
        return [(own | added)[cells["side"]] | cells for cells in cut]

    def _refuse(self, corrections: list[Correction], reason: str) -> None:
        for correction in corrections:
            self._misfits.append(Misfit(correction, reason))
            if not first_hash(correction, self._earlier):  # It may be meant for a photo that is still to be cropped.
                self._new.photos.pop(correction.key, None)

    def _is_of_this_photo(self, correction: Correction, source_hash: str) -> bool:
        written_for = first_hash(correction, self._earlier) or source_hash
        if written_for and not correction.source_hash:
            self._new.photos[correction.key] = written_for
        if written_for != source_hash:
            self._misfits.append(Misfit(correction, CHANGED))
        return written_for == source_hash

    def _added(self, source: str, side: Side, source_hash: str) -> Cells:
        labels = self._labels_of(source, side)
        self._new.added[f"{side}/{source}"] = labels
        return labels | {"side": side, "source_hash": source_hash, "face": "0"}

    def _cut(self, source: str, source_hash: str, rows: list[Cells], moves: Moves, dropped: list[str]) -> list[Cells]:
        """Return the measured cells of the eyes that change."""
        detected = detected_eyes(rows)
        settings = self._cropper.settings.as_json(), self._cropper.survey.whites
        shape = json.dumps([source, source_hash, settings, repr(detected), moves, dropped], sort_keys=True)
        key = digest(shape.encode())[:16]
        cut = self._earlier.cuts.get(key)
        if cut and all((self._cropper.folder / cells["path"]).is_file() for cells in cut):
            self._new.cuts[key] = cut
            return cut

        photo = open_photo(self._cropper, source, source_hash)
        eyes = place_eyes(photo, detected, moves, dropped)
        # Copies of the photo are found by the fingerprint of its detected eyes, so that one stays.
        shared = {"faces": str(int(self._cropper.settings.input == "faces"))}
        if rows:
            shared = {name: rows[0][name] for name in ("faces", FINGERPRINT) if name in rows[0]}
        else:
            shared[FINGERPRINT] = fingerprint(photo, eyes, with_frame=True)
        cut = []
        for eye in eyes:
            cells = eye_cells(eye) | {"landmarks": "corrected", "mended": ""}
            if eye.side not in moves:  # It is only levelled.
                cells = {"side": eye.side, "roll": eye.roll}
            cells["path"] = crop_path(source, key[:10], eye.side)
            cells |= self._cropper.cut(photo, eye, cells["path"])[0]
            cut.append(shared | {name: str(cell) for name, cell in cells.items()})
        self.recut += len(cut)
        self._new.cuts[key] = cut
        return cut


def _with_rows(uncorrected: Uncorrected, new_rows: list[Cells]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Put new rows in place of their eyes' rows and rejections."""
    rows = uncorrected.rows
    if not new_rows:
        return rows, uncorrected.rejections
    if any(FINGERPRINT in row for row in new_rows):
        rows = with_empty(rows, FINGERPRINT)
    new = pl.DataFrame([[row.get(name, "") for name in rows.columns] for row in new_rows], rows.schema, orient="row")
    rows = pl.concat([rows.join(new, ["source", "face", "side"], "anti"), new])
    rows = rows.sort("source", pl.col("face").cast(int), "side", descending=[False, False, True])

    answered = pl.concat([new.select("source", "side"), new.select("source", side=pl.lit(""))])
    bystanders = uncorrected.rejections.filter(pl.col("detail").str.starts_with("bystander"))
    others = uncorrected.rejections.join(answered, ["source", "side"], "anti", maintain_order="left")
    return rows, pl.concat([others, bystanders.join(answered, ["source", "side"], "semi")])
