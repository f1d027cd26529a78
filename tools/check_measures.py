"""Work out a report's identification and group rates again with bob.measure, from its exported scores.

Usage: python tools/check_measures.py REPORT_FOLDER MANIFEST

The report must be of one repeat of a protocol with --templates, in which every probe meets the whole gallery.
Run it in an environment of its own; docs/metrics.md gives the versions.
"""

import csv
import json
import sys
from collections import defaultdict
from pathlib import Path

import bob.measure
import numpy as np


def read(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def agree(name, ours, theirs):
    print(f"  {name}: {ours:.6f}, bob {theirs:.6f}")
    assert abs(ours - theirs) < 1e-9


def impostor_and_genuine(pairs):
    kinds = [], []
    for pair in pairs:
        kinds[pair["probe_subject_id"] == pair["bio_ref_subject_id"]].append(np.float32(pair["score"]))
    return tuple(np.array(scores, float) for scores in kinds)


def check_identification(pairs, figures):
    by_probe = defaultdict(list)
    for pair in pairs:
        by_probe[pair["probe_key"]].append(pair)
    searches = [*map(impostor_and_genuine, by_probe.values())]
    mated = [(rivals, mate) for rivals, mate in searches if len(mate)]
    unenrolled = [(rivals, None) for rivals, _ in searches]
    agree("rank 1", figures["rank1"], bob.measure.recognition_rate(mated))

    best_rivals = np.sort([rivals.max() for rivals, _ in unenrolled])
    for name in filter(lambda name: name.startswith("fnir@"), figures):
        fpir = float(name.removeprefix("fnir@"))
        thresholds = np.nextafter(best_rivals, np.inf)
        lowest = next(
            own
            for own in thresholds[-int(fpir * len(thresholds)) - 5 :]
            if bob.measure.false_alarm_rate(unenrolled, own) <= fpir
        )
        agree(name, figures[name], 1 - bob.measure.detection_identification_rate(mated, lowest))


def check_genders(pairs, groups, threshold):
    gender = {row["subject"]: row["gender"] for row in read(sys.argv[2])}
    for group in groups:
        ends = ("probe_subject_id", "bio_ref_subject_id")
        inside = [pair for pair in pairs if all(gender[pair[end]] == group["value"] for end in ends)]
        for rate, theirs in zip(
            ("fmr", "fnmr"), bob.measure.farfrr(*impostor_and_genuine(inside), threshold), strict=True
        ):
            agree(f"{group['value']} {rate}", group["figures"][rate], theirs)


report = Path(sys.argv[1])
metrics = json.loads((report / "metrics.json").read_text())
for method, run in metrics["runs"].items():
    print(method)
    scored = read(report / "scores" / method / f"{run['main_score']}-one_eye" / "bob.csv")
    check_identification(scored, run["one_eye"][run["main_score"]])
    own_groups = [group for group in metrics["covariates"].get("gender", []) if group["run"] == method]
    check_genders(scored, own_groups, run["thresholds_for_fmr"][0])
