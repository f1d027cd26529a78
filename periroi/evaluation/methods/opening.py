"""From what the user names to methods, each under a name of its own."""

import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from periroi.choices import PIXEL_SCALES, check_choice, listed
from periroi.errors import PeriroiError
from periroi.evaluation.methods.embedding_files import EmbeddingFile
from periroi.evaluation.methods.method import Method
from periroi.evaluation.methods.networks import Feed, Function, Module, OnnxFile
from periroi.evaluation.methods.outside import Outside, has_placeholder
from periroi.evaluation.methods.runs import RunMethod
from periroi.evaluation.methods.score_files import ScoreFile
from periroi.io.files import AnyPath
from periroi.runs.run import load_run

Source = AnyPath | Callable[..., Any]
Given = Source | Sequence[Source] | Mapping[str, Source]  # A mapping, like NAME=PATH, chooses names.
# VALUE for every outside method, or NAME=VALUE for one.
ByMethod = str | Sequence[str] | Mapping[str, AnyPath | Sequence[AnyPath]]

_TABLES = (".csv", ".tsv", ".txt", ".xlsx")
_PICKLES = (".pt", ".pth", ".pkl", ".pickle", ".ckpt", ".npy", ".safetensors", ".h5")
_MOST_METHODS = 30


class _Entry(NamedTuple):
    """`name` is empty where the user chose none."""

    name: str
    source: Source


def open_methods(
    given: Sequence[Given],
    trained_on: ByMethod,
    pixels: ByMethod,
    size: tuple[int, int] | None,
    device: str,
    manifests: Path,
) -> dict[str, Method]:
    entries = [entry for item in given for entry in _entries(item)]
    if not 1 <= len(entries) <= _MOST_METHODS:
        raise PeriroiError(f"Name 1 to {_MOST_METHODS} methods to test, such as runs/baseline or mine.npz.")
    names = _names(entries)
    people = _by_method(trained_on, names, "--trained-on")
    scales = _by_method(pixels, names, "--pixels")
    methods = {}
    for name, entry in zip(names, entries, strict=True):
        for scale in scales[name]:
            check_choice("pixels", scale, PIXEL_SCALES)
        feed = Feed(next(reversed(scales[name]), None), size)
        methods[name] = _open(name, entry.source, people[name], feed, device, manifests)
    _refuse_unused("--trained-on", people, methods, Outside, "a run knows its own")
    _refuse_unused("--pixels", scales, methods, (OnnxFile, Module), "only ONNX files and torch modules take it")
    return methods


def _refuse_unused(
    option: str, values: Mapping[str, list[str]], methods: Mapping[str, Method], users: Any, why: str
) -> None:
    used = {value for name, own in values.items() if isinstance(methods[name], users) for value in own}
    if unused := sorted({value for own in values.values() for value in own} - used):
        raise PeriroiError(f"{option} {unused[0]} holds for none of the methods: {why}. Leave it out.")


def numbered_apart(names: Sequence[str]) -> list[str]:
    """Add its place to each name that is there twice."""
    uses = Counter(name.casefold() for name in names)
    return [f"{name}-{place}" if uses[name.casefold()] > 1 else name for place, name in enumerate(names, 1)]


def _entries(item: Given) -> Iterator[_Entry]:
    if isinstance(item, Mapping):
        yield from map(_Entry._make, item.items())
    elif isinstance(item, Sequence) and not isinstance(item, str):
        yield from (entry for part in item for entry in _entries(part))
    elif isinstance(item, str) and not os.path.exists(item) and (named := re.fullmatch(r"([^=]+)=(.+)", item)):
        yield _Entry(named[1].strip(), named[2])
    else:
        yield _Entry("", item)


def _names(entries: Sequence[_Entry]) -> list[str]:
    """A method goes by its folder, its file or its function. Files of one stem keep their endings."""
    chosen = [entry.name.casefold() for entry in entries if entry.name]
    for name in filter(None, (entry.name for entry in entries)):
        if chosen.count(name.casefold()) > 1:
            raise PeriroiError(f"Two methods are named {name}. Give each its own name.")
        if len(name) > 100 or not name.isprintable():
            raise PeriroiError(f"The name {name[:100]!r} is not one line of up to 100 characters.")
    short = [entry.name or _default_name(entry.source, with_ending=False) for entry in entries]
    names = [
        _default_name(entry.source, with_ending=True) if not entry.name and short.count(name) > 1 else name
        for entry, name in zip(entries, short, strict=True)
    ]
    return [entry.name or name for entry, name in zip(entries, numbered_apart(names), strict=True)]


def _default_name(source: Source, with_ending: bool) -> str:
    if callable(source):
        return str(getattr(source, "__name__", type(source).__name__)).strip("<>")
    path = Path(source)
    if path.is_dir():
        return path.resolve().name
    return re.sub(r"[-_]?\{(dataset|repeat)\}", "", path.name if with_ending else path.stem).strip("-_") or "method"


def _by_method(values: ByMethod, names: Sequence[str], option: str) -> dict[str, list[str]]:
    """Return each method's values: first those for all, and then its own."""
    if isinstance(values, Mapping):
        pairs = [(name, text) for name, value in values.items() for text in listed(value)]
    else:
        pairs = [*map(_named_value, listed(values))]
    if unknown := [name for name, _ in pairs if name and name not in names]:
        raise PeriroiError(f"{option} names {unknown[0]}, and the methods are: {', '.join(names)}.")
    return {name: [value for owner, value in sorted(pairs) if owner in ("", name)] for name in names}


def _named_value(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    return (name, value) if equals and not os.path.exists(text) else ("", text)


def _open(name: str, source: Source, trained_on: list[str], feed: Feed, device: str, manifests: Path) -> Method:
    torch = sys.modules.get("torch")  # Without it, nobody has made a module.
    module = getattr(source, "__self__", source)  # It may be one of a module's methods, such as forward_features.
    if torch and callable(source) and isinstance(module, torch.nn.Module):
        return Module(name, trained_on, manifests, feed, source, module)
    if callable(source):
        return Function(name, trained_on, manifests, feed, source)

    path = Path(source)
    ending = path.suffix.lower()
    if path.is_dir() or not (path.is_file() or ending in (".npz", ".onnx", *_TABLES)):
        return RunMethod(load_run(source, device))
    if not (path.is_file() or has_placeholder(str(path))):
        raise PeriroiError(f"There is no file {path}.")
    if ending == ".npz":
        return EmbeddingFile(str(path), trained_on, manifests)
    if ending == ".onnx":
        return OnnxFile(str(path), trained_on, manifests, feed)
    if ending in _PICKLES:
        raise PeriroiError(
            f"{path} cannot be tested as it is. Give an .npz of paths and embeddings, an .onnx file or a table of "
            "scores. In Python, periroi.evaluate also takes the loaded module."
        )
    return ScoreFile(str(path), trained_on, manifests)
