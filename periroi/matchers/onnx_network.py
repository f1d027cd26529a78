"""Runs anybody's ONNX network on crops, in the form that its input declares."""

import json
from pathlib import Path
from typing import Any

import cv2
import msgspec
import numpy as np

from periroi.compute.inference import onnx_session
from periroi.errors import PeriroiError
from periroi.io.files import digest
from periroi.io.images import Pixels
from periroi.matchers.pixel_scales import DEFAULT_SCALE, scaled
from periroi.roi import Roi, StoredRoi

REGION_KEY = "periroi.region"  # The metadata in which `export` states the region of a network's crops.
_TYPES = {"tensor(uint8)": np.uint8, "tensor(float)": np.float32, "tensor(float16)": np.float16}


class OnnxNetwork:
    """It takes images, with one or three channels first or last, and perhaps `left`, which marks the left eyes.

    The embedding is its output of that name, or its only one. `pixels` names the scale of a float input.

    Attributes:
        size: The (width, height) that it takes, or None for any.
        roi: The region that it takes, if it says so.
    """

    def __init__(self, file: Path, pixels: str | None) -> None:
        import onnx

        self.file = file
        try:
            model = onnx.load(file).SerializeToString()  # It takes in the weights that lie in a file beside.
            self._session = onnx_session(model)
        except Exception as error:  # protobuf, onnx and onnxruntime share no narrower base.
            raise PeriroiError(f"{file} cannot be loaded as ONNX: {_first_line(error)}") from None

        self.weights_hash = digest(model)
        inputs = self._session.get_inputs()
        images = [given for given in inputs if given.name != "left"]
        self._takes_left = len(images) < len(inputs)
        if len(images) != 1 or images[0].type not in _TYPES or not _is_images(images[0].shape):
            found = "; ".join(f"{given.name}, {given.type} of {given.shape}" for given in inputs)
            raise PeriroiError(
                f"{file} must take one batch of images, such as float of (batch, 3, height, width). It takes: {found}."
            )
        self._input = images[0].name
        self._type = _TYPES[images[0].type]
        self._scale = "0..255" if self._type is np.uint8 else pixels or DEFAULT_SCALE
        batch, *shape = (length if isinstance(length, int) and length > 0 else None for length in images[0].shape)
        self._batch = batch
        self._channels_first = shape[0] in (1, 3)
        self._channels, height, width = shape if self._channels_first else (shape[2], *shape[:2])
        self.size = (width, height) if width and height else None
        self._output = self._embedding_output()

        region = self._session.get_modelmeta().custom_metadata_map.get(REGION_KEY)
        self.roi: Roi | None = msgspec.convert(json.loads(region), StoredRoi).to_roi() if region else None

    def describe_input(self, any_size: tuple[int, int]) -> str:
        width, height = self.size or any_size
        return f"{width}x{height} {'RGB' if self._channels == 3 else 'grey'}, as {self._scale}"

    def embed(self, crops: Pixels, left: np.ndarray) -> np.ndarray:
        """A network with a fixed batch gets the crops in parts, the last one filled up with repeats."""
        length = self._batch or len(crops)
        parts = np.resize(np.arange(len(crops)), (-(-len(crops) // length), length))
        images = self._as_input(crops)
        return np.concatenate([self._run(images[part], left[part]) for part in parts])[: len(crops)]

    def _as_input(self, crops: Pixels) -> np.ndarray:
        images: np.ndarray = crops if self._type is np.uint8 else scaled(crops, self._scale)
        if self._channels == 1:
            images = np.stack([cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in images])[..., None]
        return (images.transpose(0, 3, 1, 2) if self._channels_first else images).astype(self._type, copy=False)

    def _run(self, images: np.ndarray, left: np.ndarray) -> Any:
        inputs = {self._input: images} | ({"left": left} if self._takes_left else {})
        try:
            return self._session.run([self._output], inputs)[0]
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise PeriroiError(f"{self.file} failed on images of {images.shape}: {_first_line(error)}") from None

    def _embedding_output(self) -> str:
        names = [str(output.name) for output in self._session.get_outputs()]
        if len(names) > 1 and "embedding" not in names:
            raise PeriroiError(f"{self.file} has the outputs {', '.join(names)}. Name the one to compare embedding.")
        return "embedding" if "embedding" in names else names[0]


def _is_images(shape: list[Any]) -> bool:
    return len(shape) == 4 and (shape[1] in (1, 3) or shape[3] in (1, 3))


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300]
