"""The one place where a world's name decides anything."""

import polars as pl

from periroi.choices import WORLDS, check_choice
from periroi.errors import PeriroiError
from periroi.protocols.closed_world import ClosedWorld
from periroi.protocols.cross_world import CrossWorld, MatrixWorld
from periroi.protocols.listed_world import ListedWorld
from periroi.protocols.open_world import OpenWorld
from periroi.protocols.settings import NO_CONDITIONS, Conditions
from periroi.protocols.world import World


def world_named(
    name: str, classes: str = "eye", pairs: pl.DataFrame | None = None, conditions: Conditions = NO_CONDITIONS
) -> World:
    """Return the world "open" or "closed". The open one may test on a list of `pairs`, or across `conditions`."""
    check_choice("world", name, WORLDS)
    if name == "closed":
        if pairs is not None:
            raise PeriroiError("A pair list tests unseen people. Leave out --world closed.")
        if any(conditions):
            raise PeriroiError(
                "--enrol, --probe, --templates and --matrix test unseen people. Leave out --world closed."
            )
        return ClosedWorld(classes)
    if pairs is not None:
        return ListedWorld(classes, pairs)
    if conditions.matrix:
        return MatrixWorld(classes, conditions.matrix)
    return CrossWorld(classes, conditions) if any(conditions) else OpenWorld(classes)
