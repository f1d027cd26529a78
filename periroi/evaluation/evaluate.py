"""The `evaluate` command: from methods and protocols to a report."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from periroi.choices import MANIFESTS, SCORE_EXPORTS, check_choice, checked_size, listed
from periroi.errors import PeriroiError, reporting_io
from periroi.evaluation.exports import write_bob_protocols
from periroi.evaluation.findings import Findings, shown_scores
from periroi.evaluation.folder import METRICS, PAGE, TABLE, ReportSettings, claim_report, default_folder, write_metrics
from periroi.evaluation.groups import quality_column
from periroi.evaluation.methods.fusion import Fusion
from periroi.evaluation.methods.method import Method
from periroi.evaluation.methods.opening import ByMethod, Given, numbered_apart, open_methods
from periroi.evaluation.methods.outside import Outside
from periroi.evaluation.methods.runs import RunMethod
from periroi.evaluation.report import part_of, write_report
from periroi.evaluation.summary import EvaluationSummary, result_of
from periroi.evaluation.tables import parse_columns
from periroi.evaluation.testing import Breakdown, Tester
from periroi.io.files import AnyPath, relative
from periroi.io.outputs import locked, replacing_files
from periroi.io.tables import column_name
from periroi.protocols.loading import Protocol, load_protocol

_FEW_CROPS = 3000  # Up to this many test crops, which is a few million pairs, the main scores are exported unasked.
_FUSION = "fusion"


def evaluate(
    *methods: Given,
    on: AnyPath | Sequence[AnyPath] | None = None,
    out: AnyPath | None = None,
    fuse: bool = False,
    by: str | Sequence[str] = (),
    fmr: float | None = None,
    quality: str | Sequence[str] = (),
    show: str | Sequence[str] = (),
    figures: str | Sequence[str] = (),
    trained_on: ByMethod = (),
    pixels: ByMethod = (),
    size: tuple[int, int] | None = None,
    scores: str | None = None,
    photos: AnyPath | None = None,
    device: str = "cpu",
    workers: int | None = None,
    force: bool = False,
    manifests: AnyPath = MANIFESTS,
) -> EvaluationSummary:
    """Test one or more methods on the same pairs, and write metrics.json, a report, figures, tables and exports.

    Args:
        methods: Each is a run's folder, an .npz of embeddings, an .onnx file, a table of scores, a torch module, or
            a function from crops to embeddings. A mapping such as {"mine": model}, or "NAME=PATH", gives names.
        on: One or more protocols to test on, by default the runs' own. Another one's val sets the thresholds.
        out: The report's folder, by default one in the first run's, or in reports/.
        fuse: Add the methods' logistic fusion, fitted on val.
        by: The columns to group results by. The default is every label and covariate with a few values.
        fmr: Groups and qualities are judged where the whole test has this false match rate, by default 0.01.
        quality: The columns for error-against-discard curves. "COLUMN:low" says that lower values are better.
        show: The scores for tables and plots: "main", "all", "SCORE" or "METHOD:SCORE". The default is each
            method's main one, or all of a lone method's.
        figures: The columns of table.tex, such as "eer", "rank1" or "eer:both", or "all".
        trained_on: Whom outside methods were trained on, for the leak check: a manifest, a list of ids or
            NAME:train. A mapping, or "METHOD=WHO", says it for one method.
        pixels: The scale of a network's float input: "0..1" (the default), "0..255", "-1..1" or "imagenet".
            A mapping, or "METHOD=SCALE", says it for one method.
        size: The (width, height) of the crops for a function, a module or an ONNX file that takes any size.
        scores: Which to export: "main", "all" or "none". The default is "main" for up to 3,000 test crops.
        photos: Where the photos are now, if eyes must be cut again and they have moved.
        device: Where a run's network runs: "cpu", "cuda" or "cuda:N".
        workers: The cores to use, by default all.
        force: Replace a report of other methods or other protocols.
        manifests: The folder that holds the data sets.

    Raises:
        PeriroiError: A test holds what a method was fitted on, or a method, a protocol or a setting is wrong.
    """
    started = time.monotonic()
    if fmr is not None and not 0 < fmr < 1:
        raise PeriroiError(f"--fmr is a fraction between 0 and 1, such as 0.01 for 1%, not {fmr}.")
    columns = parse_columns(listed(figures))
    with reporting_io():
        # Refuse all that can be refused, on every test, before scoring any.
        opened = open_methods(
            methods, trained_on, pixels, checked_size(size) if size else None, device, Path(manifests)
        )
        protocols = _load_protocols(listed(on or ()) or [_own_protocol(opened)], Path(manifests), photos)
        home = _home_protocol(opened, protocols, Path(manifests), photos) if fuse else None
        testers = {}
        for name, protocol in zip(numbered_apart([own.name for own in protocols]), protocols, strict=True):
            groups = _columns_for(protocol, protocols, listed(by), column_name)
            qualities = _columns_for(protocol, protocols, listed(quality), quality_column)
            tested = _with_fusion(opened, home) if fuse else opened
            testers[name] = Tester(tested, protocol, Breakdown(groups, qualities, fmr))
        shown = {name: shown_scores(tester.score_names(), listed(show)) for name, tester in testers.items()}
        most_crops = max(protocol.repeats[0]["test"].height for protocol in protocols)
        scores = scores or ("main" if most_crops <= _FEW_CROPS else "none")
        check_choice("scores", scores, SCORE_EXPORTS)

        folder = Path(out) if out else default_folder(opened, protocols)
        settings = _settings(opened, protocols, scores, folder)
        old_files = claim_report(folder, settings, force)
        with locked(folder), replacing_files(folder, old_files) as draft:
            tests = []
            for name, tester in testers.items():
                part = part_of(name, len(testers))
                tests.append(Findings(name, tester.evaluate(workers, scores, draft / "scores" / part), shown[name]))
                write_bob_protocols(draft / "bob" / part, tester.protocol, tester.tests)
            write_report(draft, tests, columns)
            write_metrics(draft, tests, settings)

    results = {findings.name: result_of(findings) for findings in tests}
    return EvaluationSummary(
        **vars(results[tests[0].name]),
        folder=folder,
        page=folder / PAGE,
        metrics=folder / METRICS,
        table=folder / TABLE,
        tests=results,
        scores_exported=scores,
        seconds=round(time.monotonic() - started, 2),
    )


def _load_protocols(names: Sequence[str], manifests: Path, photos: AnyPath | None) -> list[Protocol]:
    """A protocol that is named twice is tested once."""
    loaded = (load_protocol(name, manifests, photos, ["test"]) for name in names)
    return [*{protocol.folder.resolve(): protocol for protocol in loaded}.values()]


def _own_protocol(methods: Mapping[str, Method]) -> str:
    runs = [method.run for method in methods.values() if isinstance(method, RunMethod)]
    homes = {run.protocol for run in runs if not run.is_builtin}
    if not homes:
        raise PeriroiError("Pass --on with the protocol to test on, such as --on study.")
    if len(homes) > 1:
        raise PeriroiError("These runs were fitted on different protocols. Pass --on with the one to test them on.")
    (home,) = homes
    if not home.is_dir():
        raise PeriroiError(f"The run's protocol, {home}, is not there. Pass --on with the one to test on.")
    return relative(home, Path())


def _home_protocol(
    methods: Mapping[str, Method], tested: Sequence[Protocol], manifests: Path, photos: AnyPath | None
) -> Protocol | None:
    """Return the runs' own protocol, if they have one that can be read."""
    with suppress(PeriroiError):
        folder = Path(_own_protocol(methods))
        is_tested = (protocol for protocol in tested if protocol.folder.resolve() == folder.resolve())
        return next(is_tested, None) or load_protocol(folder, manifests, photos, ())
    return None


