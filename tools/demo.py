"""`make demo`: crop the folder that PHOTOS names, or two portraits that our dependencies ship."""

import os
import shutil
import sys
from pathlib import Path

import matplotlib
import skimage.data

import periroi
from periroi.cli.common import progress_bar

PORTRAITS = {
    "eileen_collins": Path(skimage.data.data_dir, "astronaut.png"),
    "grace_hopper": Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg"),
}

if __name__ == "__main__":
    photos = Path(os.environ.get("PHOTOS") or "build/demo").expanduser()
    if not os.environ.get("PHOTOS"):
        for person, portrait in PORTRAITS.items():
            (photos / person).mkdir(parents=True, exist_ok=True)
            shutil.copy(portrait, photos / person)
    try:
        with progress_bar("Cropping") as progress:
            cropped = periroi.crop(photos, progress=progress)
        print(
            f"Cropped {cropped.eyes:,} eyes from {cropped.cropped:,} of {cropped.photos:,} photos: {cropped.manifest}"
        )
        print(f"Open {periroi.inspect(cropped.name).page}")
    except periroi.PeriroiError as error:
        sys.exit(f"Error: {error}")
