"""Time and memory of cropping and of the tables' commands, each at two sizes ten times apart.

Usage: python benchmarks/scale.py SHARED [SECTION...]
"""

import shutil
import sys

import numpy as np
import polars as pl
from common import CLI, OUT, arguments, peaks, repeated

import periroi


def report(title, *command):
    print("{}: {:.1f} s, {:.0f} MB, largest worker {:.0f} MB".format(title, *peaks(*command)), flush=True)


def photos():
    real = sorted(SHARED.glob("data/lfw/*/*.jpg"))
    for count in 10_000, 100_000:
        folder = repeated(f"photos-{count}", ((real[n % len(real)], f"{n // 10}/{n}.jpg") for n in range(count)))
        shutil.rmtree(OUT, ignore_errors=True)
        for title in "crop", "rerun":
            report(f"{title}, {count:,} photos", CLI, "crop", folder, "--manifests", OUT)


def invented(count):
    """Write a data set of `count` rows, 20 a person, whose other cells repeat real ones."""
    shutil.rmtree(OUT, ignore_errors=True)
    manifest = periroi.crop(SHARED / "data/london", labels=SHARED / "data/london-labels.csv", manifests=OUT).manifest
    real, row = pl.read_csv(manifest, infer_schema=False), np.arange(count)
    photo, person = pl.Series(row // 2).cast(pl.String), pl.Series(row // 20).cast(pl.String)
    source = "person_" + person + "/photo_" + photo + ".jpg"
    real[row % real.height].with_columns(
        real.select("gender", "ethnicity")[row // 20 % real.height],
        source=source,
        photo=source,
        fingerprint=pl.lit(""),  # Repeated, they would make everybody one person. copies.py times their search.
        subject="person_" + person,
        source_hash=photo.hash().cast(pl.String).str.pad_start(64, "f"),
        path="crops/" + source + "-0123456789-" + pl.col("side") + ".png",
    ).write_csv(manifest)


def tables():
    """The crops are not there, so check reports every one."""
    for count in 200_000, 2_000_000:
        invented(count)
        for command, *options in ["inspect"], ["protocol"], ["protocol", "--world=closed"]:
            report(f"{command} {options}, {count:,} rows", CLI, command, "london", *options, "--manifests", OUT)
        script = "import periroi, sys; periroi.check(manifests=sys.argv[1])"
        report("check of the manifest and both protocols", sys.executable, "-c", script, OUT)


if __name__ == "__main__":
    options, sections = arguments(__doc__, photos, tables)
    SHARED = options.shared
    for section in sections:
        section()
