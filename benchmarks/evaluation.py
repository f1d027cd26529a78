"""Time scoring and metrics beside their peers, and measure the baseline.

Usage: python benchmarks/evaluation.py SHARED [SECTION...]
"""

import json
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from common import CLI, MANIFESTS, RUNS, WORK, arguments, cropped, median, peaks, seconds

import periroi

# Our side of `all_pairs`: what evaluate does to get its scores, from an empty cache.
OURS = """
import sys, tempfile, pathlib, numpy as np
from periroi.compute.parallel import map_threads
from periroi.data.crops import Crops
from periroi.io.caches import Cache
from periroi.matchers.baseline.matcher import Unfused
from periroi.matchers.extraction import extract, scorer_of
files = np.array(pathlib.Path(sys.argv[1]).read_text().splitlines(), object)
with tempfile.TemporaryDirectory() as cache:
    crops = Crops(files, np.zeros(len(files), bool), files, (160, 120), Cache(pathlib.Path(cache)))
    features = extract(Unfused({}), crops, None)
scorer = scorer_of(Unfused({name: features[name].mean(0) for name in ("hog", "lbp")}), features)
parts = np.array_split(np.arange(len(files)), 4)
tiles = [(a, b) for n, a in enumerate(parts) for b in parts[n:]]
scores = {name: np.zeros((len(files),) * 2, np.float32) for name in scorer.names}
for (a, b), tile in zip(tiles, map_threads(lambda ends: scorer.compare(*ends), tiles, None)):
    for name, matrix in tile.items():
        scores[name][np.ix_(a, b)], scores[name][np.ix_(b, a)] = matrix, matrix.T
np.savez(sys.argv[2], **scores)
"""
# pyeer's own command reads its files like this. It imports pkg_resources, which setuptools no longer has.
PYEER = """
import sys, types
sys.modules["pkg_resources"] = types.ModuleType("pkg_resources")
from pyeer.eer_info import get_eer_stats
import numpy as np
if sys.argv[1].endswith(".txt"):
    scores = [[float(line.split()[-1]) for line in open(path)] for path in sys.argv[1:]]
else:
    scores = [np.load(path) for path in sys.argv[1:]]
get_eer_stats(*scores)
"""


def all_pairs():
    """Sharp crops have many more keypoints than LFW's, so both kinds are timed."""
    for title, names in ("LFW", ["lfw"]), ("London and IMM", ["london", "imm"]):
        files = [file for name in names for file in sorted(cropped(SHARED, name).folder.glob("crops/*/*.png"))]
        (listing := WORK / "crops.txt").write_text("\n".join(map(str, (2 * files)[:1000])))
        ours = median(sys.executable, "-c", OURS, listing, WORK / "ours.npz")
        peer = seconds(sys.executable, Path(__file__).with_name("peer_match.py"), listing, WORK / "peer.npz")
        with np.load(WORK / "ours.npz") as a, np.load(WORK / "peer.npz") as b:
            gaps = {name: abs(a[name] - b[name])[np.triu_indices(1000, 1)] for name in a}
        differing = ", ".join(f"{name} {(gap > 1e-5).sum()}" for name, gap in gaps.items())
        print(f"1,000 {title} crops: {ours:.1f} s, peer {peer:.1f} s: {peer / ours:.1f} times as long")
        print(f"  pairs whose scores differ by over 0.00001: {differing}")


def many_scores():
    rng, people, probes = np.random.default_rng(0), 500, 20_000
    probe, reference = np.divmod(np.arange(people * probes), people)
    genuine = probe % people == reference
    scores = (rng.normal(size=len(probe)) + 2.5 * genuine).astype(np.float32)
    columns = {"probe_template_id": probe, "probe_key": probe, "probe_subject_id": probe % people}
    columns |= {"bio_ref_template_id": reference, "bio_ref_subject_id": reference, "score": scores}
    pl.DataFrame(columns).write_csv(WORK / "scores.csv")
    for name, part in ("genuine", scores[genuine]), ("impostor", scores[~genuine]):
        np.save(WORK / f"{name}.npy", part.astype(float))
        pl.DataFrame(part).write_csv(WORK / f"{name}.txt", include_header=False)

    arrays, texts = ([WORK / f"{name}.{suffix}" for name in ("genuine", "impostor")] for suffix in ("npy", "txt"))
    script = "import periroi, sys, numpy; periroi.score_metrics(*map(numpy.load, sys.argv[1:]))"
    for title, ours, theirs in (
        ("arrays", (sys.executable, "-c", script, *arrays), arrays),
        ("files, ours with intervals and ranks", (CLI, "metrics", WORK / "scores.csv"), texts),
    ):
        (took, memory, _), (peer, peer_memory, _) = peaks(*ours), peaks(sys.executable, "-c", PYEER, *theirs)
        print(
            f"10 million scores, {title}: {took:.1f} s and {memory:.0f} MB, pyeer {peer:.1f} s and {peer_memory:.0f} MB"
        )


