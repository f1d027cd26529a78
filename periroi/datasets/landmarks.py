"""Joins a user's table of eye landmarks to the photos."""

import dataclasses
from collections import defaultdict
from pathlib import Path
from typing import Any

from periroi.data.columns import CORNERS, LANDMARKS
from periroi.data.values import SIDE_NAMES
from periroi.datasets.names import FILE_ALIASES, match_files
from periroi.datasets.record import Record
from periroi.datasets.source import Source
from periroi.errors import PeriroiError
from periroi.geometry import SIDES, Side
from periroi.io.headers import known
from periroi.io.tables import ROW, numbers, read_table
from periroi.locate.hints import Annotation, Hints


def join_landmarks(source: Source, path: Path) -> tuple[Source, list[str]]:
    """Return the source with the table's eyes as its annotations, and the rows that fit no photo."""
    required = ("source", "side", *CORNERS)
    aliases = FILE_ALIASES | {"eye": "side"} | known(*LANDMARKS)
    table = read_table(path, set(required).issubset, f"the columns {', '.join(required)}", aliases)
    table = numbers(table, [name for name in LANDMARKS if name in table.columns], path)
    matches = match_files(set(table["source"]) - {""}, source.root, source.images, path)

    eyes: dict[str, dict[Side, Annotation]] = defaultdict(dict)
    unused = []
    for row in table.iter_rows(named=True):
        where = f"{path}, row {row[ROW]}"
        image = matches.get(row["source"])
        if not image:
            unused.append(f"row {row[ROW]} ({row['source']})")
            continue
        eye = _annotation(row, where)
        if eye and eyes[image].setdefault(eye.side, eye) != eye:
            raise PeriroiError(f"{where} gives the {eye.side} eye of {image} again, elsewhere. Keep one row.")

    def read(image: str) -> Record:
        given = eyes.get(image, {})
        return dataclasses.replace(source.read(image), hints=Hints(tuple(given[s] for s in SIDES if s in given)))

    return source._replace(read=read), unused


def check_ranges(row: dict[str, Any], where: str) -> None:
    """Refuse landmarks that no photo can have."""
    if far := next((name for name in LANDMARKS if abs(row.get(name) or 0) > 1e6), None):
        raise PeriroiError(f"{where}: {far} is {row[far]:g}, far outside any photo. Give it in pixels.")
    radius = row.get("iris_radius")
    if radius is not None and radius <= 0:
        raise PeriroiError(f"{where}: iris_radius is {radius:g}. Give a radius above 0, or leave it empty.")


def _annotation(row: dict[str, Any], where: str) -> Annotation | None:
    """Return a row's eye, or None where its corners are all left empty."""
    side = SIDE_NAMES.get(row["side"].lower())
    if not side:
        raise PeriroiError(f"{where}: the side is {row['side']!r}. Write left or right, the subject's own.")
    empty = [name for name in CORNERS if row[name] is None]
    if len(empty) == len(CORNERS):
        return None
    if empty:
        raise PeriroiError(f"{where}: {empty[0]} is empty. Fill it in, or remove the row.")
    check_ranges(row, where)
    iris_x, iris_y, radius = map(row.get, ("iris_x", "iris_y", "iris_radius"))
    if (iris_x is None) != (iris_y is None):
        raise PeriroiError(f"{where} has only one of iris_x and iris_y. Give both, or neither.")
    iris = None if iris_x is None or iris_y is None else complex(iris_x, iris_y)
    return Annotation(
        side, complex(row["outer_x"], row["outer_y"]), complex(row["inner_x"], row["inner_y"]), iris, radius
    )
