"""Tests methods on one protocol's trials."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from periroi.choices import FMR
from periroi.data.identity import PERSON
from periroi.errors import PeriroiError
from periroi.evaluation.exports import score_writer
from periroi.evaluation.groups import Grouping, qualities_of
from periroi.evaluation.methods.fusion import Fusion
from periroi.evaluation.methods.method import Method, Split, Turn
from periroi.evaluation.results import Evaluation, MethodResult, Outcome, Repeat
from periroi.evaluation.transfer import thresholds_for, transfer_of
from periroi.protocols.loading import Protocol
from periroi.protocols.trials import ONE, VIEWS, Pairs
from periroi.scoring.assessment import assess
from periroi.scoring.differentials import GroupPairs
from periroi.scoring.discards import discard_curve
from periroi.scoring.errors import ErrorFinder
from periroi.scoring.scorer import Scorer
from periroi.scoring.tally import Result
from periroi.wording import file_name

_MOST_FALSE_MATCHES = 20_000_000  # They are held in memory.


class Breakdown(NamedTuple):
    """How results are broken down: `by` groups at the threshold for an `fmr`, and by `quality`.

    Empty lists stand for the usual columns, and None for no columns. The default `fmr` is 1% where that can be held.
    """

    by: Sequence[str] | None = None
    quality: Sequence[str] | None = None
    fmr: float | None = None


NO_BREAKDOWN = Breakdown()


class Tester:
    """Making one refuses any leak and sets the trials, before any long work. `evaluate` then scores."""

    def __init__(self, methods: Mapping[str, Method], protocol: Protocol, breakdown: Breakdown = NO_BREAKDOWN) -> None:
        self.methods = methods
        self.protocol = protocol
        self.tests = [Split.test_of(protocol, repeat) for repeat in range(len(protocol.repeats))]
        self._turns_of = {name: _turns(name, method, protocol) for name, method in self.methods.items()}
        numbers = range(max(self._turns_of.values()))
        self._turns = [Turn(number, self.tests[number % len(self.tests)]) for number in numbers]
        for name, method in self.methods.items():
            for turn in self._turns[: self._turns_of[name]]:
                method.check(turn)

        grouping = Grouping([(test.data.rows, test.trials) for test in self.tests], breakdown.by)
        self._of_people = grouping.of_people
        self._repeats = [
            Repeat(
                test=test,
                who=who,
                groups=groups,
                pairs=GroupPairs(test.trials, groups),
                qualities={}
                if breakdown.quality is None
                else qualities_of(test.data.rows, test.trials, breakdown.quality),
            )
            for test, who, groups in zip(self.tests, _numbered_across(self.tests), grouping.of_repeats, strict=True)
        ]
        self._fmr = _fmr_for(breakdown.fmr, max(repeat.pairs.impostors for repeat in self._repeats))

    def score_names(self) -> dict[str, tuple[str, ...]]:
        return {name: method.score_names(self.tests[0]) for name, method in self.methods.items()}

    def evaluate(self, workers: int | None, scores: str = "none", folder: Path = Path()) -> Evaluation:
        """Test every method, exporting its `scores` below `folder`."""
        is_fused = any(isinstance(method, Fusion) for method in self.methods.values())
        outcomes: dict[str, list[Outcome]] = {name: [] for name in self.methods}
        for turn in self._turns:
            turn.workers = workers
            for name, method in self.methods.items():
                if turn.number < self._turns_of[name]:
                    repeat = f"repeat-{turn.number + 1}" if self._turns_of[name] > 1 else ""
                    outcomes[name].append(self._test(method, turn, scores, folder / file_name(name) / repeat))
                if not is_fused:
                    turn.forget()
            turn.forget()
        results = [
            MethodResult(name, method.about(self.tests[0]), outcomes[name]) for name, method in self.methods.items()
        ]
        return Evaluation(self.protocol, self._repeats, self._of_people, self._fmr, results)

    def _test(self, method: Method, turn: Turn, scores: str, folder: Path) -> Outcome:
        test = turn.test
        repeat = self._repeats[test.repeat]
        source = thresholds_for(method, turn)
        scorer, files, attributes = turn.prepare(method, test)
        finder = ErrorFinder(scorer.main, allowed=int(self._fmr * repeat.pairs.impostors))

        with score_writer(folder, test.data.rows, self.protocol.world, _exported(scores, scorer)) as export:

            def watch(pairs: Pairs) -> None:
                export(pairs)
                finder.add(pairs)

            assessment = assess(
                test.trials,
                scorer,
                thresholds=source.thresholds,
                groups=repeat.groups,
                workers=turn.workers,
                watch=watch,
            )

        errors = finder.errors()
        return Outcome(
            repeat=repeat,
            main=scorer.main,
            assessment=assessment,
            files=files,
            attributes=attributes,
            transfer=transfer_of(source, assessment, scorer.main),
            threshold=errors.threshold,
            rates=repeat.pairs.rates(errors),
            discards={column: discard_curve(errors, quality) for column, quality in repeat.qualities.items()},
            cells=_cells(test, scorer, turn.workers),
        )


def _cells(test: Split, scorer: Scorer, workers: int | None) -> dict[tuple[str, str], Result]:
    """Return the main score's result in each cell of a matrix, for one eye."""
    cells = test.matrix.cells if test.matrix else {}
    return {
        cell: assess(trials, scorer.main_alone(), workers=workers).results[ONE][scorer.main]
        for cell, trials in cells.items()
    }


def _exported(scores: str, scorer: Scorer) -> list[tuple[str, str]]:
    """Return the views and scores that --scores stands for."""
    if scores == "all":
        return [*itertools.product(VIEWS, scorer.names)]
    return [(ONE, scorer.main)] if scores == "main" else []


def _turns(name: str, method: Method, protocol: Protocol) -> int:
    """A method's fits are paired with the protocol's repeats, in order."""
    repeats = len(protocol.repeats)
    if method.fits != repeats and min(method.fits, repeats) > 1:
        raise PeriroiError(
            f"{name} has {method.fits} repeats and {protocol.folder} has {repeats}. They must match, or one be 1."
        )
    return max(method.fits, repeats)


def _numbered_across(tests: Sequence[Split]) -> list[np.ndarray]:
    """Each test numbers its own people. Return, for each, the numbers that they have among those of all."""
    names = [test.data.rows[np.unique(test.trials.person, return_index=True)[1]].select(PERSON) for test in tests]
    numbers = pl.concat(names).select(pl.struct(PERSON).rank("dense") - 1).to_series().to_numpy()
    return np.split(numbers, np.cumsum([own.height for own in names])[:-1])


def _fmr_for(wanted: float | None, impostors: int) -> float:
    fmr = FMR
    while fmr * impostors > _MOST_FALSE_MATCHES:
        fmr /= 10
    if wanted and wanted * impostors > _MOST_FALSE_MATCHES:
        raise PeriroiError(
            f"--fmr {wanted:g} stands for more than the limit of {_MOST_FALSE_MATCHES:,} false matches. Try {fmr:g}."
        )
    if wanted and wanted * impostors < 1:
        raise PeriroiError(f"The test's {impostors:,} impostor pairs cannot show --fmr {wanted:g}. Pass a higher rate.")
    return wanted or fmr
