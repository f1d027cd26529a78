"""All that a report says of one test, and which of its lines the reader is shown."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from periroi.errors import PeriroiError
from periroi.evaluation.breakdowns import Breakdowns, breakdowns_of
from periroi.evaluation.differences import Difference, differences_of
from periroi.evaluation.results import Evaluation, Line
from periroi.protocols.trials import ONE


@dataclass(frozen=True)
class Findings:
    """`name` is the test's, and `shown` lists each method's scores for tables and plots."""

    name: str
    evaluation: Evaluation
    shown: dict[str, list[str]]

    @functools.cached_property
    def differences(self) -> list[Difference]:
        return differences_of(self.evaluation, self.name)

    @functools.cached_property
    def breakdowns(self) -> dict[str, Breakdowns]:
        return {method.name: breakdowns_of(self.evaluation, method) for method in self.evaluation.methods}

    def lines(self, view: str) -> list[Line]:
        return [line for line in self.evaluation.lines(view) if line.score in self.shown[line.method]]

    def label(self, line: Line) -> str:
        """A method's main score goes by the method's name, unless its other scores stand beside it."""
        if line.is_main and len(self.shown[line.method]) == 1:
            return line.method
        return f"{line.method}: {line.score}" if len(self.shown) > 1 else line.score

    def verdict(self) -> str:
        """Say which method won by its EER with one eye, by how much, and whether that is more than chance."""
        mains = [line for line in self.evaluation.lines(ONE) if line.is_main]
        best, *others = sorted(mains, key=lambda line: line.mean["eer"])
        eer = best.mean["eer"]
        if not others:
            interval = best.pooled.intervals.get("eer")
            spread = f" (95% interval {interval[0]:.1%} to {interval[1]:.1%})" if interval else ""
            return f"{best.method} has an EER of {eer:.1%}{spread}."

        next_best = others[0].method
        found = next(own for own in self.differences if {own.first, own.second} == {best.method, next_best})
        gap = f"{100 * abs(found.difference):.1f} points"
        lead = f"{best.method} has the lowest EER, {eer:.1%}, which is {gap} below {next_best}'s"
        if not found.difference:
            lead = f"{best.method} and {next_best} share the lowest EER, {eer:.1%}"
        if not found.interval:
            return f"{lead}. There are too few people to tell whether that is chance."
        low, high = sorted(100 * end * (1 if found.first == next_best else -1) for end in found.interval)
        judgement = "significant" if found.significant else "not significant"
        return f"{lead}. The difference is {judgement} (95% interval {low:.1f} to {high:.1f})."


def shown_scores(scores: Mapping[str, Sequence[str]], show: Sequence[str]) -> dict[str, list[str]]:
    """Return the scores of each method that --show picks: "main", "all", SCORE, or one of these after "METHOD:".

    A method with no pick shows its main score or, if it is the only method, all.
    """
    picked: dict[str, set[str]] = {method: set() for method in scores}
    for text in show:
        owner, _, wanted = text.rpartition(":")
        found = {method: _picks(names, wanted) for method, names in scores.items() if owner in ("", method)}
        if not any(found.values()):
            choices = ", ".join(f"{method}:{name}" for method, names in scores.items() for name in names)
            raise PeriroiError(f"--show {text} names no score. Choose main, all, or from: {choices}.")
        for method, names in found.items():
            picked[method].update(names)
    usual = "all" if len(scores) == 1 else "main"
    return {
        method: [name for name in names if name in picked[method]] or _picks(names, usual)
        for method, names in scores.items()
    }


def _picks(names: Sequence[str], wanted: str) -> list[str]:
    if wanted == "main":
        return [names[-1]]
    return [name for name in names if wanted in ("all", name)]
