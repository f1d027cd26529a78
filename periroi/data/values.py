"""One spelling for each label value."""

import re
import unicodedata

from periroi.geometry import Side

PERSONAL = ("gender", "ethnicity")  # Labels of a person rather than of a photo.
SIDE_NAMES: dict[str, Side] = {"right": "right", "r": "right", "left": "left", "l": "left"}
# Other names that users give to columns. Where a table has several for one column, the first here wins.
_SUBJECT_WORDS = ("subject", "person", "identity", "participant")
LABEL_ALIASES = {
    **dict.fromkeys(("subject_id", "person", "person_id", "identity", "participant", "participant_id"), "subject"),
    **{f"{word}_{end}": "subject" for word in _SUBJECT_WORDS for end in ("no", "nr", "number", "code")},
    "session": "session",
    "sex": "gender",
    "race": "ethnicity",
}
VAGUE_SUBJECTS = ("id", "name")  # These mean the subject only in a table with no better column.
_UNKNOWN = {"unknown", "n/a", "na", "nan", "null", "?", "-", r"\n", "#n/a"}
_GENDERS = {"m": "male", "male": "male", "f": "female", "female": "female"}
_WHOLE_NUMBER = re.compile(r"0*([0-9]+?)(?:\.0+)?")


def without_zeros(name: str) -> str:
    """Return an id as a spreadsheet may leave it: 007 and 7.0 are 7. Any other text stays."""
    number = _WHOLE_NUMBER.fullmatch(unicodedata.normalize("NFKC", name))
    return number[1] if number else name


def clean_label(column: str, value: str) -> str:
    """Spell M, m and Male as male, likewise female, and an unknown subject, gender or ethnicity as empty."""
    if column in PERSONAL and value.lower() in _UNKNOWN:
        return ""
    if column == "subject" and value.lower() in _UNKNOWN and not (value.istitle() and len(value) <= 3):
        return ""  # NA is nobody, but Na and Nan are names.
    return (
        _GENDERS.get(unicodedata.normalize("NFKC", value).lower().rstrip("."), value) if column == "gender" else value
    )
