"""Whether a stated false match rate holds, for runs that were fitted on LFW's default open protocol.

    python benchmarks/decisions.py MANIFESTS RUN...

MANIFESTS holds lfw and any other data sets, such as london and imm, cropped with their labels. For one without
subjects, it counts the photos that can get a verdict. The runs are copied, and not changed.
"""

import argparse
import functools
import shutil
import tempfile
from collections import Counter
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np
import polars as pl
from scipy.spatial.distance import cdist

import periroi
from periroi.choices import FMR
from periroi.data.keys import keys_of
from periroi.data.manifest import read_manifest
from periroi.io.tables import ROW
from periroi.matchers.extraction import extract, take
from periroi.protocols.trials import ABSENT, LEFT, RIGHT, by_photo
from periroi.recognition import identify
from periroi.recognition.inputs import read_dataset
from periroi.recognition.verdicts import NoVerdict, holding_for
from periroi.runs.cues import LOOK, read_cues
from periroi.runs.run import load_run

SIDES = {"one eye": [[RIGHT], [LEFT]], "both eyes": [[RIGHT, LEFT]]}
GROUPS = ("gender", "ethnicity")


class Photos:
    """A manifest's photos that have both eyes, with every pair's score."""

    def __init__(self, run, manifest):
        self.run = load_run(run)
        matcher = self.run.fit(1).matcher
        data = read_dataset(manifest, None)
        crops = self.run.crops(data, None)
        features = extract(matcher, crops, None)
        photos = by_photo(keys_of(data.rows))[:, [RIGHT, LEFT]]
        self.eyes = photos[(photos != ABSENT).all(axis=1)]
        self.rows = data.rows[self.eyes[:, RIGHT]]
        self.files = crops.files
        self.cues = read_cues(data.rows, crops, None)
        self.embeddings = matcher.embed(features)
        by_side = [take(features, self.eyes[:, side]) for side in (RIGHT, LEFT)]
        self.scores = np.array([matcher.compare(eyes, eyes)[matcher.score_names[-1]] for eyes in by_side])

    def verdicts(self, sides):
        """Return which pairs of photos get a verdict, and which match. It is `compare`, for all pairs at once."""
        holding = calibrations_for(self.run, self.cues, self.eyes[:, sides])
        view = "one_eye" if len(sides) == 1 else "both_eyes"
        threshold = np.full((len(self.eyes),) * 2, -np.inf)
        for name, calibration in self.run.calibrations(1).items():
            holds = np.array([name in names for names in holding])
            nearness = calibration.cohort.nearness(self.embeddings)[self.eyes[:, sides]].mean(axis=1)
            looks = (self.cues[LOOK] @ calibration.whitening)[self.eyes[:, sides]].reshape(len(self.eyes), -1)
            distance = cdist(looks, looks, "sqeuclidean") / len(sides)
            own = calibration.thresholds(view, FMR, np.add.outer(nearness, nearness) / 2, distance)
            own[~np.outer(holds, holds)] = -np.inf
            threshold = np.maximum(threshold, own)
        decided = np.isfinite(threshold)
        same = self.scores[sides].mean(axis=0) > threshold
        if len(sides) == 1:
            self.check_against_compare(sides[0], np.where(decided, same, None))
        return decided, same

    def check_against_compare(self, side, verdicts):
        for a, b in (0, 1), (0, -1), (-1, -2):
            assert periroi.compare(self.run.folder, *self.files[self.eyes[[a, b], side]]).same == verdicts[a, b]


def calibrations_for(run, cues, photos):
    """Return the calibrations that hold for each photo, which is given as its eyes' rows."""
    calibrations = run.calibrations(1)
    found = [{} for _ in photos]
    for photo, eyes in enumerate(photos):
        with suppress(NoVerdict):
            found[photo] = holding_for(calibrations, "", {name: cue[eyes] for name, cue in cues.items()})
    return found


def share(events, among):
    return f"{events[among].mean():.2%}" if among.any() else "-"


