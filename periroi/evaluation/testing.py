"""Tests runs on one protocol's trials."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from periroi.errors import PeriroiError
from periroi.evaluation.attributes import attribute_results
from periroi.evaluation.exports import score_writer
from periroi.evaluation.groups import groups_of
from periroi.evaluation.leaks import refuse_leaks
from periroi.evaluation.results import Evaluation, RunResult
from periroi.evaluation.transfer import thresholds_for, transfer_of
from periroi.matchers.extraction import prepare_trials
from periroi.protocols.loading import Protocol
from periroi.protocols.trials import ONE, VIEWS
from periroi.runs.run import Run
from periroi.scoring.assessment import assess
from periroi.scoring.scorer import Scorer


class _Pairing(NamedTuple):
    """One of a run's fits, and the protocol's repeat that it is tested on. Both count from 0."""

    fit: int
    repeat: int


class Tester:
    """Making one refuses any leak and sets the trials, before any long work. `evaluate` then scores.

    Results are also grouped `by` some columns: if it is empty, by the usual ones, and if it is None, by none.
    """

    def __init__(self, runs: Mapping[str, Run], protocol: Protocol, by: Sequence[str] | None = None) -> None:
        self._runs = runs
        self._protocol = protocol
        self._pairings = {name: _pairings(run, protocol) for name, run in runs.items()}
        self.tests = [protocol.trials(splits, "test") for splits in protocol.repeats]
        data, trials = self.tests[0]
        self._groups = {} if by is None else groups_of(data.rows, trials, by)

    def evaluate(self, workers: int | None, scores: str = "none", folder: Path = Path()) -> Evaluation:
        """Test every run, exporting its `scores` below `folder`."""
        results = [self._test(name, workers, scores, folder / name) for name in self._runs]
        data, trials = self.tests[0]
        return Evaluation(self._protocol, data, trials, self._groups, results)

    def _test(self, name: str, workers: int | None, scores: str, folder: Path) -> RunResult:
        run = self._runs[name]
        pairings = self._pairings[name]
        assessments = []
        attributes = []
        files = []
        sources = []
        for number, pairing in enumerate(pairings, 1):
            fit = run.fits[pairing.fit]
            data, trials = self.tests[pairing.repeat]
            crops = run.crops(data, workers)
            source = thresholds_for(run, pairing.fit, self._protocol, self._protocol.repeats[pairing.repeat], workers)
            scorer, probe_features = prepare_trials(fit.matcher, crops, trials, workers)
            place = folder / f"repeat-{number}" if len(pairings) > 1 else folder
            with score_writer(place, data.rows, self._protocol.world, _exported(scores, scorer)) as export:
                assessment = assess(
                    trials,
                    scorer,
                    thresholds=source.thresholds,
                    groups=self._groups if number == 1 else None,
                    workers=workers,
                    export=export,
                )
            assessments.append(assessment)
            attributes.append(attribute_results(data.rows.filter(trials.is_probe), fit.matcher, probe_features))
            files.append(crops.files)
            sources.append(source)
        return RunResult(
            name=name,
            main=scorer.main,
            cut_again=data.needs_recut(run.roi),
            region_is_known=run.roi is not None and not data.has_foreign_crops,
            weights_hash=run.weights_hash,
            files=files[0],
            repeats=assessments,
            attributes=attributes,
            transfer=transfer_of(sources[0], assessments[0], scorer.main),
            history=run.fits[0].matcher.history(),
        )


def _exported(scores: str, scorer: Scorer) -> list[tuple[str, str]]:
    """Return the views and scores that --scores stands for."""
    if scores == "all":
        return [*itertools.product(VIEWS, scorer.names)]
    return [(ONE, scorer.main)] if scores == "main" else []


def _pairings(run: Run, protocol: Protocol) -> list[_Pairing]:
    """Pair the run's fits with the protocol's repeats, and refuse any pair that leaks."""
    fits = len(run.fits)
    repeats = len(protocol.repeats)
    if fits != repeats and min(fits, repeats) > 1:
        raise PeriroiError(
            f"{run.folder} has {fits} repeats and {protocol.folder} has {repeats}. They must match, or one be 1."
        )
    pairings = [_Pairing(number % fits, number % repeats) for number in range(max(fits, repeats))]
    for fit, repeat in pairings:
        splits = protocol.repeats[repeat]
        if "test" not in splits:
            raise PeriroiError(f"{protocol.folder} has no test split. Pass --on with a protocol that has one.")
        refuse_leaks(run, run.seen.filter(repeat=str(fit + 1)), protocol, splits["test"])
    return pairings
