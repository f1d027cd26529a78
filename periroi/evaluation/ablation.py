"""Whether fusing soft biometrics helps: PR against JPR, with no attribute, each one, and all."""

import os
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from scipy import stats

from adpr_model import Status
from adpr_model.hardware import choose_device
from periroi.choices import MANIFESTS
from periroi.errors import PeriroiError, reporting_io
from periroi.evaluation.methods.runs import RunMethod
from periroi.evaluation.pooling import mean_and_deviation
from periroi.evaluation.results import Evaluation
from periroi.evaluation.testing import Tester
from periroi.io.files import AnyPath
from periroi.io.outputs import claim_file
from periroi.io.records import StoredRecord, versions_of
from periroi.matchers.adpr.in_torch import reporting_adpr
from periroi.matchers.adpr.settings import Config, attributes_of, read_config, seed_of
from periroi.protocols.loading import Protocol, load_protocol
from periroi.reports.pages import write_page
from periroi.runs.run import load_run
from periroi.runs.training import train
from periroi.wording import count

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


class AblationRecord(StoredRecord, frozen=True, kw_only=True):
    """ablation.json."""

    FORMAT: ClassVar[str] = "periroi-ablation"

    seeds: list[int]
    variants: list[Variant]
    verdict: str


class _Design(NamedTuple):
    """A model to train. Without `fusion` it learns its `attributes` only afterwards, on its frozen features."""

    name: str
    fusion: bool
    attributes: list[str]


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
    """Train and test each variant once for each seed. Finished runs are kept.

    Args:
        protocol: Its folder, NAME/PROTOCOL, or a data set's NAME for its open protocol.
        out: The folder for the results and all the runs.
        seeds: How often to train each variant.
        config: A TOML file or a mapping of settings, as for `train`.
        attributes: The label columns to fuse. The default is gender and ethnicity.
        photos: Where the photos are now, if eyes must be cut again and they have moved.
        seed: The first seed, by default 0. The others follow it.
        workers: The cores to use, by default all.
        force: Replace runs that were made with other settings.
        manifests: The folder that holds the data sets.
        progress: Is called with an `adpr_model.Status` after each batch.
        options: Any other arguments of `train`. They hold for every variant.

    Raises:
        PeriroiError: There is no attribute to fuse, or `train` or `evaluate` would refuse.
    """
    started = time.monotonic()
    out = Path(out)
    if not 1 <= seeds <= MAX_SEEDS:
        raise PeriroiError(f"--seeds must be 1 to {MAX_SEEDS}, not {seeds}.")
    if os.environ.get("TORCHELASTIC_RUN_ID"):
        raise PeriroiError("ablate runs as one process. Start it without torchrun.")
    options |= {"photos": photos, "workers": workers, "manifests": manifests, "force": force}

    with reporting_io(), reporting_adpr():
        settings = read_config(config)
        loaded = load_protocol(protocol, Path(manifests), photos, ["test"])
        designs = _designs(loaded, settings.get("attributes") if attributes is None else attributes)
        first_seed = seed_of(settings if seed is None else {"seed": seed})
        all_seeds = [*range(first_seed, first_seed + seeds)]
        device = str(choose_device(options.get("device", "auto")))
        claim_file(out / RESULTS, lambda: AblationRecord.is_at(out / RESULTS), force)

        tests: list[list[Evaluation]] = [[] for _ in designs]
        unfused = 0
        for own_seed in all_seeds:
            for number, design in enumerate(designs):
                slug = "".join(filter(str.isalnum, design.name.lower()))[:40]
                folder = out / f"seed-{own_seed}" / f"{number}-{slug}"
                own_settings = settings | {"fusion": design.fusion, "attributes": design.attributes, "seed": own_seed}
                titled = _titled(progress, f"{design.name}, seed {own_seed}") if progress else None
                if train(protocol, out=folder, config=own_settings, progress=titled, **options).notes:
                    unfused += 1
                method = RunMethod(load_run(folder, device))
                tests[number].append(Tester({design.name: method}, loaded).evaluate(workers))

        variants = [_variant(design, own, tests[0]) for design, own in zip(designs, tests, strict=True)]
        verdict = _no_verdict(unfused) if unfused else _verdict(variants[-1])
        versions = versions_of("numpy", "onnxruntime", "scipy", "timm", "torch")
        AblationRecord(seeds=all_seeds, variants=variants, verdict=verdict, versions=versions).write(out / RESULTS)
        seconds = round(time.monotonic() - started, 2)
        summary = AblationSummary(out, out / PAGE, out / RESULTS, all_seeds, variants, verdict, seconds)
        write_page(summary.page, "ablation.html", summary=summary, protocol=protocol)
    return summary


def _designs(protocol: Protocol, wanted: object) -> list[_Design]:
    """Return PR first, and JPR with every attribute last."""
    if not all({"train", "test"} <= splits.keys() for splits in protocol.repeats):
        raise PeriroiError(f"{protocol.folder} needs a train and a test split for an ablation.")
    rows = protocol.repeats[0]["train"]
    names = [
        name for name in attributes_of(wanted, protocol.columns) if len(set(rows[name].str.to_lowercase()) - {""}) > 1
    ]
    if not names:
        raise PeriroiError(
            f"No attribute has two values in the train split of {protocol.folder}, so there is nothing to fuse. "
            "Crop with --labels, or name other columns with --attributes."
        )
    fused = [[], *([name] for name in names)]
    if len(names) > 1:
        fused.append(names)
    joint = [_Design(f"JPR ({' + '.join(labels) or 'no attribute'})", True, labels) for labels in fused]
    return [_Design("PR", False, names), *joint]


def _titled(progress: Callable[[Status], object], title: str) -> Callable[[Status], object]:
    return lambda status: progress(status._replace(task=f"{title}: {status.task}"))


def _variant(design: _Design, tests: list[Evaluation], pr_tests: list[Evaluation]) -> Variant:
    """Each list has a test for each seed."""
    mean, deviation = mean_and_deviation([test.headline.mean for test in tests])
    eers = [test.headline.mean["eer"] for test in tests]
    changes = [eer - pr.headline.mean["eer"] for eer, pr in zip(eers, pr_tests, strict=True)]
    change = statistics.fmean(changes)
    interval = None
    if len(changes) > 1:
        reach = float(stats.t.ppf(0.975, len(changes) - 1) * stats.sem(changes))
        interval = change - reach, change + reach
    by_seed = [test.methods[0].attribute_means() for test in tests]
    accuracies = {label: mean_and_deviation([figures[label] for figures in by_seed])[0] for label in by_seed[0]}
    fused = design.attributes if design.fusion else []
    return Variant(design.name, fused, mean, deviation, eers, change, interval, accuracies)


def _no_verdict(unfused: int) -> str:
    return (
        f"This cannot show whether fusion helps: {count(unfused, 'JPR run')} ended as the PR block alone, "
        "which did better on val. Train for more epochs."
    )


def _verdict(whole: Variant) -> str:
    change = f"it changes PR's EER by {100 * whole.change:+.2f} points"
    if not whole.interval:
        return f"One seed cannot show whether fusion helps: {change}."
    low, high = whole.interval
    finding = "has no clear effect"
    if high < 0:
        finding = "helps"
    elif low > 0:
        finding = "hurts"
    return f"Fusion {finding} here: {change} (95% interval over seeds {100 * low:+.2f} to {100 * high:+.2f})."
