"""The values and defaults of options. The command line's help needs these, so they import nothing slow."""

from collections.abc import Collection

from periroi.errors import PeriroiError

REFERENCES = ("corners", "iris", "iris-width", "corners-iris-y")
LAYOUTS = ("frgc", "ubipr", "ubiris", "lfw", "celeba", "vggface2", "utkface", "folders", "flat")
INPUTS = ("auto", "faces", "eyes", "crops")
FACES = ("subject", "all")
WORLDS = ("open", "closed")
CLASSES = ("eye", "person")
SCORE_EXPORTS = ("main", "all", "none")
RECIPES = ("default", "paper")
IMAGES = INPUTS[1:]
FMR = 0.01
MIN_CONFIDENCE = 0.5
MIN_FACE = 20
MANIFESTS = "manifests"


def check_choice(option: str, value: str, choices: Collection[str]) -> None:
    """Refuse a value that is not one of `choices`."""
    if value not in choices:
        raise PeriroiError(f"Unknown {option} {value!r}. Choose from: {', '.join(choices)}.")