def _with_fusion(methods: Mapping[str, Method], home: Protocol | None) -> dict[str, Method]:
    if _FUSION in map(str.casefold, methods):
        raise PeriroiError(f"--fuse adds a method named {_FUSION}. Give yours another name, as NAME=PATH does.")
    return {**methods, _FUSION: Fusion(methods, home)}


def _columns_for(
    protocol: Protocol, protocols: Sequence[Protocol], wanted: list[str], column_of: Callable[[str], str]
) -> list[str] | None:
    """Leave out the columns that only other tests have. Those that none has stay, to be refused."""
    elsewhere = {column for other in protocols for column in other.columns} - set(protocol.columns)
    kept = [text for text in wanted if column_of(text) not in elsewhere]
    return None if wanted and not kept else kept


def _settings(
    methods: Mapping[str, Method], protocols: Sequence[Protocol], scores: str, folder: Path
) -> ReportSettings:
    def place(method: Method) -> str:
        if isinstance(method, RunMethod):
            return method.run.argument if method.run.is_builtin else relative(method.run.folder, folder)
        assert isinstance(method, Outside)
        return relative(Path(method.source), folder)

    on = [relative(protocol.folder, folder) for protocol in protocols]
    return ReportSettings([*map(place, methods.values())], on if len(on) > 1 else on[0], scores)
