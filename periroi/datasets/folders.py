"""A folder per person, and flat folders whose names mean nothing.

Which level of a tree names people follows from its shape. People are many, and what groups their
photos (a session, a camera, a part of the archive) is few. Names that repeat across sibling folders
show that two levels cross, so that one of them is people and the other their occasions.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from periroi.data.values import SIDE_NAMES
from periroi.datasets.patterns import suggest_pattern
from periroi.datasets.record import Labels, Reader, Record, label_of_name
from periroi.datasets.sides import side_in_name, without_side
from periroi.locate.hints import Hints

_FEW = 8  # Up to this many folders may be groups rather than people.
_VERY_FEW = 3
_MANY = 10  # From this many names on, and _TIMES as many as the level above has, they are people.
_TIMES = 4
_NEARLY_ALL = 0.9

# A small tree's shape shows little, so these names count as evidence too. Folders so named are no people.
_GENDERS = {"male": "male", "men": "male", "female": "female", "women": "female"}
_GROUPS = {
    *("train", "training", "val", "valid", "validation", "dev", "eval", "test", "testing", "gallery", "probe"),
    *("probes", "images", "photos", *_GENDERS, *SIDE_NAMES),
}
_OCCASION = re.compile(r"(session|day|visit)[ _-]?\d+|\d{4}-\d\d-\d\d", re.IGNORECASE)


class Reading(NamedTuple):
    """One way to read a tree: the `labels` of each folder, and the --pattern that says the same.

    Where the ids are in the file names, there are no labels, and only the pattern can give them.
    """

    pattern: str
    subjects: set[str]
    labels: Mapping[str, Labels] | None


class _Level(NamedTuple):
    depth: int
    name: str


class _Folder(NamedTuple):
    """A folder of images, with those of its path's `levels` that may still name a person."""

    levels: tuple[_Level, ...]
    images: int
    session: _Level | None = None


Tree = dict[str, _Folder]


def is_folders(root: Path, sample: Sequence[str]) -> bool:
    return any("/" in image for image in sample)


def read_folders(root: Path, images: Sequence[str]) -> Reader:
    """Read the people's folders. Where the tree cannot tell, people come before their sessions."""
    return reader_of(readings_of(images)[0].labels or {})


def read_flat(root: Path, images: Sequence[str]) -> Reader:
    """Read photos of unknown people."""
    return reader_of({})


def reader_of(labels: Mapping[str, Labels]) -> Reader:
    def read(image: str) -> Record:
        own = dict(labels.get(image.rpartition("/")[0], {}))
        side = side_in_name(image)
        return Record(image, own, Hints(side=side), other_eye=without_side(image) if side else "")

    return read


def readings_of(images: Sequence[str]) -> list[Reading]:
    """Return the ways to read a tree. There is one where it is clear, and the first has people uppermost."""
    counts = Counter(image.rpartition("/")[0] for image in images)
    counts.pop("", None)
    readings = [*map(_reading, _people_on_top(_without_groups(counts)))]

    # A few folders of many ids each may be sessions, or the parts of an archive.
    people = readings[0].subjects
    suggestion = suggest_pattern(images) if len(readings) == 1 and 0 < len(people) <= _FEW else None
    if not suggestion or not _outnumber(suggestion.subjects, people):
        return readings
    if len(people) == 1:
        return [Reading("", set(), {})]
    folders = readings[0].pattern.removesuffix("*").replace("{session}", "*").replace("{subject}", "{session}")
    return [readings[0], Reading(folders + suggestion.pattern, suggestion.subjects, None)]


def _without_groups(counts: Mapping[str, int]) -> Tree:
    """Drop the levels at which every sibling has a group's name. Val beside Bob is a person."""
    paths = {folder: tuple(folder.split("/")) for folder in counts}
    parents_of_others = {
        path[:depth] for path in paths.values() for depth, name in enumerate(path) if name.lower() not in _GROUPS
    }
    tree = {}
    for folder, path in paths.items():
        levels = tuple(_Level(depth, name) for depth, name in enumerate(path) if path[:depth] in parents_of_others)
        if levels:
            tree[folder] = _Folder(levels, counts[folder])
    return tree


