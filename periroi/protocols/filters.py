"""Row filters such as gender=female, distance=4,5 or confidence>=0.9."""

import operator
import re
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from periroi.data.manifest import check_column
from periroi.data.values import clean_label
from periroi.errors import PeriroiError
from periroi.io.tables import as_numbers, column_name
from periroi.wording import some

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NUMBER = re.compile(r"[+-]?\d*\.?\d+")


class Filter(NamedTuple):
    column: str
    comparison: str
    value: str

    def __str__(self) -> str:
        return "".join(self)


def parse_filter(text: str) -> Filter:
    if not (match := re.fullmatch(r"([^<>=!]+)(<=|>=|!=|==?|<|>)(.*)", text.strip())):
        raise PeriroiError(f"The filter {text!r} is not COLUMN=VALUE. Also allowed: != < <= > >=, and A,B for either.")
    return Filter(column_name(match[1]), match[2].replace("==", "="), match[3].strip())


def passing_all(rows: pl.DataFrame, rules: Sequence[str], strict: bool = True) -> pl.Series:
    """Return which rows pass every filter. If `strict`, a value that no row has is an error, as it is likely a typo."""
    passed = pl.repeat(True, rows.height, eager=True)
    for rule in map(parse_filter, rules):
        check_column(rows, rule.column, f"The filter {rule}")
        values = rows[rule.column].unique().sort()
        kept = _ordered(values, rule) if rule.comparison in _ORDERS else _listed(values, rule, strict)
        passed &= rows[rule.column].is_in(kept.implode())
    return passed


def _listed(values: pl.Series, rule: Filter, strict: bool) -> pl.Series:
    found = pl.repeat(False, len(values), eager=True)
    for wanted in [rule.value] if rule.value in values else map(str.strip, rule.value.split(",")):
        if rule.column == "subject":
            equal = values == wanted
        else:
            equal = values.str.to_lowercase() == clean_label(rule.column, wanted).lower()
            if _NUMBER.fullmatch(wanted):
                equal |= (as_numbers(values) == float(wanted)).fill_null(False)
        if strict and not equal.any():
            raise PeriroiError(f"No row has {rule.column}={wanted}. Its values are: {some([*map(repr, values)], 12)}.")
        found |= equal
    return values.filter(found if rule.comparison == "=" else ~found)


def _ordered(values: pl.Series, rule: Filter) -> pl.Series:
    compare = _ORDERS[rule.comparison]
    known = values.filter(values != "")
    if not _NUMBER.fullmatch(rule.value):
        if len(known) and not as_numbers(known).has_nulls():
            raise PeriroiError(f"The filter {rule} needs a number, such as 0.5.")
        return known.filter(compare(known, rule.value))
    words = known.filter(as_numbers(known).is_null())
    if len(words):
        raise PeriroiError(f"The filter {rule} compares numbers, but {rule.column} holds {words[0]!r}.")
    return known.filter(compare(as_numbers(known), float(rule.value)))
