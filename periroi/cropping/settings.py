"""Everything that shapes a data set's crops."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from periroi.choices import FACES, INPUTS, MIN_CONFIDENCE, MIN_FACE, check_choice
from periroi.errors import PeriroiError
from periroi.roi import Roi


@dataclass(frozen=True)
class CropSettings:
    """With `detect` off, a photo without annotations is rejected."""

    roi: Roi = dataclasses.field(default_factory=Roi)
    faces: str = "subject"
    min_face: int = MIN_FACE
    min_confidence: float = MIN_CONFIDENCE
    input: str = "faces"
    detect: bool = True

    def __post_init__(self) -> None:
        check_choice("input", self.input, INPUTS)
        check_choice("faces", self.faces, FACES)
        if not self.min_face >= 12:
            raise PeriroiError(f"The smallest face must be 12 pixels or more, not {self.min_face}.")
        if not 0 <= self.min_confidence <= 1:
            raise PeriroiError(f"The least confidence must be between 0 and 1, not {self.min_confidence}.")

    def as_json(self) -> dict[str, Any]:
        return self.roi.as_json() | {key: value for key, value in vars(self).items() if key != "roi"}
