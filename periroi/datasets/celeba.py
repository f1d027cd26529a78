"""CelebA: 000001.jpg, with its identity, attribute and partition files nearby, as text or as CSV."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from periroi.datasets.record import Reader, Record, mostly, repeated
from periroi.datasets.walk import find_near
from periroi.errors import PeriroiError

_NAME = re.compile(r"(?:^|/)(\d{6})\.\w+$")
_CELL = re.compile(r'[^\s,;"]+')
_IDENTITIES, _ATTRIBUTES, _PARTITIONS = "identity_[Cc]eleb[Aa]", "list_attr_celeba", "list_eval_partition"


def is_celeba(root: Path, sample: Sequence[str]) -> bool:
    """Other sets number their photos too, so one of CelebA's files must be near."""
    return mostly(_NAME, sample) and bool(_file(root, _IDENTITIES) or _file(root, _ATTRIBUTES))


def read_celeba(root: Path, images: Sequence[str]) -> Reader:
    """`Male` was judged photo by photo, and sometimes differs. A person's gender is what most of their photos say."""
    subjects = {number: cells[0] for number, cells in _rows(_file(root, _IDENTITIES), r"\d+")}
    parts = {n: ("train", "val", "test")[int(cells[0])] for n, cells in _rows(_file(root, _PARTITIONS), "[012]")}
    file = _file(root, _ATTRIBUTES)
    names = _attribute_names(file)
    flags = {n: bytes(cell == "1" for cell in cells) for n, cells in _rows(file, " ".join(["-?1"] * len(names)))}
    votes: Counter[str] = Counter()
    for number, values in flags.items():
        votes[subjects.get(number, f"photo {number}")] += 1 if values[names.index("male")] else -1

    in_several_releases = repeated(map(_number, images))

    def read(source: str) -> Record:
        number = _number(source)
        labels = {
            "subject": subjects.get(number, ""),
            "gender": _gender(votes[subjects.get(number, f"photo {number}")]),
        }
        if number in in_several_releases:
            labels["photo"] = number
        if parts:
            labels["partition"] = parts.get(number, "")
        for attribute, flag in zip(names, flags.get(number, b""), strict=False):
            labels[attribute] = "yes" if flag else "no"
        return Record(source, labels)

    return read


def _number(image: str) -> str:
    name = _NAME.search(image)
    return name[1] if name else ""


def _gender(votes_for_male: int) -> str:
    if votes_for_male == 0:
        return ""
    return "male" if votes_for_male > 0 else "female"


def _file(root: Path, stem: str) -> Path | None:
    return next(iter(find_near(root, (".", "Anno", "Eval"), f"{stem}.[tc][xs][tv]")), None)


def _attribute_names(file: Path | None) -> list[str]:
    if not file:
        return []
    for _, cells in _lines(file):
        names = [cell.lower() for cell in cells]
        if "male" in names:
            return [name for name in names if name != "image_id"]
    raise PeriroiError(f"{file} has no header with the attribute Male. Restore it, or move it away.")


def _rows(file: Path | None, shape: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each photo's number and its other cells, which must fit `shape` when joined by blanks."""
    for line, cells in _lines(file) if file else ():
        if cells and (name := _NAME.search(cells[0])):
            if not re.fullmatch(shape, " ".join(cells[1:])):
                raise PeriroiError(f"{file}, line {line} has other values than CelebA's. Restore it, or move it away.")
            yield name[1], cells[1:]


def _lines(file: Path) -> Iterator[tuple[int, list[str]]]:
    with file.open(encoding="utf-8-sig", errors="replace") as lines:
        yield from enumerate(map(_CELL.findall, lines), 1)
