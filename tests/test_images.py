import io
import os
import struct
import sys
import zlib
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pytest
from helpers import ASTRONAUT_CORNERS, HOPPER, astronaut, corners, reasons, rows, save
from PIL import Image, ImageOps

import periroi
from periroi.geometry import Window
from periroi.io.images import ImageFile, encode_png
from periroi.io.photos import Photo


def test_every_kind_of_pixel_gives_the_same_eyes_and_true_colours():
    image = Image.fromarray(astronaut())
    grey = np.asarray(image.convert("L")).astype(np.uint16)
    for name, picture in {
        "rgb.png": image,
        "rgb.bmp": image,
        "rgb.webp": image,
        "palette.png": image.quantize(256),
        "rgba.png": image.convert("RGBA"),
        "cmyk.jpg": image.convert("CMYK"),
        "cmyk.tiff": image.convert("CMYK"),
        "grey.jpg": image.convert("L"),
        "grey16.png": grey * 257,
        "grey12.tif": grey * 16,
        "greyfloat.tif": np.float32(grey / 255),
        "naïve 写真.JPG": image,
    }.items():
        save(f"in/{name}", picture)
    save("in/progressive.jpg", image, progressive=True)
    cv2.imwrite("in/rgb16.png", astronaut()[..., ::-1].astype(np.uint16) * 257)

    summary = periroi.crop("in", workers=1)
    assert (summary.photos, summary.eyes) == (14, 28)
    for row in rows(summary.manifest):
        assert abs(corners([row]) - ASTRONAUT_CORNERS[int(row["side"] == "left")]).max() < 3, row["source"]
        red, _, blue = np.asarray(Image.open(summary.folder / row["path"])).mean((0, 1))
        assert 100 < red < 220
        assert red == blue if "grey" in row["source"] else red > blue + 25


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_agrees_with_pillow(orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = save(f"a.{suffix}", astronaut()[:203, 100:401], exif=exif)
    with Image.open(io.BytesIO(path.read_bytes())) as image:
        upright = np.asarray(ImageOps.exif_transpose(image))
    photo = Photo.from_bytes(path.read_bytes())
    assert (photo.height, photo.width) == upright.shape[:2]
    whole = photo.cut(Window(photo.centre, 1, photo.width, photo.height))
    assert np.abs(whole.astype(int) - upright).mean() < 0.5


@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_reduced_decoding_keeps_coordinates(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = save("a.jpg", cv2.resize(astronaut(), (2045, 2043)), exif=exif, quality=95).read_bytes()
    coarse, fine = Photo.from_bytes(data), Photo.from_bytes(data)
    fine.decode_for(1)
    window = Window(900 + 800j, 4.5, 160, 120)
    assert np.abs(coarse.cut(window).astype(int) - fine.cut(window)).mean() < 2  # A pixel's shift gives 3.
    assert ImageFile(data).decode(2)[1].shape == (511, 512, 3)


def test_damaged_files_are_rejected_not_cropped_half_grey():
    jpeg, png = HOPPER.read_bytes(), save("a.png", astronaut()).read_bytes()
    size = struct.pack(">II", 12_000, 12_000) + png[24:29]
    files = {
        "cut.jpg": (jpeg[: len(jpeg) * 3 // 4], "corrupt"),
        "cut-and-closed.jpg": (jpeg[: len(jpeg) * 3 // 4] + b"\xff\xd9", "corrupt"),
        "padded-cut-and-closed.jpg": (
            jpeg.replace(b"\xff\xda", b"abc\xff\xda")[: len(jpeg) * 3 // 4] + b"\xff\xd9",
            "corrupt",
        ),
        "cut.png": (png[: len(png) * 3 // 4], "corrupt"),
        "empty.jpg": (b"", "unsupported"),
        "text.jpg": (b"<html>", "unsupported"),
        "phone.heic": (b"\0\0\0\x18ftypheic", "unsupported"),
        "huge.png": (png[:16] + size + struct.pack(">I", zlib.crc32(b"IHDR" + size)) + png[33:], "too_large"),
    }
    cmyk = save("cmyk.jpg", Image.fromarray(astronaut()).convert("CMYK")).read_bytes()
    files["cmyk-cut-and-closed.jpg"] = cmyk[: len(cmyk) * 3 // 4] + b"\xff\xd9", "corrupt"
    os.mkdir("in")
    for name, (content, _) in files.items():
        Path("in", name).write_bytes(content)
    summary = periroi.crop("in")
    assert reasons(summary) == {(name, ""): reason for name, (_, reason) in files.items()}
    assert summary.eyes == 0


@pytest.mark.parametrize("suffix", ["heic", "j2k", "avif", "tga", "pcx"])
def test_phones_and_rarer_formats_are_read(suffix):
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif[0x0112] = 6  # As a phone that is held upright stores it.
    turned = {"exif": exif.tobytes()} if suffix == "heic" else {}
    save(f"in/a.{suffix}", np.rot90(astronaut()[:256], len(turned)).copy(), **turned)
    assert abs(corners(rows(periroi.crop("in").manifest)) - ASTRONAUT_CORNERS).mean() < 3


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"subsampling": 0}])
@pytest.mark.parametrize("level", [0, 2])
def test_the_top_of_a_jpeg_is_decoded_as_in_the_whole(options, level):
    data = save("a.jpg", astronaut(), **options).read_bytes()
    _, whole = ImageFile(data).decode(level)
    _, top = ImageFile(data).decode(level, rows=200)
    assert np.array_equal(top[: 190 >> level], whole[: 190 >> level])


def test_harmless_padding_in_a_jpeg_is_read_past():
    Path("a.jpg").write_bytes(HOPPER.read_bytes().replace(b"\xff\xda", b"abc\xff\xda") + b"trailer")
    assert [crop.eye for crop in periroi.find_eyes("a.jpg")] == [crop.eye for crop in periroi.find_eyes(HOPPER)]


@pytest.mark.skipif(sys.platform != "linux", reason="needs links, pipes and names that are not Unicode")
def test_odd_directory_entries_are_rejected_by_name(photos):
    os.symlink("nowhere", photos / "007/link.jpg")
    os.symlink(photos, photos / "007/loop")
    os.mkfifo(photos / "007/pipe.jpg")
    Path(os.fsdecode(os.fsencode(photos) + b"/007/caf\xe9.jpg")).write_bytes(HOPPER.read_bytes())
    summary = periroi.crop(photos)
    assert summary.rejected == {"unreadable": 2, "bad_name": 1}
    assert summary.eyes == 4


def test_crops_are_lossless_for_other_readers():
    pixels = np.random.default_rng(0).integers(0, 256, (31, 45, 3), np.uint8)
    assert np.array_equal(Image.open(io.BytesIO(encode_png(pixels))), pixels)
    assert np.array_equal(cv2.imdecode(np.frombuffer(encode_png(pixels), np.uint8), 1)[..., ::-1], pixels)
