"""Chooses the rows that a protocol splits, and counts those that it leaves out."""

from pathlib import Path

import polars as pl

from periroi.data.copies import with_copy_groups
from periroi.data.folder import all_manifests, layout_of
from periroi.data.identity import PERSON, label_conflicts
from periroi.data.manifest import filled, read_manifest
from periroi.data.origins import read_traced
from periroi.errors import PeriroiError
from periroi.protocols.filters import passing_all
from periroi.protocols.settings import ProtocolSettings
from periroi.protocols.world import World
from periroi.wording import some


def labelled_rows(manifest: Path, manifests: Path) -> pl.DataFrame:
    """Read a manifest for splitting. UBIRIS has no genders of its own, so its people take them from UBIPr."""
    rows = with_copy_groups(read_traced(manifest))
    if rows.is_empty():
        raise PeriroiError(f"{manifest} has no rows. If every photo was rejected, rejected.csv says why.")
    others = all_manifests(manifests) if layout_of(manifest) == "ubiris" else []
    lenders = [other for other in others if layout_of(other) == "ubipr"]
    columns = (*PERSON, "gender", "ethnicity")
    known = pl.concat([table.select(columns).unique() for table in (rows, *map(read_manifest, lenders))])
    if conflicts := label_conflicts(known):
        where = " and ".join(map(str, (manifest, *lenders)))
        raise PeriroiError(f"Conflicting labels in {where}: {some(conflicts, 3)}. Give each person one value.")
    if not lenders:
        return rows
    genders = known.group_by(PERSON).agg(pl.col("gender").max())
    lent = rows.select(PERSON).join(genders, PERSON, "left", maintain_order="left")["gender"]
    return rows.with_columns(filled("gender", pl.lit(lent)))


def choose(
    rows: pl.DataFrame, keys: pl.DataFrame, excluded: pl.DataFrame, settings: ProtocolSettings, world: World
) -> tuple[pl.DataFrame, dict[str, int]]:
    """Return the keys of the rows to split, and how many rows each rule left out."""
    left_out: dict[str, int] = {}

    def keep(reason: str, kept: pl.Series) -> pl.DataFrame:
        if not kept.any():
            remedy = _REMEDIES[reason].format(" ".join(settings.where))
            raise PeriroiError(f"No row is left to split: the last {keys.height:,} go as {reason}. {remedy}")
        if not kept.all():
            left_out[reason] = keys.height - int(kept.sum())
        return keys.filter(kept)

    keys = keep("unknown_subject", rows["subject"] != "")
    gone = rows.select(PERSON).with_row_index().join(excluded, PERSON, "semi")["index"]
    keys = keep("excluded", ~keys["row"].is_in(gone.cast(pl.Int64).implode()))
    if settings.where:
        keys = keep("filtered", passing_all(rows, settings.where).gather(keys["row"]))
    if settings.by_session:
        keys = keep("unknown_session", keys["session"] > 0)
    if settings.min_images > 1:
        of_class = ["person", "side"] if world.compares_sides else ["person"]
        photographs = keys.select(pl.col("photograph").n_unique().over(of_class)).to_series()
        keys = keep("too_few_images", photographs >= settings.min_images)
    return keys, left_out


_REMEDIES = {
    "unknown_subject": "Crop a folder per person, or name the subjects with periroi crop --labels.",
    "excluded": "Exclude fewer people.",
    "filtered": "The filters are: {}. Loosen --where; for FRGC's own, pass --all-photos or change --world.",
    "unknown_session": "Give sessions with periroi crop --labels, or leave out --by-session.",
    "too_few_images": "Lower --min-images, or add photos.",
}
