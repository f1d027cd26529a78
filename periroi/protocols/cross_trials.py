"""Trials between two conditions: every pair, genuine or impostor, joins a probe of one to a reference of the other."""

import numpy as np
import polars as pl

from periroi.data.keys import from_zero, random_keys
from periroi.protocols.pairs import PairCounts, count_open_pairs, with_occasion
from periroi.protocols.trials import ABSENT, COLUMNS, TILE, Templates, Trials, by_photo, side_columns, tiles_between


def with_roles(keys: pl.DataFrame, enrol: pl.Series, probe: pl.Series) -> pl.DataFrame:
    """Keep the keys that may `enrol` or `probe`. A row may do both. Sessions count only among these rows."""
    return with_occasion(keys.with_columns(enrol=enrol, probe=probe).filter(enrol | probe))


def count_cross_pairs(roles: pl.DataFrame) -> PairCounts:
    """Count all pairs, less those of two rows that only enrol, and of two that only probe."""
    everything = count_open_pairs(roles)
    references = count_open_pairs(roles.filter(~pl.col("probe")))
    probes = count_open_pairs(roles.filter(~pl.col("enrol")))
    return PairCounts(
        genuine=everything.genuine - references.genuine - probes.genuine,
        impostor=everything.impostor - references.impostor - probes.impostor,
    )


def cross_trials(roles: pl.DataFrame, person: np.ndarray, seed: int, tile: int = TILE) -> Trials:
    """Compare each probe with each enrolled eye of its side. `person` numbers all rows, with a role or without."""
    photo = _by_row(roles, from_zero(roles["photo"]), len(person))
    photograph = _by_row(roles, from_zero(roles["photograph"]), len(person))
    occasion = _by_row(roles, from_zero(roles["occasion"]), len(person))
    does_both = _marked(roles.filter("enrol", "probe"), len(person))

    def rule(probes: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probes = probes[:, None]
        is_met_twice = does_both[probes] & does_both[references]
        is_second_meeting = is_met_twice & (photo[probes] > photo[references])
        counts = ~is_second_meeting & (photograph[probes] != photograph[references])
        same_person = person[probes] == person[references]
        return counts & same_person & (occasion[probes] != occasion[references]), counts & ~same_person

    enrolled = roles.filter("enrol")
    probing = roles.filter("probe")
    first_of_its_eye = pl.col("order").rank("ordinal").over("person", "side") == 1
    gallery = _with_random_order(enrolled, seed).filter(first_of_its_eye)
    return Trials(
        tiles=tiles_between(by_photo(probing), by_photo(enrolled), rule, person, tile),
        person=person,
        template=np.arange(len(person)),
        gallery=_marked(gallery, len(person)),
        is_probe=_marked(probing, len(person)),
    )


def with_templates(roles: pl.DataFrame, photos: int, seed: int) -> pl.DataFrame:
    """Enrol up to so many `photos` of each person, from their earliest sessions. No row then has both roles.

    One occasion is kept back to probe with, unless the person has no other. The occasions of a
    person's template give no probes, so genuine pairs still cross sessions.
    """
    roles = _with_random_order(roles, seed)

    # Keep back the occasion that costs the fewest enrolments. Of equal ones, take the latest.
    occasions = roles.group_by("person", "occasion").agg(
        pl.col("enrol").sum(), pl.col("probe").any(), pl.col("session", "order").max()
    )
    cheapest_first = occasions.filter("probe").sort("enrol", "session", "order", descending=[False, True, True])
    kept_back = cheapest_first.unique("person", keep="first").select("person", spare="occasion")
    candidates = roles.filter("enrol").join(kept_back, "person", "left")
    is_spare = pl.col("occasion").eq_missing(pl.col("spare"))
    candidates = candidates.filter(~is_spare | is_spare.all().over("person"))

    samples = candidates.filter(pl.struct("session", "order", "photograph").rank("dense").over("person") <= photos)
    probes = roles.filter("probe").join(samples, ["person", "occasion"], "anti").join(samples, "photograph", "anti")
    enrol = roles["row"].is_in(samples["row"].implode())
    probe = roles["row"].is_in(probes["row"].implode())
    return roles.with_columns(enrol=enrol, probe=probe).filter(enrol | probe)


def count_template_pairs(roles: pl.DataFrame) -> PairCounts:
    """Each probe meets each template of its side."""
    templates = roles.filter("enrol").unique(["person", "side"])
    probes = roles.filter("probe")
    genuine = probes.join(templates, ["person", "side"], "semi").height
    met = probes.join(templates.group_by("side").len(), "side")["len"].cast(pl.Int64).sum()
    return PairCounts(genuine, int(met) - genuine)


def template_trials(roles: pl.DataFrame, person: np.ndarray, tile: int = TILE) -> Trials:
    """Make one template of each person's enrolled eyes of one side, and compare each probe with those of its side."""
    samples = roles.filter("enrol").with_columns(first=pl.col("row").min().over("person", "side"))
    template = np.arange(len(person))
    template[samples["row"]] = samples["first"]

    firsts = samples.filter(pl.col("row") == pl.col("first"))
    by_person = np.full((firsts["person"].n_unique(), len(COLUMNS)), ABSENT, np.int32)
    by_person[from_zero(firsts["person"]), side_columns(firsts)] = firsts["row"]

    def rule(probes: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        same_person = person[probes, None] == person[references]
        return same_person, ~same_person

    probing = roles.filter("probe")
    tiles = tiles_between(by_photo(probing), by_person, rule, person, tile, templates=Templates(template, "mean"))
    return Trials(tiles, person, template, _marked(firsts, len(person)), _marked(probing, len(person)))


def _with_random_order(keys: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Give each photograph a random `order`, in which those with both eyes come first."""
    photograph = from_zero(keys["photograph"])
    order = random_keys(int(photograph.max(initial=0)) + 1, seed)[photograph]
    lacks_an_eye = pl.col("side").n_unique().over("photograph") < 2
    return keys.with_columns(order=pl.Series(order) + lacks_an_eye)


def _by_row(keys: pl.DataFrame, values: np.ndarray, rows: int) -> np.ndarray:
    spread = np.zeros(rows, values.dtype)
    spread[keys["row"]] = values
    return spread


def _marked(keys: pl.DataFrame, rows: int) -> np.ndarray:
    return _by_row(keys, np.ones(keys.height, bool), rows)
