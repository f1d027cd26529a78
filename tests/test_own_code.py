"""What users' own programs read: manifests as data frames, and crops as a torch Dataset."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import cli, invent, invent_photos, rows, write, write_rows
from scenes import read_rgb

import periroi
from periroi import PeriroiError


def test_a_manifest_keeps_ids_as_text_and_gives_numbers_as_numbers():
    table = invent("a", people=2, shots=1)
    extras = [("01", "1.5", ""), ("02", "", "7.25"), ("10", "2", "8"), ("11", "3", "9")]
    names = "camera", "weight", "eye_width"
    write_rows(
        "manifests/a/manifest.csv",
        [row | dict(zip(names, own, strict=True)) for row, own in zip(table, extras, strict=True)],
    )
    found = periroi.read_manifest("a")
    assert isinstance(found, pd.DataFrame)
    assert (found["subject"].tolist(), found["camera"].tolist()) == (
        ["000", "000", "001", "001"],
        ["01", "02", "10", "11"],
    )
    assert (found["distance"].tolist(), found["weight"].mean(), found["eye_width"].isna().sum()) == (
        [4] * 4,
        6.5 / 3,
        1,
    )
    assert [*found.columns] == [*table[0], *names, "file"]
    with pytest.raises(PeriroiError, match="no data set 'b'"):
        periroi.read_manifest("b")


def test_a_dataset_gives_each_crop_with_its_labels():
    periroi.crop("a", size=(32, 24), **invent_photos("a", range(7, 10)))
    table = rows("manifests/a/manifest.csv")
    write_rows("manifests/a/manifest.csv", [row | {"gender": row["gender"] * (row["subject"] != "9")} for row in table])
    frame = periroi.read_manifest("a")

    data = periroi.CropDataset("a")
    crops, people = next(iter(torch.utils.data.DataLoader(data, batch_size=len(data))))
    assert np.array_equal((255 * crops).round().permute(0, 2, 3, 1), [*map(read_rgb, frame["file"])])
    assert [data.classes["subject"][number] for number in people] == frame["subject"].tolist()
    assert data.paths.tolist() == frame["path"].tolist()

    lefts = frame[frame["side"] == "left"]
    mirrored = periroi.CropDataset(lefts, ["subject", "gender"], mirror=True, transform=lambda crop: 2 * crop)
    assert (len(mirrored), mirrored.classes["gender"]) == (12, ["female", "male"])
    assert torch.equal(mirrored[0][0], 2 * crops[lefts.index[0]].flip(2))
    assert (mirrored[4][1], mirrored[-1][1]) == ({"subject": 1, "gender": 1}, {"subject": 2, "gender": -100})
    assert periroi.CropDataset("a", size=(16, 12))[0][0].shape == (3, 12, 16)
    with pytest.raises(PeriroiError, match="names no column"):
        periroi.CropDataset("a", "colour")


def test_identify_searches_for_each_image_of_a_folder():
    periroi.crop("a", size=(32, 24), **invent_photos("a", range(8)))
    periroi.protocol("a", split="25/25/50")
    periroi.baseline("a", workers=1)
    table = rows("manifests/a/open/test.csv")
    gallery = write_rows("manifests/a/open/gallery.csv", [row for row in table if row["source"].endswith("0.png")])
    for row in table[2:6]:
        shutil.copy(Path("manifests/a/open", row["path"]), write(f"probes/=in/{Path(row['path']).name}", ""))
    write("probes/broken.png", "no picture")
    write("probes/notes.txt", "")

    found = periroi.identify("runs/baseline", "probes", gallery=gallery, top=2, out="found.csv", workers=2)
    assert (len(found.probes), [*found.failed], found.other_files) == (4, ["broken.png"], 1)
    for name, search in found.probes.items():
        assert search == periroi.identify("runs/baseline", Path("probes", name), gallery=gallery, top=2)
    written = rows("found.csv")
    assert [row["outcome"] for row in written] == ["no verdict"] * 8 + ["failed"]
    assert (written[0]["probe"][:5], written[0]["subject"]) == (
        "'=in/",
        next(iter(found.probes.values())).candidates[0].subject,
    )
    assert (
        "Searched for 4 images: 4 no verdict."
        in cli("identify", "runs/baseline", "probes", "--gallery", gallery).stdout
    )
    with pytest.raises(PeriroiError, match="holds something else"):
        periroi.identify("runs/baseline", "probes", gallery=gallery, out=gallery)
