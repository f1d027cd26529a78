"""The other methods' logistic fusion, as a method. It is fitted on val."""

from collections.abc import Mapping

from periroi.data.columns import FILE
from periroi.data.identity import same_people
from periroi.errors import PeriroiError
from periroi.evaluation.methods.method import About, Method, Prepared, Split, Turn, ValThresholds
from periroi.evaluation.transfer import thresholds_on
from periroi.protocols.loading import Protocol
from periroi.scoring.logistic_fusion import LOGISTIC, LogisticFusion
from periroi.scoring.scorer import Scorer


class Fusion(Method):
    """Where the test's own val cannot serve, that of the runs' `home` protocol does. Each test gets its own Fusion."""

    def __init__(self, members: Mapping[str, Method], home: Protocol | None) -> None:
        if len(members) < 2:
            raise PeriroiError("--fuse needs two or more methods.")
        if len({method.fits for method in members.values()} - {1}) > 1:
            raise PeriroiError("--fuse needs runs with the same number of repeats, or with one.")
        self._members = members
        self._home = home
        self._vals: dict[int, Split] = {}
        self._fitted: dict[int, LogisticFusion] = {}

    @property
    def fits(self) -> int:
        return max(method.fits for method in self._members.values())

    def check(self, turn: Turn) -> None:
        why = f"{turn.test.protocol.name} has no val with pairs"
        if turn.val and not (why := self.obstacle(turn, turn.val)):
            self._vals[turn.number] = turn.val
        elif (val := self._home_val(turn)) and not self.obstacle(turn, val):
            self._vals[turn.number] = val
        else:
            raise PeriroiError(
                f"--fuse is fitted on val, and {why}. Make a protocol with a val of other people, "
                "as --split 0/20/80 does, and give every method its crops."
            )

    def score_names(self, test: Split) -> tuple[str, ...]:
        return (LOGISTIC,)

    def obstacle(self, turn: Turn, val: Split) -> str:
        obstacles = ((name, method.obstacle(turn, val)) for name, method in self._members.items())
        return next((f"{name} cannot use that of {val.protocol.name}: {why}" for name, why in obstacles if why), "")

    def prepare(self, turn: Turn, split: Split) -> Prepared:
        if turn.number not in self._fitted:
            val = self._vals[turn.number]
            self._fitted[turn.number] = LogisticFusion.fit(val.trials, self._scorers(turn, val), turn.workers)
        scorer = self._fitted[turn.number].scorer(self._scorers(turn, split))
        return Prepared(scorer, split.data.rows[FILE].to_numpy(), {})

    def about(self, test: Split) -> About:
        fusion = self._fitted[0]
        weights = (f"{name} {weight:.4g}" for name, weight in zip(self._members, fusion.weights, strict=True))
        note = (
            f"It was fitted on {self._vals[0]}, with the weights {', '.join(weights)} and a bias of {fusion.bias:.4g}."
        )
        is_checked = all(method.about(test).leak_checked for method in self._members.values())
        return About("fusion", is_checked, notes=[note])

    def own_thresholds(self, turn: Turn) -> ValThresholds:
        return thresholds_on(self, turn, self._vals[turn.number])

    def is_at_home(self, protocol: Protocol) -> bool:
        return True

    def _scorers(self, turn: Turn, split: Split) -> list[Scorer]:
        return [turn.prepare(method, split).scorer for method in self._members.values()]

    def _home_val(self, turn: Turn) -> Split | None:
        if not (self._home and self._home.world.tests_strangers and turn.test.protocol.world.tests_strangers):
            return None
        val = Split.val_of(self._home, turn.number % len(self._home.repeats))
        return val if val and same_people(turn.test.data.rows, val.data.rows).is_empty() else None
