"""The rules of docs/architecture.md."""

import ast
import graphlib
import inspect
import re
from pathlib import Path

import pytest

import adpr_model
import periroi

ROOT = Path(__file__).parent.parent


def modules(root, *packages):
    """Map each module's dotted name to its file."""
    files = (path for package in packages for path in (root / package).rglob("*.py"))
    return {".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path for path in files}


def imports(files):
    """Map each module to all that it imports, in any place: a function or a TYPE_CHECKING block hides nothing."""
    graph = {name: set() for name in files}
    for name, path in files.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{name} has a relative import"
                members = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[name] |= {member if member in files else node.module for member in members}
    return graph


FILES = modules(ROOT, "periroi", "adpr_model")
IMPORTS = imports(FILES)


def importers(*prefixes):
    return {name for name, used in IMPORTS.items() if any(f"{other}.".startswith(prefixes) for other in used)}


def test_no_modules_import_each_other():
    graphlib.TopologicalSorter(IMPORTS).prepare()  # It raises on a circle, and names it.
    assert "periroi.matchers.adpr.fitting" in IMPORTS["periroi.matchers.adpr.matcher"]


def test_a_circle_inside_a_package_would_be_seen(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "a/b/one.py").write_text("from a.b import two")
    (tmp_path / "a/b/two.py").write_text("def f():\n    from a.b.one import g")
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(imports(modules(tmp_path, "a"))).prepare()


def test_each_part_imports_only_those_listed_above_it():
    listing = re.search(
        r"(?s)```text\nperiroi/\n(.*?)\nadpr_model/", (ROOT / "docs/architecture.md").read_text("utf-8")
    )
    order = re.findall(r"(?m)^  (\w+)(?:/|\.py)", listing[1])
    parts = {name.split(".")[1] for name in FILES if name.startswith("periroi.")} - {"__main__"}
    assert sorted(order) == sorted(parts)
    for name, used in IMPORTS.items():
        if name.startswith("periroi.") and name != "periroi.__main__":
            for other in filter(lambda other: other.startswith("periroi."), used):
                assert order.index(other.split(".")[1]) <= order.index(name.split(".")[1]), f"{name} imports {other}"


def test_layers_keep_to_themselves():
    assert not any(name.startswith("adpr_model") for name in importers("periroi."))
    assert all(name.startswith("periroi.cli") for name in importers("click."))
    assert not any(name.startswith("periroi.matchers") for name in importers("polars."))


def test_only_its_own_commands_know_of_adpr():
    own = "adpr_model", "periroi.matchers."
    outside = {name for name in importers("adpr_model.", "periroi.matchers.adpr.") if not name.startswith(own)}
    for_types_alone = {"periroi.cli.train", "periroi.recognition.export"}
    assert outside == {"periroi.runs.training", "periroi.evaluation.ablation"} | for_types_alone


def test_one_place_asks_for_a_worlds_name():
    asking = {name for name, path in FILES.items() if re.search(r'[=!]= "(open|closed)"', path.read_text("utf-8"))}
    assert asking == {"periroi.protocols.worlds"}


def test_an_init_holds_no_logic():
    for path in filter(lambda path: path.name == "__init__.py", FILES.values()):
        statements = ast.parse(path.read_text("utf-8")).body
        assert all(isinstance(node, ast.Expr | ast.Import | ast.ImportFrom | ast.Assign) for node in statements), path


@pytest.mark.parametrize("package", [periroi, adpr_model], ids=lambda package: package.__name__)
def test_every_public_function_explains_its_arguments(package):
    functions = filter(inspect.isfunction, (getattr(package, name) for name in package.__all__))
    for function in functions:
        explained = re.findall(r"(?m)^    (\w+): ", inspect.getdoc(function).partition("Args:")[2].partition("\n\n")[0])
        assert explained == [*inspect.signature(function).parameters], function.__name__
