"""The adapter from a protocol's rows to adpr_model: labels, the cache of pixels, and the EER on val."""

import dataclasses
import functools
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch

import adpr_model
from adpr_model import ADPR, AdprError, Embedder, Recipe, Samples, Validation
from adpr_model.hardware import choose_device, on_first_rank
from adpr_model.steps import SOFT
from periroi.compute.parallel import map_threads
from periroi.crops import Crops, hashed
from periroi.errors import PeriroiError
from periroi.io.files import digest, replacing
from periroi.io.photos import read_crop
from periroi.matchers import Task
from periroi.matchers.adpr import GRAPH
from periroi.rows import class_labels
from periroi.scoring import Arrays, Cosine, unit
from periroi.scoring.assessment import assess
from periroi.scoring.tally import Tally
from periroi.scoring.trials import ONE, open_trials

MAX_VALUES = 100
_BATCH = 32


@contextmanager
def reporting_adpr() -> Iterator[None]:
    try:
        yield
    except AdprError as error:
        raise PeriroiError(str(error)) from None
    except torch.OutOfMemoryError:
        raise PeriroiError(
            "The GPU ran out of memory. Free it, or train with a lower --batch-size or --size."
        ) from None


def fit(task: Task) -> tuple[Arrays, dict[str, Any]]:
    """Train, and return the weights with their graph, and all that describes them."""
    recipe = Recipe().changed(**{field.name: task.settings[field.name] for field in dataclasses.fields(Recipe)})
    closed, rows, seed = task.world == "closed", task.train.rows, task.settings["seed"]
    by = "person" if recipe.mirror and not closed else task.classes  # Mirrored, a person's two eyes are one class.
    classes = class_labels(rows, by).unique().sort().to_list()
    if len(classes) < 2:
        raise PeriroiError("Training needs two or more people in train. Enlarge it with periroi protocol --split.")
    attributes = {name: values for name in task.settings["attributes"] if len(values := _values(rows, name)) > 1}
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        model = recipe.build(len(classes), {name: len(values) for name, values in attributes.items()})

    def samples(crops: Crops) -> Samples:
        pixels = np.load(on_first_rank(lambda: _cached_pixels(crops, model, task.progress)), mmap_mode="r")
        cells = {name: crops.rows.get_column(name, default=pl.Series([""] * len(pixels))) for name in attributes}
        values = {
            name: _numbers(cells[name].str.to_lowercase(), [v.lower() for v in attributes[name]]) for name in cells
        }
        return Samples(pixels, _numbers(class_labels(crops.rows, by), classes), values)

    train, validation = samples(task.train), None
    if task.val:
        val = samples(task.val)
        error = functools.partial(_closed_eer, val.labels) if closed else _open_eer(task.val, seed)
        validation = Validation(val, error, classes=closed)
    task.folder.mkdir(exist_ok=True)
    model.to(choose_device(task.train.device))
    checkpoint = task.folder / "checkpoint.safetensors"
    history = adpr_model.train(
        model, train, recipe, validation, seed=seed, checkpoint=checkpoint, progress=task.progress
    )

    embedder = Embedder(model.to("cpu", memory_format=torch.contiguous_format), classes=closed)  # type: ignore[call-overload]
    about = {
        "network": model.config,
        "outputs": embedder.names,
        "attributes": attributes,
        "classes": classes,
        "history": [epoch._asdict() | {"val_is_eer": epoch.kind != SOFT} for epoch in history],
    }
    weights = {name: tensor.contiguous().numpy() for name, tensor in model.state_dict().items()}
    graph = adpr_model.to_onnx(embedder, task.train.size)
    for tensor in graph.graph.initializer:
        if (name := tensor.name.removeprefix("model.")) in weights:
            tensor.ClearField("raw_data")
            tensor.data_location = tensor.EXTERNAL
            tensor.external_data.add(key="location", value=name)
    return weights | {GRAPH: np.frombuffer(graph.SerializeToString(), np.uint8)}, about


def torch_network(model: ADPR, classes: bool, device: str) -> Callable[[np.ndarray, np.ndarray], list[np.ndarray]]:
    """Return what the ONNX graph computes, on any of torch's devices."""
    with reporting_adpr():
        place, one_at_a_time = choose_device(device), threading.Lock()
        embedder = Embedder(model, classes).to(place)

    def run(*arrays: np.ndarray) -> list[np.ndarray]:
        with one_at_a_time, reporting_adpr(), torch.inference_mode():
            return [output.cpu().numpy() for output in embedder(*(torch.tensor(a, device=place) for a in arrays))]

    return run


def _values(rows: pl.DataFrame, column: str) -> list[str]:
    """Return a column's values, each in one letter case."""
    values = {value.lower(): value for value in rows[column].unique().sort() if value}
    if len(values) > MAX_VALUES:
        raise PeriroiError(f"{column} has {len(values):,} values, and an attribute may have {MAX_VALUES}. Group them.")
    return sorted(values.values())


def _numbers(cells: pl.Series, values: list[str]) -> np.ndarray:
    return cells.replace_strict(values, range(len(values)), default=-1, return_dtype=pl.Int64).to_numpy()


def _cached_pixels(crops: Crops, model: ADPR, progress: Callable[[Any], object]) -> Path:
    """Decode the crops at the model's size into one .npy file, unless an earlier run did."""
    files, left = crops.rows["file"], torch.tensor((crops.rows["side"] == "left").to_numpy())
    key = f"{crops.size} {model.size} {model.mirror}\n{hashed(crops.rows).select('crop_hash', 'side').write_csv()}"
    path = crops.cache / f"pixels-{digest(key.encode())[:32]}.npy"

    def decode(start: int) -> np.ndarray:
        batch = np.stack([read_crop(Path(file), crops.size) for file in files[start : start + _BATCH]])
        pixels = model.prepare(torch.from_numpy(batch), left[start : start + _BATCH])
        return pixels.round().byte().permute(0, 2, 3, 1).numpy()

    if not path.is_file():
        crops.cache.mkdir(exist_ok=True)
        with replacing(path, durable=True) as partial, partial.open("wb") as file:
            header: Mapping[str, Any] = {
                "descr": "|u1",
                "fortran_order": False,
                "shape": (len(files), *model.size[::-1], 3),
            }
            np.lib.format.write_array_header_1_0(file, dict(header))
            for number, pixels in enumerate(map_threads(decode, range(0, len(files), _BATCH), crops.workers), 1):
                file.write(pixels.tobytes())
                progress(adpr_model.Status("decoding", min(number * _BATCH, len(files)), len(files)))
    return path


def _open_eer(val: Crops, seed: int) -> Callable[[np.ndarray, object], float]:
    trials = open_trials(val.rows, seed)

    def eer(embeddings: np.ndarray, _: object) -> float:
        described = {"embedding": unit(embeddings)}
        return assess(trials, Cosine(), described, workers=val.workers).results[ONE]["cosine"].metrics.eer

    return eer


def _closed_eer(labels: np.ndarray, _: np.ndarray, classes: np.ndarray | None) -> float:
    assert classes is not None
    genuine = labels[:, None] == np.arange(classes.shape[1])
    tally = Tally(classes[genuine], classes[:_BATCH].ravel())
    for start in range(0, len(classes), 1024):
        tally.add(classes[start : start + 1024][~genuine[start : start + 1024]])
    return tally.metrics().eer
