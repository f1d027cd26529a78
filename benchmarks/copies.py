"""Measure how well and how fast copies are found by their content.

Usage: python benchmarks/copies.py SHARED [SECTION...]
"""

import io
import shutil
import time

import numpy as np
import polars as pl
import scenes
from common import MANIFESTS, WORK, arguments, cropped
from PIL import Image

import periroi
from periroi.data.copies import with_copy_groups
from periroi.data.fingerprints import LENGTH, LETTERS
from periroi.data.manifest import read_manifest

CHANGES = ("resized", "re-encoded", "trimmed", "all three")


def copy_of(image, change, rng):
    """Return the bytes of a JPEG copy: at 50% to 90% of the size, at quality 50 to 90, or less up to 5% a side."""
    if change in ("trimmed", "all three"):
        left, top, right, bottom = rng.uniform(0, 0.05, 4) * np.tile(image.size, 2)
        image = image.crop((int(left), int(top), int(image.width - right), int(image.height - bottom)))
    if change in ("resized", "all three"):
        scale = rng.uniform(0.5, 0.9)
        image = image.resize([round(side * scale) for side in image.size], Image.Resampling.BICUBIC)
    file = io.BytesIO()
    image.save(file, "JPEG", quality=int(rng.integers(50, 91)) if change in ("re-encoded", "all three") else 90)
    return file.getvalue()


def groups_of(name, files):
    """Crop {path: bytes}, and return each cropped file's subject and copy group."""
    folder = WORK / "copies" / name
    shutil.rmtree(folder, ignore_errors=True)
    for path, data in files.items():
        (folder / "photos" / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / "photos" / path).write_bytes(data)
    summary = periroi.crop(folder / "photos", manifests=folder, name="set", layout="folders")
    return with_copy_groups(read_manifest(summary.manifest)).unique("source").select("source", "subject", "copy_group")


def report_copies(name, originals):
    """`originals` holds (subject, image). Each gets one copy, with the changes in turn."""
    rng = np.random.default_rng(0)
    files = {}
    for number, (subject, image) in enumerate(originals):
        file = io.BytesIO()
        image.save(file, "JPEG", quality=95)
        files[f"{subject}/{number}a.jpg"] = file.getvalue()
        files[f"{subject}/{number}b.jpg"] = copy_of(image, CHANGES[number % len(CHANGES)], rng)
    rows = groups_of(name, files).with_columns(number=pl.col("source").str.extract(r"/(\d+)").cast(int))

    group = pl.col("copy_group")
    pairs = rows.group_by("number").agg(pl.len(), found=(group.n_unique() == 1) & (group.min() != "")).filter(len=2)
    by_change = pairs.group_by(change=pl.col("number") % len(CHANGES)).agg(pl.col("found").mean()).sort("change")
    detail = ", ".join(f"{CHANGES[change]} {share:.1%}" for change, share in by_change.iter_rows())
    sizes = rows.filter(group != "").group_by(group).agg(pl.col("number", "subject").n_unique())
    print(f"{name}: {pairs['found'].sum()} of {pairs.height} copies found ({pairs['found'].mean():.1%}; {detail})")
    print(f"  groups of two photographs: {(sizes['number'] > 1).sum()}, of two people: {(sizes['subject'] > 1).sum()}")


def faces(shared):
    lfw = sorted((shared / "data" / "lfw").glob("*/*.jpg"))
    chosen = {
        "lfw": [lfw[number] for number in np.random.default_rng(0).choice(len(lfw), 400, replace=False)],
        "imm": scenes.annotated_photos(shared / "data", "imm", 0),
        "london": scenes.annotated_photos(shared / "data", "london", 0),
    }
    for name, paths in chosen.items():
        report_copies(name, [(path.parent.name, Image.open(path).convert("RGB")) for path in paths])


def single_eyes(shared):
    rng = np.random.default_rng(0)
    originals = []
    for name in "london", "imm":
        for path, corners in scenes.annotated_photos(shared / "data", name, 0).items():
            image, _ = scenes.closeup(scenes.read_rgb(path), corners[0], rng, (0.3, 0.7))
            originals.append((f"{name}-{path.parent.name}", Image.fromarray(image)))
    report_copies("single eyes", originals)


def bursts(shared):
    """Each person has 20 frames of one photo, which differ by sensor noise and a drift of the head."""
    rng = np.random.default_rng(0)
    files = {}
    for path, corners in [*scenes.annotated_photos(shared / "data", "imm", 0).items()][::12]:
        centre = corners.mean()
        for frame in range(20):
            centre += complex(*rng.normal(0, 0.7, 2))
            image, _ = scenes.moved(scenes.read_rgb(path), corners, 1 + 0j, centre, (480, 400))
            noisy = (image + rng.normal(0, 3, image.shape)).clip(0, 255).astype(np.uint8)
            files[f"{path.parent.name}/{frame}.jpg"] = copy_of(Image.fromarray(noisy), "", rng)
    rows = groups_of("bursts", files)
    print(f"bursts: {rows.filter(copy_group='').height} of {rows.height} frames stay photographs of their own")


def strangers(shared):
    for name in "lfw", "imm", "london":
        cropped(shared, name)
        rows = with_copy_groups(read_manifest(MANIFESTS / name / "manifest.csv"))
        groups = (
            rows.filter(pl.col("copy_group") != "").group_by("copy_group").agg(pl.col("source", "subject").unique())
        )
        joined = groups.filter(pl.col("subject").list.len() > 1)["source"].to_list()
        print(f"{name}: {groups.height} groups among {rows['source'].n_unique():,} photos; of two people: {joined}")


def scale(shared):
    """Random fingerprints, one for each row, of which one in ten is a resized copy of another."""
    rng = np.random.default_rng(0)
    for count in 100_000, 1_000_000:
        numbers = rng.integers(4, len(LETTERS) - 4, (count, LENGTH), dtype=np.uint8)
        copies = count // 10
        numbers[-copies:] = numbers[:copies] + rng.integers(0, 7, (copies, LENGTH), dtype=np.uint8) - 3
        views = np.frombuffer(LETTERS.encode(), np.uint8)[numbers].view(f"S{LENGTH}").ravel()
        row = pl.int_range(pl.len())
        view = pl.col("view").cast(str)
        rows = pl.DataFrame({"view": views}).select(
            population=pl.lit("random"),
            subject=(row % copies).cast(str),
            source_hash=row.cast(str),
            fingerprint=pl.format("{}x9:{}:{}", (row >= count - copies).cast(int), view, view),
        )
        start = time.perf_counter()
        found = (with_copy_groups(rows)["copy_group"] != "").sum() / 2 / copies
        print(f"{count:,} rows: {time.perf_counter() - start:.1f} s, {found:.1%} of the copies found")


if __name__ == "__main__":
    options, sections = arguments(__doc__, faces, single_eyes, bursts, strangers, scale)
    for section in sections:
        section(options.shared)
