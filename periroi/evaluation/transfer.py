"""Where a test's thresholds are set, and whether they kept their false match rate on it."""

from dataclasses import dataclass

from periroi.evaluation.methods.method import Method, Split, Turn, ValThresholds
from periroi.protocols.trials import ONE
from periroi.scoring.assessment import Assessment, assess
from periroi.scoring.tally import Metrics

_TOLERANCE = 2  # A threshold did not transfer if the test has more than this many times its rate.
_LEAST_ERRORS = 10  # Fewer false matches than this may be chance.
_ONE_PERCENT = "fmr_0.01"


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


def thresholds_for(method: Method, turn: Turn) -> ValThresholds:
    """Set a method's thresholds on the tested protocol's val where that can serve. Otherwise take its own.

    A calibration is never used here, since its people may be the test's.
    """
    protocol = turn.test.protocol
    own = method.own_thresholds(turn)
    if method.is_at_home(protocol) or "val" not in protocol.repeats[turn.test.repeat]:
        return own
    if turn.val is None:
        return own._replace(val=f"{own.val}, since {protocol.name}'s lacks pairs")
    if obstacle := method.obstacle(turn, turn.val):
        return own._replace(val=f"{own.val}, since {obstacle}")
    return thresholds_on(method, turn, turn.val)


def thresholds_on(method: Method, turn: Turn, val: Split) -> ValThresholds:
    assessment = assess(val.trials, turn.prepare(method, val).scorer, workers=turn.workers)
    eers = {name: result.metrics.eer for name, result in assessment.results[ONE].items()}
    return ValThresholds(assessment.thresholds(), f"the val of {val.protocol.name}", eers)


def transfer_of(source: ValThresholds, test: Assessment, main: str) -> Transfer | None:
    """Judge the threshold for 1% or, where val was too small for that, the one for its EER."""
    whole = test.results[ONE][main].metrics
    if _ONE_PERCENT in whole.at_thresholds:
        name = _ONE_PERCENT
        val_fmr = 0.01
    elif "eer" in whole.at_thresholds and source.eers.get(main):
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
