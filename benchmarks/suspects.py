"""How well `check --run` finds wrong subjects and doubled people, with faults that are planted in true labels.

Usage: python benchmarks/suspects.py RUN DATASET... [--manifests DIR] [--draws N] [--seed N]

Each data set is embedded once. Each draw then plants one kind of fault in its labels:

  exchanged   2% of the photos, in pairs of two people, exchange their subjects
  misfiled    2% of the photos each get another person's subject
  doubled     2% of the people have half of their photos under a new id

A photo is found if it is among the first 5% of the data set's photos in the list of suspects. A doubled person is
found if their two ids are listed as a pair.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import periroi
from periroi.checking.labels import find_suspects
from periroi.data.folder import find_manifest
from periroi.data.manifest import read_manifest

WRONG = 0.02
TOP = 0.05


def exchanged(subject_of, rng):
    wrong = {}
    while len(wrong) < 2 * max(1, round(WRONG * len(subject_of) / 2)):
        first, second = map(str, rng.choice(sorted(subject_of.keys() - wrong.keys()), 2, replace=False))
        if subject_of[first] != subject_of[second]:
            wrong |= {first: subject_of[second], second: subject_of[first]}
    return wrong


def misfiled(subject_of, rng):
    photos = rng.choice(sorted(subject_of), max(1, round(WRONG * len(subject_of))), replace=False).tolist()
    return {photo: str(rng.choice(sorted({*subject_of.values()} - {subject_of[photo]}))) for photo in photos}


def doubled(subject_of, rng):
    photos_of = {}
    for photo, subject in sorted(subject_of.items()):
        photos_of.setdefault(subject, []).append(photo)
    several = [subject for subject, photos in photos_of.items() if len(photos) > 1]
    people = rng.choice(several, max(1, round(WRONG * len(photos_of))), replace=False).tolist()
    halves = {person: rng.permutation(photos_of[person])[::2].tolist() for person in people}
    return {photo: f"{person} again" for person, photos in halves.items() for photo in photos}


def measure(name, rows, vectors, draws, seed):
    subject_of = dict(rows.select("source", "subject").iter_rows())
    top = int(TOP * len(subject_of))

    def suspects_with(wrong):
        subject = pl.col("source").replace_strict(subject_of | wrong)
        return find_suspects(rows.with_columns(subject=subject), vectors)

    untouched = suspects_with({})
    photos = sum(bool(suspect.source) for suspect in untouched)
    print(
        f"{name}, true labels: lists {photos} of {len(subject_of)} photos, and {len(untouched) - photos} pairs of ids"
    )

    for plant in exchanged, misfiled:
        found = []
        for draw in range(draws):
            wrong = plant(subject_of, np.random.default_rng([seed, draw]))
            listed = [suspect.source for suspect in suspects_with(wrong) if suspect.source]
            found += [photo in listed[:top] for photo in wrong]
        print(f"{name}, {plant.__name__}: {np.mean(found):.1%} of {len(found)} in the top {top}")

    found = []
    for draw in range(draws):
        wrong = doubled(subject_of, np.random.default_rng([seed, draw]))
        pairs = [{suspect.subject, suspect.looks_like} for suspect in suspects_with(wrong) if not suspect.source]
        found += [pair in pairs for pair in {frozenset((new, subject_of[photo])) for photo, new in wrong.items()}]
    print(f"{name}, doubled: {np.mean(found):.1%} of {len(found)} listed", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run")
    parser.add_argument("datasets", nargs="+")
    parser.add_argument("--manifests", type=Path, default="manifests")
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.datasets:
        rows = read_manifest(find_manifest(name, options.manifests))
        with tempfile.TemporaryDirectory() as folder:
            file = periroi.embed(options.run, name, manifests=options.manifests, out=Path(folder, "eyes.npz")).file
            with np.load(file) as arrays:
                vectors = arrays["embedding"]
        is_known = rows["subject"] != ""
        measure(name, rows.filter(is_known), vectors[is_known.to_numpy()], options.draws, options.seed)


if __name__ == "__main__":
    main()
