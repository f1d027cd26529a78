"""Whether fusing soft biometrics helps: PR against JPR, with no attribute, each one, and all."""

import dataclasses
import os
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scipy import stats

from adpr_model import Status
from adpr_model.hardware import choose_device
from periroi.choices import MANIFESTS
from periroi.errors import PeriroiError, reporting_io
from periroi.evaluation.examining import Examination
from periroi.evaluation.study import Study, spread
from periroi.experiment import Experiment, load_experiment
from periroi.io.files import AnyPath, write_json
from periroi.matchers.adpr_fit import reporting_adpr
from periroi.reports.pages import write_page
from periroi.runs import load_run
from periroi.scoring.trials import ONE
from periroi.training import Config, attributes_of, read_config, seed_of, train

RESULTS, PAGE = "ablation.json", "ablation.html"
MAX_SEEDS = 100


@dataclass(frozen=True)
class Variant:
    """One model's figures on test, for one eye: their `mean` and `deviation` over the seeds, and each seed's EER.

    `change` is its mean EER less PR's, and `interval` the 95% range of that, by Student's t over the
    seeds. `accuracies` holds each attribute's mean figures; PR's are those before fusion.
    """

    name: str
    fused: list[str]
    mean: dict[str, float]
    deviation: dict[str, float]
    eers: list[float]
    change: float
    interval: tuple[float, float] | None
    accuracies: dict[str, dict[str, float]]


@dataclass(frozen=True)
class AblationSummary:
    """What `ablate` found. The `verdict` compares the last variant, which fuses all attributes, with PR, the first."""

    folder: Path
    page: Path
    results: Path
    seeds: list[int]
    variants: list[Variant]
    verdict: str
    seconds: float


def ablate(
    protocol: AnyPath,
    *,
    out: AnyPath = "runs/ablation",
    seeds: int = 3,
    config: Config = None,
    attributes: str | Sequence[str] | None = None,
    photos: AnyPath | None = None,
    seed: int | None = None,
    workers: int | None = None,
    force: bool = False,
    manifests: AnyPath = MANIFESTS,
    progress: Callable[[Status], object] | None = None,
    **options: Any,
) -> AblationSummary:
    """Train and test each variant once for each of `seeds` seeds, from `seed` on. Finished runs are kept.

    The other options are `train`'s, and hold for every variant. A mistake raises `PeriroiError`.
    """
    started, out = time.monotonic(), Path(out)
    if not 1 <= seeds <= MAX_SEEDS:
        raise PeriroiError(f"--seeds must be 1 to {MAX_SEEDS}, not {seeds}.")
    if os.environ.get("TORCHELASTIC_RUN_ID"):
        raise PeriroiError("ablate runs as one process. Start it without torchrun.")
    with reporting_io(), reporting_adpr():
        settings = read_config(config)
        experiment = load_experiment(protocol, Path(manifests), photos, ["test"])
        plans = _plans(experiment, settings.get("attributes") if attributes is None else attributes)
        first = seed_of(settings if seed is None else {"seed": seed})
        device = str(choose_device(options.get("device", "auto")))
        numbers = [*range(first, first + seeds)]
        common: dict[str, Any] = {"photos": photos, "workers": workers, "manifests": manifests}
        tests: dict[str, list[Study]] = {name: [] for name in plans}
        for number in numbers:
            for place, (name, labels) in enumerate(plans.items()):
                variant = settings | {"fusion": name != "PR", "attributes": labels, "seed": number}
                folder = out / f"seed-{number}" / f"{place}-{''.join(filter(str.isalnum, name.lower()))[:40]}"
                titled = progress and _titled(progress, f"{name}, seed {number}")
                train(protocol, out=folder, config=variant, force=force, progress=titled, **common, **options)
                tests[name].append(Examination({name: load_run(folder)}, experiment).study(workers, device))

        eers = [test.headline()["eer"] for test in tests["PR"]]
        variants = [_variant(name, labels * (name != "PR"), tests[name], eers) for name, labels in plans.items()]
        summary = AblationSummary(out, out / PAGE, out / RESULTS, numbers, variants, _verdict(variants[-1]), 0)
        found = {key: value for key, value in dataclasses.asdict(summary).items() if isinstance(value, list | str)}
        write_json(summary.results, {"format": "periroi-ablation", "format_version": 1, **found})
        write_page(summary.page, "ablation.html", summary=summary, protocol=protocol)
    return dataclasses.replace(summary, seconds=round(time.monotonic() - started, 2))


def _plans(experiment: Experiment, wanted: object) -> dict[str, list[str]]:
    """Return each variant's attributes. PR learns them only afterwards, on its frozen features."""
    if not all({"train", "test"} <= splits.keys() for splits in experiment.repeats):
        raise PeriroiError(f"{experiment.folder} needs a train and a test split for an ablation.")
    rows, names = experiment.repeats[0]["train"], attributes_of(wanted, experiment)
    names = [name for name in names if len(set(rows[name].str.to_lowercase()) - {""}) > 1]
    if not names:
        raise PeriroiError(
            f"No attribute has two values in the train split of {experiment.folder}, so there is nothing to fuse. "
            "Crop with --labels, or name other columns with --attributes."
        )
    fused = [[], *([name] for name in names), names]
    return {"PR": names} | {f"JPR ({' + '.join(labels) or 'no attribute'})": labels for labels in fused}


def _titled(progress: Callable[[Status], object], title: str) -> Callable[[Status], object]:
    return lambda status: progress(status._replace(task=f"{title}: {status.task}"))


def _variant(name: str, fused: list[str], tests: list[Study], pr_eers: list[float]) -> Variant:
    main = [line.mean for test in tests for line in test.lines(ONE) if line.is_main]
    learnt = [test.outcomes[0].attribute_means() for test in tests]
    eers = [test.headline()["eer"] for test in tests]
    changes, interval = [ours - theirs for ours, theirs in zip(eers, pr_eers, strict=True)], None
    change = statistics.fmean(changes)
    if len(changes) > 1:
        reach = float(stats.t.ppf(0.975, len(changes) - 1) * stats.sem(changes))
        interval = change - reach, change + reach
    accuracies = {label: spread([found[label] for found in learnt])[0] for label in learnt[0]}
    return Variant(name, fused, *spread(main), eers, change, interval, accuracies)


def _verdict(whole: Variant) -> str:
    change = f"it changes PR's EER by {100 * whole.change:+.2f} points"
    if not whole.interval:
        return f"One seed cannot show whether fusion helps: {change}."
    low, high = whole.interval
    finding = "helps" if high < 0 else "hurts" if low > 0 else "has no clear effect"
    return f"Fusion {finding} here: {change} (95% interval over seeds {100 * low:+.2f} to {100 * high:+.2f})."
