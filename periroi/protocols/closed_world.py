"""The closed world: every class is in training, and no photograph is in two splits."""

import polars as pl

from periroi.protocols.groups import linked, lots
from periroi.protocols.settings import Settings

_BOTH_EYES = 3


def split_photographs(keys: pl.DataFrame, settings: Settings, repeat: int) -> pl.Series:
    """Return each row's split, or null where its class is left with nothing to train on.

    Test takes its share of each class's photographs or sessions. Val then takes photographs from the rest.
    """
    train, val, test = settings.split
    units = linked(keys, "photograph", ["person", "session"]) if settings.by_session else keys["photograph"]
    keys = keys.with_columns(unit=units, eyes=pl.col("side") if settings.classes == "eye" else pl.lit(_BOTH_EYES))
    tested = keys["unit"].is_in(_draw(keys, test / 100, 2, settings.seed, repeat, 0).implode())
    rest = keys.filter(~tested).with_columns(unit="photograph")
    drawn = _draw(rest, val / (train + val), 3, settings.seed, repeat, 1)
    if drawn.is_empty():  # One training photograph each is a better price than no val at all.
        drawn = _draw(rest, val / (train + val), 2, settings.seed, repeat, 1)
    validated = keys["photograph"].is_in(drawn.implode())
    split = pl.when(tested).then(pl.lit("test")).when(validated).then(pl.lit("val")).otherwise(pl.lit("train"))
    keys = keys.with_columns(split=split)
    return keys.select(pl.when((pl.col("split") == "train").any().over("person", "eyes")).then("split")).to_series()


def _draw(keys: pl.DataFrame, share: float, enough: int, *seeds: int) -> pl.Series:
    """Draw a share of each person's units: never all, and at least one where there are `enough`.

    Units with both eyes, the right only and the left only are drawn apart, so that each eye gets its share.
    """
    units = keys.group_by("unit").agg(pl.col("person").min(), pl.col("eyes").bitwise_or()).sort("unit")
    units = units.with_columns(lot=lots(units.height, *seeds), size=pl.len().over("person", "eyes").cast(pl.Int64))
    size, both = pl.col("size"), pl.col("eyes") == _BOTH_EYES
    needs_one = (size >= enough) & (both | (both.sum().over("person") < enough)) & (share > 0)
    wanted = pl.max_horizontal((size * share + 0.5).floor(), needs_one.cast(pl.Int64)).clip(upper_bound=size - 1)
    return units.filter(pl.col("lot").rank("ordinal").over("person", "eyes") <= wanted)["unit"]
