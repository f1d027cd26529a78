"""Splits each class's photographs."""

import polars as pl

from periroi.data.keys import SIDE_BITS, linked, random_keys
from periroi.protocols.earlier import earlier_split
from periroi.protocols.settings import ProtocolSettings

_BOTH_EYES = SIDE_BITS["right"] | SIDE_BITS["left"]


def split_photographs(keys: pl.DataFrame, settings: ProtocolSettings, repeat: int) -> pl.Series:
    """Return each row's split, or null where its class is left with nothing to train on.

    Photographs stay in their `earlier` split, and a session stays in or out of test.
    """
    train, val, test = settings.split
    units = linked(keys, "photograph", ["person", "session"]) if settings.by_session else keys["photograph"]
    eyes = pl.col("side") if settings.classes == "eye" else pl.lit(_BOTH_EYES)
    keys = keys.with_columns(unit=units, eyes=eyes)

    # Test takes its share of each class's photographs or sessions.
    tested = _draw(keys, test / 100, enough=2, seeds=(settings.seed, repeat, 0))
    was_test = earlier_split(keys.with_columns(pl.col("earlier").replace("val", "train")), "unit") == "test"
    is_test = was_test.fill_null(keys["unit"].is_in(tested.implode()))

    # Val takes photographs from the rest. One training photograph each is a better price than no val at all.
    rest = keys.filter(~is_test).with_columns(unit="photograph")
    for enough in 3, 2:
        validated = _draw(rest, val / (train + val), enough, seeds=(settings.seed, repeat, 1))
        if len(validated):
            break
    was_val = earlier_split(keys, "photograph") == "val"
    is_val = was_val.fill_null(keys["photograph"].is_in(validated.implode()))

    split = pl.when(is_test).then(pl.lit("test")).when(is_val).then(pl.lit("val")).otherwise(pl.lit("train"))
    is_trained = (pl.col("split") == "train").any().over("person", "eyes")
    return keys.with_columns(split=split).select(pl.when(is_trained).then("split")).to_series()


def _draw(keys: pl.DataFrame, share: float, enough: int, seeds: tuple[int, ...]) -> pl.Series:
    """Draw a share of each person's units: never all, and at least one where there are `enough`.

    Units with both eyes, the right only and the left only are drawn apart, so that each eye gets its share.
    """
    units = keys.group_by("unit").agg(pl.col("person").min(), pl.col("eyes").bitwise_or()).sort("unit")
    units = units.with_columns(
        random_key=random_keys(units.height, *seeds), size=pl.len().over("person", "eyes").cast(pl.Int64)
    )
    size = pl.col("size")
    has_both = pl.col("eyes") == _BOTH_EYES
    is_served_by_both = ~has_both & (has_both.sum().over("person") >= enough)
    needs_one = (size >= enough) & ~is_served_by_both & (share > 0)
    wanted = pl.max_horizontal((size * share + 0.5).floor(), needs_one.cast(pl.Int64)).clip(upper_bound=size - 1)
    return units.filter(pl.col("random_key").rank("ordinal").over("person", "eyes") <= wanted)["unit"]
