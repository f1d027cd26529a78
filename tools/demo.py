"""`make demo`: crop the folder that PHOTOS names, or two portraits that our dependencies ship."""

import os
import shutil
from pathlib import Path

import matplotlib
import skimage.data

from periroi.cli import main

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
    main(["crop", "--", str(photos)], prog_name="periroi")
