"""The page that shows a data set: labels, quality, rejections and contact sheets."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from periroi.choices import MANIFESTS
from periroi.cropping.correct import apply_corrections
from periroi.data.columns import COLUMNS, COPY_GROUP, FILE, ORIGIN, REJECTED_COLUMNS
from periroi.data.folder import MANIFEST, REJECTED, locate_manifest, read_record
from periroi.data.identity import PERSON, people
from periroi.data.manifest import read_manifest, read_rejected
from periroi.data.origins import read_origin, with_files
from periroi.errors import reporting_io
from periroi.io.files import AnyPath
from periroi.io.tables import ROW, as_numbers
from periroi.reports import pictures
from periroi.reports.pages import write_page
from periroi.wording import command

_QUALITY = {
    "corner_error": "Expected corner error",
    "confidence": "Confidence",
    "eye_width": "Eye width (px)",
    "coverage": "Coverage",
    "sharpness": "Sharpness",
}
_WORST = {"sharpness": "Least sharp", "coverage": "Most padding", "eye_width": "Smallest eyes"}
_WHICH_EYES = (
    pl.when(pl.col("side").n_unique() > 1)
    .then(pl.lit("Both eyes:"))
    .otherwise(pl.col("side").first().replace({"right": "Right eye:", "left": "Left eye:"}))
)
# The page shows no more than this, so it stays small and quick for any data set.
_FIRST_SHEET = 240
_OTHER_SHEETS = 48
_REJECTIONS = 24
_VALUES = 12
_LABELS = 60


@dataclass(frozen=True)
class InspectSummary:
    """The page that `inspect` wrote, and its totals. `misfits` are the corrections that do not fit."""

    name: str
    page: Path
    eyes: int
    people: int
    rejections: int
    misfits: list[str]
    can_be_reviewed: bool


def inspect(name: AnyPath, *, manifests: AnyPath = MANIFESTS) -> InspectSummary:
    """Write one offline page that shows a data set's labels, quality, rejections and crops.

    The data set's new corrections are applied first.

    Args:
        name: The data set's name, its folder, or any manifest. The page is written beside the manifest.
        manifests: The folder that holds the data sets.

    Raises:
        PeriroiError: The manifest cannot be found or read.
    """
    with reporting_io():
        path = locate_manifest(name, Path(manifests))
        misfits = apply_corrections(path)
        is_main = path.name == MANIFEST
        rows = read_manifest(path)
        record = read_record(path.parent)
        rejected = pl.DataFrame(schema=dict.fromkeys(REJECTED_COLUMNS, pl.String))
        if is_main and path.with_name(REJECTED).is_file():
            rejected = read_rejected(path.with_name(REJECTED))
        page = path.with_name("inspect.html" if is_main else f"{path.stem}-inspect.html")
        summary = InspectSummary(
            name=str(name),
            page=page,
            eyes=rows.height,
            people=people(rows).height,
            rejections=rejected.height,
            misfits=misfits,
            can_be_reviewed=is_main and record is not None,
        )
        histograms = [_histogram(title, rows[column]) for column, title in _QUALITY.items() if column in rows.columns]
        write_page(
            page,
            "inspect.html",
            title=path.resolve().parent.name if is_main else path.stem,
            summary=summary,
            review_command=command("review", path.resolve().parent.name),
            photos=rows.select(*PERSON, "photo").n_unique() if rows.height else 0,
            settings=record and record.settings,
            labels=_label_counts(rows),
            histograms=[*filter(None, histograms)],
            rejections=_rejections(rejected, record.source_root if record else None),
            sheets=_sheets(rows, path.parent),
        )
    return summary


def _label_counts(rows: pl.DataFrame) -> list[dict[str, Any]]:
    """Count eyes and people by the commonest values of each label and covariate."""
    own = ("gender", "ethnicity", "side", "session", "landmarks", "mended", "faces")
    columns = [name for name in own if name in rows.columns]
    columns += [name for name in rows.columns if name not in (ROW, *COLUMNS, COPY_GROUP)]
    person = rows.select(pl.when(pl.col("subject") != "").then(pl.struct(PERSON).rank("dense"))).to_series()
    tables = []
    for column in columns[:_LABELS]:
        counts = pl.DataFrame({"value": rows[column], "person": person}).group_by("value")
        values = counts.agg(eyes=pl.len(), people=pl.col("person").drop_nulls().n_unique())
        if values["value"].ne("").any():
            shown = values.sort("eyes", "value", descending=[True, False]).head(_VALUES)
            shown = shown.sort(as_numbers(shown["value"]), "value", nulls_last=True)
            tables.append({"column": column, "rows": shown.to_dicts(), "more": values.height - shown.height})
    return tables


def _histogram(title: str, column: pl.Series) -> dict[str, Any] | None:
    values = as_numbers(column).drop_nulls().to_numpy()
    if not len(values):
        return None
    is_a_share = values.min() >= 0 and 0.5 < values.max() <= 1
    low = min(0, values.min())
    high = 1 if is_a_share else np.quantile(values, 0.995)
    counts, edges = np.histogram(values.clip(low, high), 25, (low, high if high > low else low + 1))
    bins = [*zip(edges.tolist(), edges[1:].tolist(), counts.tolist(), strict=False)]
    return {"title": title, "bins": bins, "tallest": counts.max(), "spread": np.quantile(values, [0, 0.5, 1]).tolist()}


def _rejections(rejected: pl.DataFrame, root: str | None) -> list[dict[str, Any]]:
    groups = []
    for (reason,), group in rejected.group_by("reason", maintain_order=True):
        shown = group.group_by("source", maintain_order=True).agg(pl.col("detail").first(), eyes=_WHICH_EYES)
        cases = [
            row | {"picture": pictures.thumbnail(Path(root, row["source"])) if root else ""}
            for row in shown.head(_REJECTIONS).to_dicts()
        ]
        groups.append({"reason": reason, "count": group.height, "photos": shown.height, "cases": cases})
    return sorted(groups, key=lambda group: -group["count"])


def _sheets(rows: pl.DataFrame, folder: Path) -> list[dict[str, Any]]:
    def lowest(column: str, count: int, sign: int = 1) -> pl.DataFrame:
        order = (
            (sign * as_numbers(rows[column])).to_frame(column).with_row_index().sort(column, "index", nulls_last=True)
        )
        return rows[order["index"][:count]]

    chosen = []
    if "corner_error" in rows.columns and (rows["corner_error"] != "").any():
        chosen.append(("Most doubtful corners first", "corner_error", lowest("corner_error", _FIRST_SHEET, sign=-1)))
    elif "confidence" in rows.columns:
        chosen.append(("Least confident first", "confidence", lowest("confidence", _FIRST_SHEET)))
    if "mended" in rows.columns:
        chosen.append(("Mended annotations", "mended", rows.filter(pl.col("mended") != "").head(_OTHER_SHEETS)))
    if "landmarks" in rows.columns:
        chosen.append(("Corrected eyes", "subject", rows.filter(landmarks="corrected").head(_OTHER_SHEETS)))
    if rows.height > _FIRST_SHEET or "confidence" not in rows.columns:
        chosen += [
            (title, column, lowest(column, _OTHER_SHEETS)) for column, title in _WORST.items() if column in rows.columns
        ]
        spread = np.unique(np.linspace(0, rows.height - 1, min(rows.height, 2 * _OTHER_SHEETS), dtype=int))
        chosen.append(("An even sample", "subject", rows[spread]))
    thumbnail = functools.cache(pictures.thumbnail)
    origin_of = functools.cache(read_origin)

    def shown(row: dict[str, str]) -> tuple[dict[str, str], str, pictures.CropLandmarks | None]:
        origin = origin_of(row[ORIGIN])
        return (
            row,
            thumbnail(Path(row[FILE])),
            pictures.landmarks_in_crop(row, origin.roi if origin and not origin.kept_pixels else None),
        )

    return [
        {"title": title, "column": column, "eyes": [*map(shown, with_files(sheet, folder).to_dicts())]}
        for title, column, sheet in chosen
        if sheet.height
    ]
