"""The run that comes with periroi."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ASTRONAUT, HOPPER, astronaut, contents, invent_photos, rows, save, write
from PIL import Image
from scenes import read_rgb

import periroi
from periroi import PeriroiError
from periroi.matchers.adpr.stored import packed, unpacked
from periroi.runs.run import BUILTIN_FOLDER, load_run


def test_it_is_small_and_holds_no_path_of_a_machine():
    files = contents(BUILTIN_FOLDER)
    assert sorted(files) == ["fitted.csv", "run.json", "val.json", "weights.safetensors"]
    assert sum(map(len, files.values())) < 15_000_000
    run = load_run("builtin")
    assert (run.is_builtin, run.record.settings["protocol"], [*run.calibrations(1)]) == (True, "lfw/open", ["val"])
    assert not any(word in text for text in files.values() for word in (b"/tmp/", b"/home/", b"site-packages"))


def test_it_tells_two_people_apart_offline_in_both_runtimes(photos, monkeypatch):
    monkeypatch.setattr("timm.models._builder.load_state_dict_from_hf", None)
    dimmed = save("dimmed.jpg", (0.6 * astronaut()).astype(np.uint8), quality=60)
    assert (
        periroi.compare("builtin", ASTRONAUT, dimmed).score > periroi.compare("builtin", ASTRONAUT, HOPPER).score + 0.2
    )

    dataset = periroi.crop(photos)
    table = rows(dataset.manifest)
    crops = torch.tensor(np.stack([read_rgb(dataset.folder / row["path"]) for row in table]))
    model = periroi.load_model("builtin")
    in_torch = model(model.prepare(crops, torch.tensor([row["side"] == "left" for row in table]))).embedding
    with np.load(periroi.embed("builtin", dataset.folder).file) as saved:
        assert saved["embedding"] == pytest.approx(torch.nn.functional.normalize(in_torch).detach().numpy(), abs=1e-4)


def test_its_calibrations_stay_out_of_the_package():
    before = contents(BUILTIN_FOLDER)
    periroi.crop("a", **invent_photos("a", range(16)))
    summary = periroi.calibrate("builtin", "a", workers=1)
    assert (summary.run, summary.file) == (Path("builtin"), Path("runs/builtin/calibrations/1/on-a.json"))
    assert [*load_run("builtin").calibrations(1)] == ["val", "on-a"]
    assert contents(BUILTIN_FOLDER) == before

    write("runs/builtin/run.json", "{}")
    with pytest.raises(PeriroiError, match="holds a run"):
        periroi.calibrate("builtin", "a")


def test_a_users_own_run_of_that_name_comes_first():
    shutil.copytree(BUILTIN_FOLDER, "builtin")
    assert not load_run("builtin").is_builtin


def test_it_knows_its_people_under_other_names_and_sizes(data):
    trained = sorted(load_run("builtin").seen.filter(split="train")["subject"].unique())
    for number, person in enumerate(trained[:2]):
        for shot, photo in enumerate(sorted((data / "lfw" / person).iterdir())[:2]):
            save(f"visitors/{number}/{shot}.jpg", Image.open(photo).resize((220, 220)))
    periroi.crop("visitors", workers=1)
    periroi.protocol("visitors", split="0/0/100")
    with pytest.raises(PeriroiError, match=r"holds 2 people .* that builtin was fitted .* --exclude .*fitted.csv"):
        periroi.evaluate("builtin", on="visitors", out="report")


def test_packing_moves_a_weight_by_at_most_half_a_step():
    rng = np.random.default_rng(0)
    large = (rng.normal(size=(64, 32, 8, 8)) * np.arange(64)[:, None, None, None]).astype(np.float32)
    weights = {"large": large, "small": large[1, 0]}
    assert packed(weights)["large"].dtype == np.int8
    restored = unpacked(packed(weights))
    assert (restored.keys(), restored["large"].dtype) == (weights.keys(), np.float32)
    assert (abs(restored["large"] - large) <= 1.001 * abs(large).max((1, 2, 3), keepdims=True) / 254).all()
    assert (restored["small"] == weights["small"]).all()
