"""Reads labels from paths by a pattern such as {session}/p{subject}_*, and suggests one from the names."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from periroi.data.columns import COLUMNS, LABELS
from periroi.data.values import SIDE_NAMES, clean_label
from periroi.datasets.record import Record, label_of_name
from periroi.datasets.sides import ANY_SIDE, side_in_name, without_side
from periroi.errors import PeriroiError
from periroi.locate.hints import Hints

MAX_WILDCARDS = 16
_PIECES = re.compile(r"(\{[^{}]*\}|\*\*/|\*+|\?)")
_WILDCARDS = {"**/": "(?:[^/]+/)*", "?": "[^/]"}
_FIELDS = (*LABELS, "side", "photo")
_NUMBER = re.compile(r"(\d+)")
_DATE = re.compile(r"(19|20)\d\d[01]\d[0-3]\d")
_OCCASION = re.compile(r"(session|day|visit|[^a-z]s)[ _-]?$", re.IGNORECASE)
_LEAST_IDS = 4


class Pattern:
    """`{name}` fills that column. `*` and `?` are as in a shell, `**/` is any number of folders, and case is free."""

    def __init__(self, text: str) -> None:
        self._text = text
        pieces = _PIECES.split(text.replace("\\", "/").removeprefix("./"))
        if len(pieces) // 2 > MAX_WILDCARDS:
            raise PeriroiError(f"--pattern {text} has more than the limit of {MAX_WILDCARDS} fields and wildcards.")
        self._columns: list[str] = []
        self._regex = re.compile("".join(map(self._translate, pieces)), re.IGNORECASE | re.DOTALL)

    def fitting(self, images: Sequence[str]) -> list[str]:
        """Return the images that it matches. It is an error if there are none."""
        fitting = [*filter(self._regex.fullmatch, images)]
        if not fitting:
            raise PeriroiError(
                f"--pattern {self._text} fits no image, such as {images[0]}. It must match the whole path below the "
                "source: end it with * for the rest of the name, or start it with **/ for any folders."
            )
        return fitting

    def read(self, image: str) -> Record:
        match = self._regex.fullmatch(image)
        assert match
        labels = {column: label_of_name(column, match[column]) for column in self._columns if column != "side"}
        if "side" not in self._columns:
            return Record(image, labels, Hints(side=side_in_name(image)), other_eye=without_side(image))
        other_eye = image[: match.start("side")] + ANY_SIDE + image[match.end("side") :]
        return Record(image, labels, Hints(side=SIDE_NAMES[match["side"].lower()]), other_eye=other_eye)

    def _translate(self, piece: str) -> str:
        if not _PIECES.fullmatch(piece):
            if "{" in piece or "}" in piece:
                raise PeriroiError(
                    f"--pattern {self._text} has a brace without its partner. Write fields as {{subject}}."
                )
            return re.escape(piece)
        if not piece.startswith("{"):
            return _WILDCARDS.get(piece, "[^/]*")
        column = piece[1:-1].strip().lower()
        if not column.isidentifier() or (column in COLUMNS and column not in _FIELDS):
            raise PeriroiError(
                f"--pattern {self._text} cannot fill {piece}. Use {', '.join(_FIELDS)} or a column of your own."
            )
        if column in self._columns:
            return f"(?P={column})"
        self._columns.append(column)
        return "(?P<side>left|right|l|r)" if column == "side" else f"(?P<{column}>[^/]+?)"


class Suggestion(NamedTuple):
    """A pattern for file names without their folders, and the `subjects` that it finds."""

    pattern: str
    subjects: set[str]


def suggest_pattern(images: Sequence[str]) -> Suggestion | None:
    """Find a number in the file names that behaves as an id does: it has many values, and each has several files."""
    names = [_NUMBER.split(image.rpartition("/")[2].rpartition(".")[0]) for image in images]
    lengths = Counter(map(len, names))
    length, agreeing = lengths.most_common(1)[0]
    if agreeing < 0.9 * len(names):
        return None
    columns = [*zip(*(name for name in names if len(name) == length), strict=True)]  # Text and numbers in turn.

    # The last number counts the shots, unless words follow it and tell them apart.
    has_last_word = len(set(columns[-1])) > 1
    numbers = range(1, length if has_last_word else length - 2, 2)
    ids = [place for place in numbers if _is_like_an_id(columns[place])]
    if not ids:
        return None
    subject = max(ids, key=lambda place: len(set(columns[place])))
    pieces = []
    for place, values in enumerate(columns):
        if place == subject:
            pieces.append("{subject}")
        elif place % 2 == 0:
            pieces.append(values[0] if len(set(values)) == 1 else values[0][:1] + "*")
        elif "{session}" not in pieces and _OCCASION.search(columns[place - 1][0]):
            pieces.append("{session}")
        else:
            pieces.append("*")
    pattern = re.sub(r"\*+", "*", "".join(pieces) + "*")
    subjects = {clean_label("subject", value) for value in columns[subject]}
    return Suggestion(pattern, subjects) if _finds(pattern, images, subjects) else None


def pattern_for(images: Sequence[str]) -> str | None:
    """Return a whole pattern that finds subjects in the images' names, if they seem to hold any."""
    suggestion = suggest_pattern(images)
    if suggestion is None:
        return None
    depths = {image.count("/") for image in images}
    return ("*/" * depths.pop() if len(depths) == 1 else "**/") + suggestion.pattern


def _is_like_an_id(values: Sequence[str]) -> bool:
    return _LEAST_IDS <= len(set(values)) <= len(values) / 2 and not _DATE.fullmatch(values[0])


def _finds(text: str, images: Sequence[str], subjects: set[str]) -> bool:
    """Whether a pattern, as the user would type it, gives those subjects."""
    try:
        pattern = Pattern("**/" + text)
        return {pattern.read(image).subject for image in pattern.fitting(images)} == subjects
    except PeriroiError:
        return False
