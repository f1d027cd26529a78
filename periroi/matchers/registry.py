"""The matchers that a run can hold."""

import pkgutil
from typing import NamedTuple

from periroi.matchers.interface import Matcher


class Kind(NamedTuple):
    """A matcher's class, which is imported only when it is needed, and the command that fits one.

    `options` are the settings that a hint must repeat for that command to fit a like run.
    """

    path: str
    command: str
    options: tuple[str, ...] = ()

    def matcher(self) -> type[Matcher]:
        found: type[Matcher] = pkgutil.resolve_name(self.path)
        return found


KINDS = {
    "baseline": Kind("periroi.matchers.baseline.matcher:Baseline", "baseline"),
    "frozen": Kind("periroi.matchers.frozen.matcher:Frozen", "baseline", ("features",)),
    "adpr": Kind("periroi.matchers.adpr.matcher:Adpr", "train", ("recipe",)),
}
