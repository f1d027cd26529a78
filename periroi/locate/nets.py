"""Loads the four networks for a device."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from periroi.compute.inference import onnx_session
from periroi.errors import PeriroiError
from periroi.io.caches import user_cache
from periroi.io.files import replacing
from periroi.io.images import Pixels

Net = Callable[[Pixels], np.ndarray]

EYE_LOCATOR = Path(__file__).with_name("eye_locator.onnx")
_GRAPH_VERSION = 2  # Raise this when convert.py builds other graphs.


class Nets(NamedTuple):
    """Each net maps a batch of RGB patches to one array."""

    pnet: Net
    rnet: Net
    onet: Net
    eye: Net


def prepare(device: str) -> None:
    """Check that `device` can be used, and fill the model cache before any worker needs it."""
    if device != "cpu":
        if not re.fullmatch(r"cuda(:\d+)?", device):
            raise PeriroiError(f"Unknown device {device!r}. Choose cpu, cuda or cuda:N.")
        from periroi.locate.gpu import check_cuda

        check_cuda(device)
    model_files()


@functools.cache
def load_nets(device: str = "cpu") -> Nets:
    """Return the nets on "cpu" (onnxruntime, one thread each) or on "cuda" or "cuda:N" (torch)."""
    prepare(device)
    return Nets(*map(onnx_net, model_files())) if device == "cpu" else torch_nets(device)


def torch_nets(device: str) -> Nets:
    """Return the nets on any of torch's devices."""
    from periroi.locate.gpu import gpu_net, locator_module, mtcnn_module

    modules = *map(mtcnn_module, Nets._fields[:3]), locator_module(EYE_LOCATOR)
    return Nets(*(gpu_net(module, device) for module in modules))


def model_files() -> list[Path]:
    """Return the nets' ONNX files. The first call converts MTCNN's weights into the user's cache."""
    cache = user_cache()
    files = [cache / f"{net}-v{_GRAPH_VERSION}.onnx" for net in Nets._fields[:3]]
    for net, file in zip(Nets._fields, files, strict=False):
        if not file.exists():
            from periroi.locate.convert import convert

            try:
                cache.mkdir(parents=True, exist_ok=True)
                with replacing(file, durable=True) as partial:
                    partial.write_bytes(convert(net))
            except OSError as error:
                raise PeriroiError(
                    f"Cannot write the model cache {cache}: {error.strerror}. Set PERIROI_CACHE to a writable folder."
                ) from None
    return [*files, EYE_LOCATOR]


def onnx_net(file: Path) -> Net:
    try:  # P-Net has many input shapes, and a memory plan would be kept for each.
        session = onnx_session(file.read_bytes(), plan_memory="pnet" not in file.name)
    except Exception as error:  # onnxruntime's errors share no other base.
        raise PeriroiError(f"The model {file} is damaged ({error}). Delete it and run again.") from None
    outputs = [session.get_outputs()[0].name]
    return lambda patches: session.run(outputs, {"patches": patches})[0]
