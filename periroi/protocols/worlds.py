"""The one place where a world's name decides anything."""

import polars as pl

from periroi.choices import WORLDS, check_choice
from periroi.errors import PeriroiError
from periroi.protocols.closed_world import ClosedWorld
from periroi.protocols.listed_world import ListedWorld
from periroi.protocols.open_world import OpenWorld
from periroi.protocols.world import World


def world_named(name: str, classes: str = "eye", pairs: pl.DataFrame | None = None) -> World:
    """Return the world "open" or "closed". With a list of `pairs`, the open world tests on those."""
    check_choice("world", name, WORLDS)
    if name == "open":
        return OpenWorld(classes) if pairs is None else ListedWorld(classes, pairs)
    if pairs is not None:
        raise PeriroiError("A pair list tests unseen people. Leave out --world closed.")
    return ClosedWorld(classes)
