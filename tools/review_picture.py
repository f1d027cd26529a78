"""Makes docs/pictures/review.png from scikit-image's astronaut, a public-domain photo by NASA. It needs chromium.

Usage: python tools/review_picture.py
"""

import io
import sys
import tempfile
from pathlib import Path

import skimage.data
from PIL import Image, ImageEnhance, ImageOps

import periroi

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "benchmarks"))
from browsers import chromium, review_command, settle  # noqa: E402

PICTURE = ROOT / "docs/pictures/review.png"


def make_photos(folder):
    portrait = Image.fromarray(skimage.data.astronaut())
    photos = {
        "1-portrait": portrait,
        "2-tilted": portrait.rotate(12, Image.Resampling.BICUBIC, center=(225, 110)),
        "3-grey": ImageOps.grayscale(portrait),
        "4-dim": ImageEnhance.Brightness(portrait).enhance(0.6),
        "5-small": portrait.resize((256, 256)),
        "6-suit": portrait.crop((100, 260, 350, 510)),
    }
    folder.mkdir(parents=True)
    for name, photo in photos.items():
        photo.save(folder / f"{name}.png")


def main():
    with tempfile.TemporaryDirectory() as work:
        make_photos(Path(work, "study/astronaut"))
        dataset = periroi.crop(Path(work, "study"), manifests=Path(work, "manifests")).folder
        with review_command(dataset) as (_, address), chromium() as browser:
            page = browser.new_page(viewport={"width": 1280, "height": 720})
            page.goto(address + "#queue=all")
            page.locator("#queue-copies", has_not_text="…").wait_for()
            for key in "a", "1", "ArrowLeft":
                settle(page)
                page.keyboard.press(key)
            settle(page)
            screenshot = page.screenshot()
    PICTURE.parent.mkdir(exist_ok=True)
    Image.open(io.BytesIO(screenshot)).save(PICTURE, optimize=True)
    print(f"Wrote {PICTURE}")


if __name__ == "__main__":
    main()
