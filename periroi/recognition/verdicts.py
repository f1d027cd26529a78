"""Says which calibrations hold for some images, what a pair's score is held to, or why no verdict can be given."""

import math
from collections.abc import Collection, Mapping

from periroi.errors import PeriroiError
from periroi.runs.calibration import Calibration, Eyes
from periroi.runs.cues import Cues, differences
from periroi.runs.run import Run
from periroi.scoring.decisions import ENOUGH_PEOPLE
from periroi.wording import command, count


class NoVerdict(Exception):
    """No stated rate would hold. The message is the reason."""


def check_rate(fmr: float | None) -> None:
    if fmr is not None and not 0 < fmr < 1:
        raise PeriroiError(f"--fmr is a fraction between 0 and 1, such as 0.001 for 0.1%, not {fmr:g}.")


def with_remedy(refusal: NoVerdict, run: Run, repeat: int) -> str:
    options = ("--repeat", repeat) if repeat > 1 else ()
    return (
        f"{refusal} To set thresholds, crop photos of this kind of {ENOUGH_PEOPLE} or more people whom the run "
        f"was not trained on, as the data set NAME, and run: {command('calibrate', run.argument, 'NAME', *options)}"
    )


def holding_for(
    calibrations: Mapping[str, Calibration], subject: object, cues: Cues, odd_share: float = 0
) -> dict[str, Calibration]:
    """Return the calibrations whose images are like the eyes of a `subject`, but for at most `odd_share` of those."""
    if not calibrations:
        raise NoVerdict("The run has no calibration, so it has no threshold for strangers.")
    unlike = {name: differences(cues, found.ranges, odd_share) for name, found in calibrations.items()}
    if all(unlike.values()):
        nearest = min(unlike, key=lambda name: len(unlike[name]))
        ways = " and ".join(unlike[nearest][:3])
        raise NoVerdict(f"{subject} is unlike the images that set the thresholds ({nearest}): it has {ways}.")
    return {name: calibrations[name] for name in calibrations if not unlike[name]}


def chance_of(calibrations: Collection[Calibration], views: Mapping[str, int], fmr: float) -> float:
    """Share `fmr` among some pairs, counted by view. Return the chance that any of them is a false match."""
    share = fmr / sum(views.values())
    rates = {view: min(found.rate(view, share) for found in calibrations) for view in views}
    if max(rates.values()) > share:
        least = max(rates.values()) * sum(views.values())
        people = count(max(found.people for found in calibrations), "person")
        shown = f": they show {100 * least:.3g}% at the least" if least < 1 else ""
        raise NoVerdict(f"The {people} who set the thresholds are too few for a rate of {100 * fmr:g}%{shown}.")
    return math.fsum(rates[view] * pairs for view, pairs in views.items())


def threshold_of(calibrations: Collection[Calibration], probe: Eyes, reference: Eyes, fmr: float) -> float:
    """Return the strictest threshold that any of the calibrations gives a pair."""
    return max(calibration.threshold(probe, reference, fmr) for calibration in calibrations)
