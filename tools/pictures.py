"""Makes docs/pictures/ from scikit-image's astronaut, a public-domain photo by NASA, and from simulated scores.

Usage: python tools/pictures.py

It needs chromium.
"""

import contextlib
import io
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import skimage.data
from matplotlib.figure import Figure
from PIL import Image, ImageEnhance, ImageOps

import periroi

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "benchmarks"))
from browsers import chromium, review_command, settle  # noqa: E402

PICTURES = ROOT / "docs/pictures"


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


def region():
    """Draw the corners and the regions on the face, beside the two crops."""
    photo = skimage.data.astronaut()
    crops = periroi.find_eyes(photo)
    figure = Figure(figsize=(9, 2.6), layout="constrained")
    face, *panels = figure.subplots(1, 3)
    face.imshow(photo, interpolation="bicubic")
    face.set(xlim=(160, 292), ylim=(150, 51), title="Eye corners and regions")
    for crop, panel in zip(crops, panels, strict=True):
        outline = np.array(periroi.Roi().window(crop.eye).corners())
        face.fill(outline.real, outline.imag, fill=False, edgecolor="#ffe030", linewidth=1.5)
        face.plot(*zip(crop.eye.outer, crop.eye.inner, strict=True), "o", color="#30e0ff", markersize=4)
        panel.imshow(crop.pixels)
        panel.set_title(f"The {crop.eye.side} eye's crop")
    for axes in figure.axes:
        axes.set_axis_off()
    figure.savefig(PICTURES / "region.png", dpi=100)


def inspection(browser):
    page = browser.new_page(viewport={"width": 1100, "height": 720})
    page.goto(periroi.inspect("study").page.resolve().as_uri())
    save(page.locator(".sheet").last.screenshot(), "inspect")


def review(browser):
    with review_command(Path("manifests/study").resolve()) as (_, address):
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.goto(address + "#queue=all")
        page.locator("#queue-copies", has_not_text="…").wait_for()
        for key in "a", "1", "ArrowLeft":
            settle(page)
            page.keyboard.press(key)
        settle(page)
        save(page.screenshot(), "review")


def report(browser):
    """Two methods on simulated people, whose embeddings get noisier with distance."""
    rng = np.random.default_rng(0)
    person, distance, _, side = (axis.ravel() for axis in np.indices((150, 4, 2, 2)))
    paths = [f"{number}.png" for number in range(len(person))]
    folder = Path("manifests/simulated")
    folder.mkdir(parents=True)
    for path in paths:
        (folder / path).write_text(path)
    columns = {"subject": person, "photo": np.arange(len(paths)) // 2, "side": np.array(["right", "left"])[side]}
    pl.DataFrame({"path": paths, **columns, "distance": 2 + 2 * distance}).write_csv(folder / "manifest.csv")
    hardness = rng.lognormal(0, 0.15, 150)[person] * (1 + 0.15 * distance)
    for name, noise in ("ours", 1.05), ("baseline", 1.3):
        vectors = rng.normal(size=(150, 64))[person] + noise * hardness[:, None] * rng.normal(size=(len(paths), 64))
        np.savez(name, path=paths, embedding=vectors)
    periroi.protocol("simulated", split="20/20/60", matrix="distance")
    summary = periroi.evaluate("ours.npz", "baseline.npz", on="simulated", trained_on="simulated:train")
    shutil.copy(summary.folder / "figures/matrix-ours.png", PICTURES / "matrix.png")

    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.goto(summary.page.resolve().as_uri())
    box = page.locator(".plots").first.bounding_box()
    save(
        page.screenshot(clip={"x": 0, "y": 0, "width": 1280, "height": box["y"] + box["height"] + 10}, full_page=True),
        "report",
    )


def save(screenshot, name):
    Image.open(io.BytesIO(screenshot)).save(PICTURES / f"{name}.png", optimize=True)


def main():
    region()
    with tempfile.TemporaryDirectory() as work, contextlib.chdir(work), chromium() as browser:
        make_photos(Path("study/astronaut"))
        periroi.crop("study")
        for draw in inspection, review, report:
            draw(browser)
    print(f"Wrote {PICTURES}")


if __name__ == "__main__":
    main()
