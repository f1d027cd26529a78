import csv
import os
import socket
import subprocess
import sys
from pathlib import Path

import cv2
import matplotlib
import numpy as np
import scenes
import skimage.data
from click.testing import CliRunner
from PIL import Image
from scenes import read_rgb

from periroi.cli import main

ASTRONAUT = Path(skimage.data.data_dir, "astronaut.png")
HOPPER = Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg")
# Model-labelled from an enlargement: [[right outer, right inner], [left outer, left inner]].
ASTRONAUT_CORNERS = np.array([[195 + 101j, 213 + 103j], [256 + 105j, 238 + 104j]])


def astronaut():
    return read_rgb(ASTRONAUT)


def save(path, image, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **options)
    return path


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode())
    return Path(path)


def rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_rows(path, table):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, table[0])
        writer.writeheader()
        writer.writerows(table)
    return Path(path)


def reasons(summary):
    return {(row["source"], row["side"]): row["reason"] for row in rows(summary.folder / "rejected.csv")}


def corners(table):
    return np.array([[complex(float(r[f"{c}_x"]), float(r[f"{c}_y"])) for c in ("outer", "inner")] for r in table])


def contents(folder):
    """Every visible file below a folder, with its bytes."""
    files = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def cli(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)


def invent(name, people=20, shots=5, population=None, first=0, crops=False):
    """Write a manifest of invented people, two eyes a photo, and return its rows."""
    population = population or name
    table = [
        {
            "path": f"crops/{person}-{shot}-{side}.png",
            "source": f"{person:03}/{shot}.jpg",
            "photo": f"{person:03}/{shot}.jpg",
            "source_hash": f"{name}-{person}-{shot}",
            "population": population,
            "subject": f"{person:03}",
            "side": side,
            "session": f"s{shot % 2}",
            "gender": ("male", "female")[person % 2],
            "ethnicity": "AAABC"[person % 5],
            "distance": str(4 + shot),
        }
        for person in range(first, first + people)
        for shot in range(shots)
        for side in ("right", "left")
    ]
    write_rows(f"manifests/{name}/manifest.csv", table)
    for row in table if crops else ():
        write(f"manifests/{name}/{row['path']}", row["path"])
    return table


def splits(folder):
    return {split: rows(Path(folder, f"{split}.csv")) for split in ("train", "val", "test")}


def values(table, column="subject"):
    return {row[column] for row in table}


def texture_of(person):
    return cv2.GaussianBlur(np.random.default_rng(person).normal(size=(512, 512, 1)), (0, 0), 2)[..., None]


def invent_photos(name, people, frame=(260, 130), seed=0, looks=0):
    """Crop invented people, each a texture of their own, from landmarks. Other `looks` give other textures."""
    lines = ["source,side,outer_x,outer_y,inner_x,inner_y,iris_x,iris_y,iris_radius"]
    for person in people:
        texture = texture_of(person + looks)
        for shot in range(4):
            rng = np.random.default_rng([seed, person, shot])
            face = (astronaut() + 120 * texture + rng.normal(0, 12, (512, 512, 1))).clip(0, 255).astype(np.uint8)
            image, eyes = scenes.moved(face, ASTRONAUT_CORNERS, 2 + 0j, 225 + 103j, frame)
            save(f"{name}/{person}/{shot}.png", image)
            for side, (outer, inner) in zip(("right", "left"), eyes + rng.normal(0, 1.5, (2, 1)), strict=True):
                lines.append(f"{person}/{shot}.png,{side},{outer.real},{outer.imag},{inner.real},{inner.imag},0,0,8")
    labels = "subject,gender,<i>$site_1%\n" + "".join(
        f"{p},{'MF'[p % 2]},{('=a', '_$b^')[p // 2 % 2]}\n" for p in people
    )
    return {
        "landmarks": write(f"{name}.csv", "\n".join(lines)),
        "labels": write(f"{name}-labels.csv", labels),
        "workers": 1,
    }


def torchrun(*arguments):
    command = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = os.environ | {"PYTHONPATH": str(Path(scenes.__file__).parent)}
    command += f"--master-port={port}", *map(str, arguments)
    return subprocess.check_output(command, text=True, timeout=300, env=environment)