def embeddings():
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(2500), 10)
    vectors = (rng.normal(size=(2500, 512))[subjects] + 3 * rng.normal(size=(25_000, 512))).astype(np.float32)
    np.savez(WORK / "embeddings.npz", embeddings=vectors, subjects=subjects)
    script = (
        "import periroi, sys, numpy, json; found = periroi.embedding_metrics(**numpy.load(sys.argv[1]));"
        "json.dump([found.eer, found.genuine + found.impostor], open(sys.argv[2], 'w'))"
    )
    took, memory, _ = peaks(sys.executable, "-c", script, WORK / "embeddings.npz", WORK / "eer.json")
    eer, pairs = json.loads((WORK / "eer.json").read_text())

    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    kinds = [], []
    for start in range(0, len(vectors), 500):
        scores, later = vectors[start : start + 500] @ vectors[start:].T, ~np.tri(500, len(vectors) - start, dtype=bool)
        same = subjects[start : start + 500, None] == subjects[start:]
        for kind, mask in zip(kinds, (same, ~same), strict=True):
            kind.append(scores[later & mask])
    genuine, impostor = (np.sort(np.concatenate(kind)) for kind in kinds)
    fnmr, fmr = np.arange(len(genuine)) / len(genuine), 1 - np.searchsorted(impostor, genuine) / len(impostor)
    exact = np.interp(0, fnmr - fmr, fnmr)
    print(f"{pairs:,} pairs: {took:.1f} s and {memory:.0f} MB; EER {eer:.4%}, from all scores sorted {exact:.4%}")


def three_methods(people=2500, photos=5):
    """Three files of embeddings on invented people, with a gender, five ethnicities, two sensors and a quality."""
    rng, folder = np.random.default_rng(0), WORK / f"invented-{people}"
    person, photo, side = (axis.ravel() for axis in np.indices((people, photos, 2)))
    paths = [f"crops/{number}.png" for number in range(len(person))]
    (folder / "crops").mkdir(parents=True, exist_ok=True)
    for path in paths:
        (folder / path).write_text(path)
    labels = {"subject": person, "photo": person * photos + photo, "side": np.array(["right", "left"])[side]}
    labels |= {"gender": np.array(["female", "male"])[person % 2], "ethnicity": person % 5, "sensor": photo % 2}
    pl.DataFrame({"path": paths, **labels, "sharpness": rng.random(len(paths))}).write_csv(folder / "manifest.csv")
    files = [folder / f"method-{noise}.npz" for noise in (3, 3.1, 3.5)]
    for file, noise in zip(files, (3, 3.1, 3.5), strict=True):
        vectors = rng.normal(size=(people, 512))[person] + noise * rng.normal(size=(len(paths), 512))
        np.savez(file, path=paths, embedding=vectors.astype(np.float32))

    test = periroi.protocol(folder, split="0/0/100").folder
    script = "import periroi, sys; periroi.evaluate(*sys.argv[3:], on=sys.argv[1], out=sys.argv[2])"
    for way, command in (
        ("command", (CLI, "evaluate", *files, "--on", test, "--out", folder / "report")),
        ("API", (sys.executable, "-c", script, test, folder / "report", *files)),
    ):
        took, memory, _ = peaks(*command)
        print(f"3 methods on {len(paths):,} crops, by the {way}: {took:.1f} s and {memory:.0f} MB")


def three_methods_small():
    three_methods(people=250)


def frozen():
    cropped(SHARED, "lfw")
    study("lfw", fit=("--features", "resnet18.tv_in1k"))


def study(name, fit=(), **split):
    """Fit and evaluate through the command line, and return the results for one eye and for both."""
    protocol = periroi.protocol(name, manifests=MANIFESTS, force=True, **split).folder
    run = RUNS / f"{name}-{protocol.name}{'-frozen' if fit else ''}"
    shutil.rmtree(run, ignore_errors=True)
    fitting, scoring = peaks(CLI, "baseline", protocol, *fit, "--out", run, "--force"), peaks(CLI, "evaluate", run)
    print(
        run.name, "baseline {:.0f} s and {:.0f} MB, evaluate {:.0f} s and {:.0f} MB".format(*fitting[:2], *scoring[:2])
    )
    results = json.loads((run / "report/metrics.json").read_text())["runs"][run.name]
    for score, one in results["one_eye"].items():
        first, both = one["repeats"][0], results["both_eyes"][score]
        print(
            f"  {score}: EER {one['eer']:.2%} ± {one['deviation'].get('eer', 0):.2%} {first['intervals']['eer']}, "
            f"rank 1 {one['rank1']:.1%}; both eyes EER {both['eer']:.2%}, rank 1 {both['rank1']:.1%}; "
            f"{first['genuine']:,} and {first['impostor']:,} pairs"
        )
    return run


def baseline():
    shutil.rmtree(cropped(SHARED, "lfw").folder / ".cache", ignore_errors=True)
    run, start = study("lfw"), time.perf_counter()
    periroi.evaluate(run)
    print(f"  evaluate again, through the API: {time.perf_counter() - start:.0f} s")
    study("lfw", world="closed", classes="person", min_images=10)


def references():
    for data, split in ("imm", {"split": "40/10/50", "repeats": 5}), ("lfw", {}):
        for reference in "corners", "iris":
            study(cropped(SHARED, data, reference).name, **split)


if __name__ == "__main__":
    options, sections = arguments(
        __doc__, all_pairs, many_scores, embeddings, three_methods, three_methods_small, baseline, frozen, references
    )
    SHARED = options.shared
    WORK.mkdir(parents=True, exist_ok=True)
    for section in sections:
        section()
