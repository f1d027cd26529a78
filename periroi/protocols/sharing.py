"""A protocol without its photos: one table, from which another holder of the same photos rebuilds the splits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
import polars as pl

from periroi.data.identity import file_stem, loose
from periroi.data.manifest import filled, with_empty
from periroi.errors import PeriroiError
from periroi.io.files import digest
from periroi.io.headers import known
from periroi.io.tables import ROW, as_numbers, read_table
from periroi.protocols.filters import parse_filter
from periroi.protocols.settings import SPLITS, ProtocolSettings
from periroi.protocols.world import Draw, Splits

_ABOUT = "protocol"  # The column whose first cell describes the protocol.
_EYE = ("source", "source_hash", "side", "face")
_LABELS = ("subject", "photo", "session")  # With the conditions' columns, these decide which pairs count.
_NEEDED = (_ABOUT, "repeat", "split", *_EYE, *_LABELS)
_FORMAT_VERSION = 1

_FILE_NAME = file_stem(pl.col("source"))
# Eyes are paired by the first of these that they share.
_BY_BYTES = [pl.col("source_hash"), _FILE_NAME], [pl.col("source_hash")]
_BY_NAME = [loose(pl.col("subject")), _FILE_NAME]


class _About(msgspec.Struct, frozen=True):
    """`eyes` counts the table's rows, and `pairs` hashes each split's counts of people, eyes and pairs."""

    format_version: int
    settings: ProtocolSettings
    eyes: int
    pairs: str


@dataclass(frozen=True)
class Rebuilt:
    """How a shared protocol was rebuilt.

    It is `exact` if every photo is here, byte for byte, and every count is the sharer's. Of the sharer's `eyes`,
    some were found only `by_name`, since their photos have other bytes here, and some were `relabelled`.
    `lacking` names, as the sharer does, each photo and side that has no crop here.
    """

    exact: bool
    eyes: int
    by_name: int
    relabelled: int
    lacking: list[str]


class Shared(NamedTuple):
    """A shared table's `rows`, one for each eye of each repeat, and what it says `about` the protocol."""

    path: Path
    rows: pl.DataFrame
    about: _About


class Pairing(NamedTuple):
    """A manifest's `rows` with the sharer's labels, and the shared rows with the `row` that each is, or null."""

    rows: pl.DataFrame
    shared: pl.DataFrame
    relabelled: int

    def parts(self, keys: pl.DataFrame, repeat: int) -> Splits:
        """Return the keys of each split of a repeat, which counts from 0."""
        own = self.shared.filter(repeat=repeat + 1)
        return {split: keys.filter(pl.col("row").is_in(own.filter(split=split)["row"].implode())) for split in SPLITS}

    def outcome(self, shared: Shared, draws: Sequence[Draw]) -> Rebuilt:
        eyes = self.shared.unique(_EYE, maintain_order=True)
        lacking = eyes.filter(pl.col("row").is_null()).select(pl.concat_str("source", "side", separator=" "))
        by_name = eyes.filter("by_name").height
        return Rebuilt(
            exact=lacking.is_empty() and not by_name and _counts_hash(draws) == shared.about.pairs,
            eyes=eyes.height,
            by_name=by_name,
            relabelled=self.relabelled,
            lacking=lacking.to_series().to_list(),
        )


def shared_table(repeats: Sequence[Splits], draws: Sequence[Draw], settings: ProtocolSettings) -> pl.DataFrame:
    """Return the table to share. It holds no pixels, landmarks or fingerprints, and only the labels that pair eyes."""
    columns = [*dict.fromkeys([*_EYE, "population", *_labels(settings)])]
    table = pl.concat(
        _with_eye_columns(rows).select(pl.lit(str(repeat)).alias("repeat"), pl.lit(split).alias("split"), *columns)
        for repeat, splits in enumerate(repeats, 1)
        for split, rows in splits.items()
    )
    if table["population"].n_unique() == 1:  # It is only a folder's name.
        table = table.drop("population")
    # The sharer's paths and exclusions have done their work, and are no business of the other end.
    settings = msgspec.structs.replace(settings, exclude=[], shared=None, pairs=settings.pairs and "pairs")
    about = msgspec.json.encode(_About(_FORMAT_VERSION, settings, table.height, _counts_hash(draws))).decode()
    return table.with_columns(pl.when(pl.int_range(pl.len()) == 0).then(pl.lit(about)).alias(_ABOUT))


