"""The `compare` command: whether two images show one person."""

from dataclasses import dataclass

from periroi.choices import FMR
from periroi.errors import PeriroiError, reporting_io
from periroi.io.files import AnyPath
from periroi.recognition.inputs import read_sample
from periroi.recognition.searching import as_photo, search
from periroi.recognition.verdicts import NoVerdict, chance_of, check_rate, holding_for, threshold_of, with_remedy
from periroi.runs.calibration import Eyes
from periroi.runs.cues import LOOK
from periroi.runs.run import load_run


@dataclass(frozen=True)
class Comparison:
    """The `score` of two images, which is the mean over the `sides` that both show. `world` is the run's.

    `same` says whether it is above this pair's `threshold`, which strangers pass at the rate `fmr` or less, as the
    named `calibrations` show. Where no verdict can be given these three are None, and `reason` says why.
    """

    score: float
    sides: list[str]
    same: bool | None
    threshold: float | None
    fmr: float | None
    world: str
    calibrations: list[str]
    reason: str | None


def compare(
    run: AnyPath,
    a: AnyPath,
    b: AnyPath,
    *,
    fmr: float | None = None,
    input: str | None = None,
    repeat: int = 1,
    photos: AnyPath | None = None,
) -> Comparison:
    """Score two images, and decide whether they show one person if the run has a calibration for their kind.

    Args:
        run: The run's folder.
        a: A photo of a face, a close-up of one eye, or a crop.
        b: Another.
        fmr: The false match rate to decide at, by default 0.01.
        input: What both images are: "faces", "eyes" or "crops". By default each is recognised.
        repeat: Which of the run's repeats to use, from 1.
        photos: Where a data set's photos are now, if its crop must be cut again and they have moved.

    Raises:
        PeriroiError: An image shows no eye, or the two share no side.
    """
    check_rate(fmr)
    with reporting_io():
        loaded = load_run(run)
        matcher = loaded.fit(repeat).matcher
        calibrations = loaded.calibrations(repeat)
        probe = read_sample(loaded, a, input, photos)
        reference = read_sample(loaded, b, input, photos)
    sides = [side for side in reference.sides if side in probe.sides]
    if not sides:
        raise PeriroiError(
            f"{a} shows a {probe.sides[0]} eye and {b} a {reference.sides[0]} one. Only eyes of one side are compared."
        )
    probe = probe.only(sides)
    reference = reference.only(sides)
    probe_features = probe.features(matcher)
    reference_features = reference.features(matcher)
    scored = search(matcher, probe_features, probe.sides, reference_features, as_photo(reference.sides))
    view, score = scored.select("view", "score").row(0)

    world = loaded.record.world
    fmr = fmr or FMR
    probe_cues = probe.cues()
    reference_cues = reference.cues()
    try:
        calibrations = holding_for(calibrations, a, probe_cues)
        calibrations = holding_for(calibrations, b, reference_cues)
        rate = chance_of(calibrations.values(), {view: 1}, fmr)
    except NoVerdict as refusal:
        return Comparison(score, sides, None, None, None, world, [], with_remedy(refusal, loaded, repeat))
    probe_eyes = Eyes(matcher.embed(probe_features), probe_cues[LOOK])
    reference_eyes = Eyes(matcher.embed(reference_features), reference_cues[LOOK])
    threshold = threshold_of(calibrations.values(), probe_eyes, reference_eyes, fmr)
    return Comparison(score, sides, score > threshold, threshold, rate, world, [*calibrations], None)
