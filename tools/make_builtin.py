"""Make a run the one that comes with periroi. docs/builtin.md gives the commands before this one.

Usage: python tools/make_builtin.py RUN
"""

import shutil
import sys

import polars as pl
import safetensors.numpy

from periroi.data.columns import CROP_HASH
from periroi.io.files import file_hash
from periroi.io.tables import write_table
from periroi.matchers.adpr.stored import packed
from periroi.runs.calibration_files import VAL, CalibrationRecord, calibration_file
from periroi.runs.folder import FITTED, RECORD, WEIGHTS
from periroi.runs.run import BUILTIN_FOLDER, load_run


def main(path):
    run = load_run(path)
    if len(run.fits) > 1:
        sys.exit(f"{path} has several repeats. Train on a protocol with one.")
    calibration = CalibrationRecord.read(calibration_file(run.folder, 1, VAL))
    shutil.rmtree(BUILTIN_FOLDER, ignore_errors=True)
    BUILTIN_FOLDER.mkdir()

    weights = packed(safetensors.numpy.load_file(run.folder / WEIGHTS))
    (BUILTIN_FOLDER / WEIGHTS).write_bytes(safetensors.numpy.save(weights))
    # A photo's name, hash and fingerprint give it away, so one row for each is enough.
    photos = run.seen.with_columns(pl.lit("").alias(CROP_HASH)).unique(maintain_order=True)
    write_table(photos, BUILTIN_FOLDER / FITTED)

    record = run.record.replace(
        settings=run.record.settings | {"protocol": "/".join(run.protocol.parts[-2:])},
        files={name: file_hash(BUILTIN_FOLDER / name) for name in (WEIGHTS, FITTED)},
    )
    record.write(BUILTIN_FOLDER / RECORD)
    calibration.replace(run=record.fingerprint).save(BUILTIN_FOLDER / f"{VAL}.json")


if __name__ == "__main__":
    main(*sys.argv[1:])