def read_shared(path: Path) -> Shared:
    rows = read_table(path, set(_NEEDED).issubset, "the columns that protocol --share writes", known(*_NEEDED))
    described = rows.filter(pl.col(_ABOUT) != "")[_ABOUT]
    try:
        about = msgspec.json.decode(described[0] if len(described) == 1 else "", type=_About)
    except msgspec.DecodeError:
        raise PeriroiError(
            f"The column {_ABOUT} of {path} must have its one cell as it was written. Ask for the file again."
        ) from None
    if about.format_version > _FORMAT_VERSION:
        raise PeriroiError(f"{path} was written by a newer periroi. Upgrade periroi to use it.")

    rows = rows.with_columns(pl.col("split", "side", "source_hash").str.to_lowercase())
    rows = rows.with_columns(pl.col("face").str.strip_suffix(".0"))
    is_known = as_numbers(rows["repeat"]).is_in([*map(float, range(1, about.settings.repeats + 1))]).fill_null(False)
    if (odd := rows.filter(~is_known | ~pl.col("split").is_in(SPLITS))).height:
        row, split, repeat = odd.select(ROW, "split", "repeat").row(0)
        raise PeriroiError(f"{path}, row {row}: there is no {split!r} of repeat {repeat!r}. Ask for the file again.")
    rows = rows.with_columns(as_numbers(rows["repeat"]))
    if rows.height != about.eyes or not set(_labels(about.settings)) <= set(rows.columns):
        raise PeriroiError(
            f"{path} was written with {about.eyes:,} rows and has {rows.height:,}, or has lost a column. "
            "Ask for the file again."
        )
    return Shared(path, rows, about)


def is_shared(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline().startswith(b"repeat,split,source,")


def pair_eyes(shared: Shared, rows: pl.DataFrame) -> Pairing:
    """Find each shared eye in a manifest: by its photo's bytes, or else by its subject and its file's name."""
    theirs = shared.rows.unique(_EYE, maintain_order=True).with_row_index("eye")
    ours = _with_eye_columns(rows).with_row_index("row").with_columns(pl.col("row").cast(pl.Int64))
    found = pl.concat(_matches(theirs, ours))
    if found.is_empty():
        raise PeriroiError(
            f"No photo of {shared.path}, such as {theirs['source'][0]}, is in this data set. Crop those photos first."
        )
    theirs = theirs.join(found, "eye", "left")

    labels = [name for name in ("population", *_labels(shared.about.settings)) if name in theirs.columns]
    rows = with_empty(rows, *labels)
    given = ours.select("row").join(theirs, "row", "left", maintain_order="left")
    is_relabelled = (_differs(rows[name], given[name]) for name in labels if name not in ("photo", "population"))
    relabelled = pl.select(pl.any_horizontal(is_relabelled))
    rows = rows.with_columns(pl.coalesce(given[name], name).alias(name) for name in labels)
    paired = shared.rows.join(theirs.select(*_EYE, "row", "by_name"), _EYE, "left", maintain_order="left")
    return Pairing(rows, paired, int(relabelled.to_series().sum()))


def _matches(theirs: pl.DataFrame, ours: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Yield the `eye` and the `row` of the pairs that each rule finds among those that the earlier ones left."""
    for marks in (*_BY_BYTES, _BY_NAME):
        key = pl.concat_str(*marks, "side", "face", separator="/").alias("key")
        turn = pl.int_range(pl.len()).over("key").alias("turn")  # Copies of one file are paired in their order.
        keyed = [table.with_columns(key).with_columns(turn) for table in (theirs, ours)]
        found = keyed[0].join(keyed[1], ["key", "turn"]).select("eye", "row", by_name=marks is _BY_NAME)
        yield found
        theirs = theirs.join(found, "eye", "anti", maintain_order="left")
        ours = ours.join(found, "row", "anti", maintain_order="left")


def _with_eye_columns(rows: pl.DataFrame) -> pl.DataFrame:
    """Crops that periroi did not cut have no source, and go by their own path."""
    return with_empty(rows, "face").with_columns(filled("source", pl.col("path")))


def _labels(settings: ProtocolSettings) -> list[str]:
    conditions = [parse_filter(rule).column for rule in (*settings.enrol, *settings.probe)]
    return [*dict.fromkeys(filter(None, (*_LABELS, *conditions, settings.matrix)))]


def _differs(ours: pl.Series, theirs: pl.Series) -> pl.Expr:
    return (loose(pl.lit(ours)) != loose(pl.lit(theirs))).fill_null(False)


def _counts_hash(draws: Sequence[Draw]) -> str:
    return digest(msgspec.json.encode([draw.counts for draw in draws], order="sorted"))[:16]