def _people_on_top(tree: Tree) -> list[Tree]:
    """Strip levels from the top until the first names people. Return both trees where that is in doubt."""
    children: dict[str, set[str]] = defaultdict(set)
    sizes: Counter[str] = Counter()
    for folder in tree.values():
        top, *below = folder.levels
        children[top.name].update(level.name for level in below[:1])
        sizes[top.name] += folder.images
    tops = set(children)
    seconds = set().union(*children.values())
    if not seconds:
        return [tree]
    # Two small levels may both be groups, as cameras and lights are.
    if 1 < len(tops) <= _FEW and len(seconds) <= _FEW and not _are_occasions(tops):
        deeper = _people_on_top(_stripped(tree, as_session=True))
        deeper = [other for other in deeper if _outnumber(_top_names(other), tops)]
        if deeper:
            return [tree, *deeper]
    if _are_occasions(seconds):
        return [tree]

    if _has_wrapper(children, sizes):
        return _people_on_top(_stripped(tree))
    is_crossed = sum(map(len, children.values())) >= 1.3 * len(seconds)
    # Three people are too few for a study, but five with twenty recordings each are not.
    are_too_few = len(tops) <= _VERY_FEW or (len(tops) <= _FEW and len(seconds) >= _MANY * len(tops))
    if _are_occasions(tops) or (is_crossed and are_too_few and _outnumber(seconds, tops)):
        return _people_on_top(_stripped(tree, as_session=True))
    if is_crossed and len(seconds) > len(tops):
        return [tree, *_people_on_top(_stripped(tree, as_session=True))]
    each_has_many = len(seconds) > len(tops) ** 2
    if _outnumber(seconds, tops) and (len(tops) <= _FEW or each_has_many):
        return [tree, *_people_on_top(_stripped(tree))]
    return [tree]


def _top_names(tree: Tree) -> set[str]:
    return {folder.levels[0].name for folder in tree.values()}


def _outnumber(names: Collection[str], groups: Collection[str]) -> bool:
    return len(names) >= max(_MANY, _TIMES * len(groups))


def _has_wrapper(children: Mapping[str, set[str]], sizes: Counter[str]) -> bool:
    """Whether one folder alone has subfolders, and holds nearly all images. Its siblings are then strays."""
    parents = [name for name, below in children.items() if below]
    if len(parents) > 1 or (len(children) > 1 and len(children[parents[0]]) < 2):
        return False
    return sizes[parents[0]] >= _NEARLY_ALL * sizes.total()


def _are_occasions(names: Collection[str]) -> bool:
    return all(map(_OCCASION.fullmatch, names))


def _stripped(tree: Tree, as_session: bool = False) -> Tree:
    """Take the first level off. Images that lie in it directly then belong to nobody."""
    return {
        path: _Folder(folder.levels[1:], folder.images, folder.session or (folder.levels[0] if as_session else None))
        for path, folder in tree.items()
        if len(folder.levels) > 1
    }


def _reading(tree: Tree) -> Reading:
    # Men and women are often numbered apart, as male/01 and female/01.
    genders = defaultdict(set)
    for path, folder in tree.items():
        genders[folder.levels[0].name].add(_gender(path))

    labels = {}
    for path, folder in tree.items():
        name = folder.levels[0].name
        if {"male", "female"} <= genders[name]:
            name = f"{_gender(path)}/{name}"
        labels[path] = {"subject": label_of_name("subject", name)}
        if session := _session(folder):
            labels[path]["session"] = label_of_name("session", session.name)
    return Reading(_pattern(tree), {own["subject"] for own in labels.values()} - {""}, labels)


def _session(folder: _Folder) -> _Level | None:
    return folder.session or next(iter(folder.levels[1:]), None)


def _pattern(tree: Tree) -> str:
    """Return the pattern of the fullest folder."""
    if not tree:
        return ""
    path = max(tree, key=lambda path: tree[path].images)
    pieces = ["*"] * (path.count("/") + 2)
    pieces[tree[path].levels[0].depth] = "{subject}"
    if session := _session(tree[path]):
        pieces[session.depth] = "{session}"
    return "/".join(pieces)


def _gender(path: str) -> str:
    return next((_GENDERS[name] for name in path.lower().split("/") if name in _GENDERS), "")