def verification(title, run, manifest):
    photos = Photos(run, manifest)
    subjects = photos.rows["subject"].to_numpy()
    is_pair = np.triu(np.ones((len(subjects),) * 2, bool), 1)
    is_genuine = is_pair & (subjects[:, None] == subjects)
    for view, choices in SIDES.items():
        decided, same = np.stack([photos.verdicts(sides) for sides in choices], axis=1)
        impostor = decided & is_pair & ~is_genuine
        groups = []
        for column in GROUPS:
            for value, rows in photos.rows.with_row_index().sort(column).group_by(column, maintain_order=True):
                members = np.isin(np.arange(len(subjects)), rows["index"])
                if value[0] and impostor.any() and rows["subject"].n_unique() > 1:
                    groups.append(f"{value[0]} {share(same, impostor & np.outer(members, members))}")
        print(
            f"  {title}, {view}: verdicts {decided[:, is_pair].mean():.1%} ({impostor.sum():,} on strangers), "
            f"FMR {share(same, impostor)} "
            f"({', '.join(groups)}), FNMR {share(~same, decided & is_genuine)}"
        )


def coverage(run, manifest):
    loaded = load_run(run)
    data = read_dataset(manifest, None)
    cues = read_cues(data.rows, loaded.crops(data, None), None)
    photos = data.rows.with_row_index().group_by("photo").agg("index")["index"].to_list()
    like = sum(map(bool, calibrations_for(loaded, cues, photos)))
    print(f"  {manifest.parent.name}: {like} of {len(photos)} photos can get a verdict")


def halves(manifest):
    """Return the rows of the first, third and so on of the people, and those of the rest, with absolute paths."""
    rows = read_manifest(manifest).drop(ROW)
    rows = rows.with_columns(path=f"{manifest.parent.resolve().as_posix()}/" + pl.col("path"))
    place = pl.col("subject").cast(int, strict=False).fill_null(pl.col("subject").rank("dense"))
    return rows.filter(place % 2 == 1), rows.filter(place % 2 == 0)


def identification(title, run, manifest, work):
    """Enrol the first photo of the even people. Search with the right eye of their second, and of odd people's two."""
    others, enrolled = halves(manifest)
    number = pl.col("photo").rank("dense").over("subject")
    gallery = work / f"{title}-gallery.csv"
    enrolled.filter(number == 1).write_csv(gallery)
    for kind, probes in {"strangers": others.filter(number <= 2), "known": enrolled.filter(number == 2)}.items():
        outcomes = Counter()
        for path, subject in probes.filter(side="right").select("path", "subject").iter_rows():
            found = periroi.identify(run, path, gallery=gallery)
            names = {None: "nobody", subject: "named rightly"}
            outcomes["no verdict" if found.reason else names.get(found.subject, "named wrongly")] += 1
        print(f"  identify among {found.people} of {title}, {kind}: {dict(outcomes)}")


def measure(run, manifests, work):
    others = {path.parent.name: path for path in sorted(manifests.glob("*/manifest.csv")) if path.parent.name != "lfw"}
    labelled = {name: path for name, path in others.items() if read_manifest(path)["subject"].n_unique() > 1}
    print("With the run's val alone")
    for name, manifest in ({"lfw": manifests / "lfw/open/test.csv"} | labelled).items():
        verification(name, run, manifest)
        identification(name, run, manifest, work)
    for name in sorted(others.keys() - labelled.keys()):
        coverage(run, others[name])

    print("Calibrated on the people with odd numbers, and tested on those with even ones")
    for name, manifest in labelled.items():
        odd, even = work / f"{name}-odd.csv", work / f"{name}-even.csv"
        for rows, path in zip(halves(manifest), (odd, even), strict=True):
            rows.write_csv(path)
        file = periroi.calibrate(run, odd).file
        verification(name, run, even)
        file.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifests", type=Path)
    parser.add_argument("runs", type=Path, nargs="+")
    options = parser.parse_args()
    identify.load_run = functools.cache(load_run)  # Hundreds of searches then load each network once.
    for original in options.runs:
        print(f"== {original}")
        manifests = options.manifests.resolve()
        with tempfile.TemporaryDirectory() as folder:
            run = original if load_run(original).is_builtin else shutil.copytree(original, Path(folder, "run"))
            with chdir(folder):  # builtin's calibrations are kept in the working directory.
                measure(run, manifests, Path(folder))
