"""Pair lists in the form of LFW's pairs.txt."""

import re
from pathlib import Path

import polars as pl

from periroi.datasets.names import match_subjects
from periroi.errors import PeriroiError
from periroi.io.tables import ROW, read_lines, read_table

PAIRS = "pairs.csv"
_STORED_COLUMNS = {"fold", "subject_a", "photo_a", "subject_b", "photo_b", "usable"}
_NUMBER = re.compile(r"[0-9]{1,9}")
_COLUMNS = {
    "fold": pl.Int64,
    "subject_a": pl.String,
    "number_a": pl.Int64,
    "subject_b": pl.String,
    "number_b": pl.Int64,
}


def read_pair_list(path: Path) -> pl.DataFrame:
    """Read `name i j` and `name i other j` lines, below an optional line of `FOLDS N` or `N`."""
    folds = 1
    expected = None
    pairs: list[tuple[str, int, str, int]] = []
    for number, cells in read_lines(path):
        cells = cells[0].split() if len(cells) == 1 else cells
        full = [*cells[:2], cells[0], cells[2]] if len(cells) == 3 else cells
        if len(full) == 4 and _NUMBER.fullmatch(full[1]) and _NUMBER.fullmatch(full[3]):
            pairs.append((full[0], int(full[1]), full[2], int(full[3])))
        elif not pairs and not expected and len(cells) < 3 and all(map(_NUMBER.fullmatch, cells)):
            folds = int(cells[0]) if len(cells) == 2 else 1
            expected = folds * 2 * int(cells[-1])
        elif pairs or expected or _is_mistyped_pair(full):
            raise PeriroiError(f"{path}, line {number} is neither `name i j` nor `name i other j`: {' '.join(cells)!r}")
    if not pairs:
        raise PeriroiError(f"{path} holds no pair. Each line is `name i j`, or `name i other j` for two people.")
    if expected is not None and expected != len(pairs):
        raise PeriroiError(
            f"{path} announces {expected} pairs and holds {len(pairs)}. Mend the count line or the list."
        )
    listed = [(1 + index * folds // len(pairs), *pair) for index, pair in enumerate(pairs)]
    return pl.DataFrame(listed, schema=_COLUMNS, orient="row")


def _is_mistyped_pair(cells: list[str]) -> bool:
    """Tell a first pair with a slip in it from a title or a header, in which no photo's number stands."""
    return len(cells) == 4 and all(re.match(r"\w?[0-9]", cell) for cell in cells[1::2])


def resolve_pairs(pairs: pl.DataFrame, rows: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Name each pair's photos. A pair is `usable` when they are two photographs with an eye of the same side.

    Photo i of a subject is the one whose file name ends in the number i.
    """
    names = {*pairs["subject_a"], *pairs["subject_b"]}
    subjects = match_subjects(names, set(rows["subject"].unique()), path)
    pairs = pairs.with_columns(pl.col("subject_a", "subject_b").replace(subjects))

    number = pl.col("photo").str.extract(r"([0-9]{1,9})(?:\.\w+)?$").cast(pl.Int64)
    photos = rows.group_by("subject", "photo").agg("side", pl.col("source_hash").min()).with_columns(number=number)
    for end in "ab":
        on = [f"subject_{end}", f"number_{end}"]
        named = photos.select(pl.all().name.suffix(f"_{end}")).join(pairs, on, "semi").sort(f"photo_{end}")
        twins = named.filter(named.select(on).is_duplicated())
        if twins.height:
            first = twins.row(0, named=True)
            raise PeriroiError(
                f"{path} names photo {first[on[1]]} of {first[on[0]]}, which fits several. Filter with --where."
            )
        pairs = pairs.join(named, on, "left", maintain_order="left")
    are_copies = (pl.col("source_hash_a") == pl.col("source_hash_b")) & (pl.col("source_hash_a") != "")
    are_two = (pl.col("photo_a") != pl.col("photo_b")) & ~are_copies
    share_a_side = pl.col("side_a").list.set_intersection("side_b").list.len() > 0
    return pairs.select(
        *_COLUMNS,
        "photo_a",
        "photo_b",
        genuine=pl.col("subject_a") == pl.col("subject_b"),
        usable=(are_two & share_a_side).fill_null(False),
    )


def read_stored_pairs(path: Path, test: pl.DataFrame) -> pl.DataFrame:
    """Read a protocol's pairs.csv, where `usable` then also means that the `test` has both photos."""
    pairs = read_table(path, _STORED_COLUMNS.issubset, ", ".join(sorted(_STORED_COLUMNS)))
    unnumbered = pairs.filter(~pl.col("fold").str.contains(r"^\d{1,9}$"))
    if unnumbered.height:
        raise PeriroiError(f"{path}, row {unnumbered[ROW][0]}: the fold is {unnumbered['fold'][0]!r}. Give its number.")
    tested = set(test.select("subject", "photo").iter_rows())
    ends = pairs.select("subject_a", "photo_a", "subject_b", "photo_b").iter_rows()
    is_present = pl.Series([row[:2] in tested and row[2:] in tested for row in ends], dtype=pl.Boolean)
    return pairs.with_columns(usable=(pl.col("usable").str.to_lowercase() == "true") & is_present)
