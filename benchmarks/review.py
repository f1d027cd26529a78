"""How long the review page takes to open, to show the next case, to save and to apply, at two sizes.

Usage: python benchmarks/review.py SHARED

Opening is timed from the start of `periroi review` until a running Chromium shows the first case with all its pictures.
The data sets repeat the rows of LFW under new names, with links to its photos and crops, and random fingerprints.
"""

import contextlib
import shutil
import statistics
import time

import numpy as np
import polars as pl
from browsers import chromium, review_command, settle
from common import MANIFESTS, OUT, WORK, arguments, cropped

from periroi.data.fingerprints import LENGTH, LETTERS
from periroi.data.folder import read_record
from periroi.io.files import file_hash

FOLDER = OUT / "large"


def invent(count):
    real = MANIFESTS / "lfw"
    record = read_record(real)
    rows = pl.read_csv(real / "manifest.csv", infer_schema=False)
    photos = WORK / "large-photos"
    for folder in photos, FOLDER:
        shutil.rmtree(folder, ignore_errors=True)
    (FOLDER / "crops").mkdir(parents=True)
    photos.mkdir()

    parts = []
    for part in range(-(-count // rows.height)):
        (photos / f"{part}").symlink_to(record.source_root)
        (FOLDER / f"crops/{part}").symlink_to(real / "crops")
        path = pl.col("path").str.replace("crops/", f"crops/{part}/")
        names = (pl.format(f"{part}/{{}}", name).alias(name) for name in ("source", "photo"))
        parts.append(rows.with_columns(path, *names, subject=pl.col("subject") + f"_{part}"))
    table = pl.concat(parts).head(count)
    photo = table["source"].rank("dense") - 1
    letters = np.random.default_rng(0).choice(np.frombuffer(LETTERS.encode(), "S1"), (photo.max() + 1, 2 * LENGTH))
    views = pl.Series([f"250x250:{eyes.decode()}:{frame.decode()}" for eyes, frame in letters.view(f"S{LENGTH}")])
    table.with_columns(fingerprint=views.gather(photo)).write_csv(FOLDER / "manifest.csv")

    rejected = pl.read_csv(real / "rejected.csv", infer_schema=False)
    rejected.with_columns(source="0/" + pl.col("source")).write_csv(FOLDER / "rejected.csv")
    changes = {"source": str(photos), "source_root": str(photos), "labels": None}
    record.replace(**changes, manifest_hash=file_hash(FOLDER / "manifest.csv")).write(FOLDER / "dataset.json")


@contextlib.contextmanager
def timed(times, name):
    start = time.perf_counter()
    yield
    times.setdefault(name, []).append(time.perf_counter() - start)


def session(browser, times):
    with contextlib.closing(browser.new_page()) as page, contextlib.ExitStack() as stack:
        with timed(times, "open"):
            process, address = stack.enter_context(review_command(FOLDER))
            with page.expect_request_finished(lambda request: "photo.jpg" in request.url):
                page.goto(address)
            settle(page)
        with timed(times, "then the copies are listed"):
            page.locator("#queue-copies", has_not_text="…").wait_for(timeout=300_000)
        settle(page)
        for name, key in ("next case", "j"), ("drop, save and go on", "d"):
            with timed(times, name):
                page.keyboard.press(key)
                settle(page)
        with timed(times, "finish and apply"):
            page.click("#finish")
            assert process.wait() == 0


def main():
    options, _ = arguments(__doc__)
    cropped(options.shared, "lfw")
    with chromium() as browser:
        for count in 10_000, 100_000:
            invent(count)
            times = {}
            for _ in range(5):
                session(browser, times)
            medians = (f"{name} {statistics.median(seconds):.2f} s" for name, seconds in times.items())
            print(f"{count:,} rows: {', '.join(medians)}; slowest opening {max(times['open']):.2f} s", flush=True)


if __name__ == "__main__":
    main()
