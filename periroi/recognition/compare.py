"""The `compare` command: whether two images show one person."""

from dataclasses import dataclass

from periroi.choices import FMR
from periroi.errors import PeriroiError, reporting_io
from periroi.io.files import AnyPath
from periroi.recognition.inputs import read_sample
from periroi.recognition.searching import as_photo, check_rate, search, tails_of, unreachable_rate
from periroi.runs.run import load_run
from periroi.scoring.decisions import decision_at


@dataclass(frozen=True)
class Comparison:
    """The `score` of two images, which is the mean over the `sides` that both show.

    `same` says whether it is above the `threshold`, which val's impostors pass at the rate `fmr`.
    These three are None for a run without val. In a closed `world`, val's people were trained on.
    """

    score: float
    sides: list[str]
    same: bool | None
    threshold: float | None
    fmr: float | None
    world: str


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
    """Score two images, and decide whether they show one person.

    Args:
        run: The run's folder.
        a: A photo of a face, a close-up of one eye, or a crop.
        b: Another.
        fmr: The false match rate to decide at. The default is 0.01, or else the least that val can show.
        input: What both images are: "faces", "eyes" or "crops". By default each is recognised.
        repeat: Which of the run's repeats to use, from 1.
        photos: Where a data set's photos are now, if its crop must be cut again and they have moved.

    Raises:
        PeriroiError: An image shows no eye, the two share no side, or `fmr` cannot be met.
    """
    check_rate(fmr)
    with reporting_io():
        loaded = load_run(run)
        fit = loaded.fit(repeat)
        probe = read_sample(loaded, a, input, photos)
        reference = read_sample(loaded, b, input, photos)
    sides = [side for side in reference.sides if side in probe.sides]
    if not sides:
        raise PeriroiError(
            f"{a} shows a {probe.sides[0]} eye and {b} a {reference.sides[0]} one. Only eyes of one side are compared."
        )
    _, view, score = search(fit.matcher, probe, reference.features(fit.matcher), as_photo(reference.sides)).row(0)

    tail = tails_of(fit).get(view)
    decision = decision_at(tail, fmr or FMR) if tail else None
    if fmr and (decision is None or decision.fmr > fmr):
        raise unreachable_rate(run, fmr, decision.fmr if decision else None)
    if decision is None:
        return Comparison(score, sides, None, None, None, loaded.record.world)
    return Comparison(score, sides, score > decision.threshold, decision.threshold, decision.fmr, loaded.record.world)
