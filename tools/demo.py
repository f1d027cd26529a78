"""`make demo`: crop some photos, make the page that shows the crops, and compare them with the built-in run.

The photos are those of the folder that PHOTOS names, or else two portraits that our dependencies ship.
"""

import os
import shutil
import sys
from pathlib import Path

import matplotlib
import skimage.data
from PIL import Image, ImageEnhance

import periroi
from periroi.cli.common import progress_bar

PORTRAITS = {
    "eileen_collins": Path(skimage.data.data_dir, "astronaut.png"),
    "grace_hopper": Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg"),
}


def sample_photos(folder):
    """There is one photo of each person, so a tilted and dimmed copy stands in for a second."""
    for person, portrait in PORTRAITS.items():
        (folder / person).mkdir(parents=True, exist_ok=True)
        shutil.copy(portrait, folder / person)
    with Image.open(PORTRAITS["eileen_collins"]) as photo:
        tilted = photo.rotate(10, Image.Resampling.BICUBIC, center=(225, 110))
    ImageEnhance.Brightness(tilted).enhance(0.8).save(folder / "eileen_collins/tilted.png")
    with Image.open(PORTRAITS["grace_hopper"]) as photo:  # builtin gives verdicts on eyes about 19 pixels wide.
        photo.reduce(2).save(folder / "grace_hopper" / PORTRAITS["grace_hopper"].name)
    return folder


def pairs_to_compare(manifest):
    """Yield the first photo with another of the same person, and with one of somebody else, where there are such."""
    eyes = periroi.read_manifest(manifest)
    first = eyes.iloc[0]
    others = eyes[(eyes["side"] == first["side"]) & (eyes["photo"] != first["photo"])]
    is_same = others["subject"] == first["subject"]
    for candidates in others[is_same], others[~is_same]:
        if len(candidates):
            yield first["source"], candidates["source"].iloc[0]


def main():
    photos = Path(os.environ["PHOTOS"]).expanduser() if os.environ.get("PHOTOS") else sample_photos(Path("build/demo"))
    with progress_bar("Cropping") as progress:
        cropped = periroi.crop(photos, progress=progress)
    print(f"Cropped {cropped.eyes:,} eyes from {cropped.cropped:,} of {cropped.photos:,} photos: {cropped.manifest}")
    if not cropped.eyes:
        sys.exit(f"{cropped.folder / 'rejected.csv'} says why.")

    folder = photos if photos.is_dir() else photos.parent
    for one, other in pairs_to_compare(cropped.manifest):
        found = periroi.compare("builtin", folder / one, folder / other)
        verdict = {True: "the same person.", False: "not the same person.", None: f"no verdict. {found.reason}"}
        print(f"{one} and {other} score {found.score:.2f} with builtin: {verdict[found.same]}")
    print(f"Open {periroi.inspect(cropped.name).page}")


if __name__ == "__main__":
    try:
        main()
    except periroi.PeriroiError as error:
        sys.exit(f"Error: {error}")
