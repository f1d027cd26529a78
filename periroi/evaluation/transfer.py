"""Where a test's thresholds are set, and whether they kept their false match rate on it."""

from dataclasses import dataclass
from typing import NamedTuple

from periroi.data.identity import same_people, same_photographs
from periroi.errors import PeriroiError
from periroi.matchers.extraction import prepare_trials
from periroi.protocols.loading import Protocol
from periroi.protocols.trials import ONE
from periroi.protocols.world import Splits
from periroi.runs.run import Run
from periroi.scoring.assessment import Assessment, Thresholds, assess
from periroi.scoring.tally import Metrics

_TOLERANCE = 2  # A threshold did not transfer if the test has more than this many times its rate.
_LEAST_ERRORS = 10  # Fewer false matches than this may be chance.
_ONE_PERCENT = "fmr_0.01"


class ValThresholds(NamedTuple):
    """Thresholds, the `val` that set them as the reader is told it, and each score's EER there if that is known."""

    thresholds: Thresholds
    val: str
    eers: dict[str, float]


@dataclass(frozen=True)
class Transfer:
    """How a threshold of the main score, for one eye, fared in the first repeat.

    It was `set_on` some val, where its false match rate was `val_fmr`. `failed` gives the rate wherever it was
    over twice that: on the whole "test", and in groups such as "gender=female".
    """

    set_on: str
    threshold: str
    val_fmr: float
    test_fmr: float
    failed: dict[str, float]


def thresholds_for(run: Run, fit: int, protocol: Protocol, splits: Splits, workers: int | None) -> ValThresholds:
    """Set a fit's thresholds on another protocol's val where that can serve. Otherwise take the run's own.

    A calibration is never used here, since its people may be the test's. `fit` counts from 0.
    """
    own = ValThresholds(run.fits[fit].thresholds, "the run's own val", run.record.val_eer if fit == 0 else {})
    if protocol.folder.resolve() == run.protocol or "val" not in splits:
        return own
    train = run.seen.filter(repeat=str(fit + 1), split="train")
    has_trained_people = protocol.world.tests_strangers and same_people(splits["val"], train).height
    if has_trained_people or same_photographs(splits["val"], train):
        return own._replace(val=f"{own.val}, since it was trained on some of {protocol.name}'s")
    try:
        val = protocol.world.validation_rows(splits["val"], protocol.seed)
    except PeriroiError:
        return own._replace(val=f"{own.val}, since {protocol.name}'s lacks pairs")

    data, trials = protocol.trials(splits | {"val": val}, "val")
    scorer, _ = prepare_trials(run.fits[fit].matcher, run.crops(data, workers), trials, workers)
    assessment = assess(trials, scorer, workers=workers)
    eers = {name: result.metrics.eer for name, result in assessment.results[ONE].items()}
    return ValThresholds(assessment.thresholds(), f"the val of {protocol.name}", eers)


def transfer_of(source: ValThresholds, test: Assessment, main: str) -> Transfer | None:
    """Judge the threshold for 1% or, where val was too small for that, the one for its EER."""
    whole = test.results[ONE][main].metrics
    if _ONE_PERCENT in whole.at_thresholds:
        name = _ONE_PERCENT
        val_fmr = 0.01
    elif "eer" in whole.at_thresholds and main in source.eers:
        name = "eer"
        val_fmr = source.eers[main]
    else:
        return None

    def has_failed(metrics: Metrics) -> bool:
        fmr = metrics.at_thresholds[name].fmr
        return fmr > _TOLERANCE * val_fmr and fmr * metrics.impostor >= _LEAST_ERRORS

    parts = {"test": whole} | {f"{column}={value}": result.metrics for (column, value), result in test.groups.items()}
    failed = {part: metrics.at_thresholds[name].fmr for part, metrics in parts.items() if has_failed(metrics)}
    return Transfer(source.val, name, val_fmr, whole.at_thresholds[name].fmr, failed)
