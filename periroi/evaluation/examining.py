"""Tests runs on one protocol's pairs."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

from periroi.errors import PeriroiError
from periroi.evaluation import exports
from periroi.evaluation.attributes import attribute_results
from periroi.evaluation.covariates import groups_of
from periroi.evaluation.leaks import refuse_leaks
from periroi.evaluation.setups import matcher_for, trials_of
from periroi.evaluation.study import Outcome, Study
from periroi.experiment import Experiment
from periroi.runs import WEIGHTS, Run
from periroi.scoring.assessment import assess
from periroi.scoring.trials import ONE, VIEWS


class Examination:
    """Making one refuses any leak, and sets the pairs. `study` then scores.

    Results are also grouped `by` some columns: if it is empty, by the usual ones, and if it is None, by none.
    """

    def __init__(self, runs: Mapping[str, Run], experiment: Experiment, by: Sequence[str] | None = None) -> None:
        self._runs, self._experiment = runs, experiment
        self._plans = {name: _plan(run, experiment) for name, run in runs.items()}
        self.trials = [trials_of(experiment, splits, "test") for splits in experiment.repeats]
        self._groups = {} if by is None else groups_of(self.trials[0], by, experiment.world == "closed")

    def study(self, workers: int | None, device: str, scores: str = "none", folder: Path = Path()) -> Study:
        """Test every run, exporting its `scores` below `folder`."""
        outcomes = [self._test(name, workers, device, scores, folder / name) for name in self._runs]
        return Study(self._experiment, self.trials[0], self._groups, outcomes)

    def _test(self, name: str, workers: int | None, device: str, scores: str, folder: Path) -> Outcome:
        run, plan, experiment = self._runs[name], self._plans[name], self._experiment
        assessments, attributes, files = [], [], []
        for number, (fitted, repeat) in enumerate(plan, 1):
            fit, trials, splits = run.fits[fitted], self.trials[repeat], experiment.repeats[repeat]
            matcher = matcher_for(fit.matcher, experiment, splits)
            crops = experiment.crops(trials.rows, run.roi, workers, run.narrower, device)
            described, names = matcher.describe(crops), matcher.names
            wanted = {"none": [], "main": [(ONE, names[-1])], "all": [*itertools.product(VIEWS, names)]}[scores]
            place = folder / f"repeat-{number}" if len(plan) > 1 else folder
            with exports.score_writer(place, trials, experiment, wanted) as export:
                groups = self._groups if number == 1 else None
                assessments.append(
                    assess(trials, matcher, described, experiment.seed, fit.thresholds, groups, workers, export)
                )
            attributes.append(attribute_results(splits["test"], matcher.predict(described)))
            files.append(crops.rows["file"])
        cut_again = bool(run.roi and experiment.roi and run.roi != experiment.roi)
        weights, history = run.description["files"][WEIGHTS], run.fits[0].matcher.about().get("history", [])
        return Outcome(name, names[-1], cut_again, weights, files[0], assessments, attributes, history)


def _plan(run: Run, experiment: Experiment) -> list[tuple[int, int]]:
    """Pair the run's fits with the protocol's repeats, and refuse any pair that leaks."""
    fits, repeats = len(run.fits), len(experiment.repeats)
    if 1 < fits != repeats > 1:
        raise PeriroiError(
            f"{run.folder} has {fits} repeats and {experiment.folder} has {repeats}. They must match, or one be 1."
        )
    plan = [(n % fits, n % repeats) for n in range(max(fits, repeats))]
    for fit, repeat in plan:
        if "test" not in experiment.repeats[repeat]:
            raise PeriroiError(f"{experiment.folder} has no test split. Pass --on with a protocol that has one.")
        refuse_leaks(run, run.seen.filter(repeat=str(fit + 1)), experiment, experiment.repeats[repeat]["test"])
    return plan
