import ast
import graphlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def imports(package):
    """Map each module or subpackage directly in a package to the (package, part) of all that it imports."""
    graph = {}
    for path in (ROOT / package).rglob("*.py"):
        found = graph.setdefault(path.relative_to(ROOT / package).parts[0].removesuffix(".py"), set())
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                found |= {tuple(f"{prefix}{name.name}.".split(".")[:2]) for name in node.names}
    return graph


@pytest.mark.parametrize("package", ["periroi", "adpr_model"])
def test_imports_run_one_way(package):
    graph = {part: {name for top, name in found if top == package} - {part} for part, found in imports(package).items()}
    order = [*graphlib.TopologicalSorter(graph).static_order()]  # It raises on a circle, and names it.
    assert order.index("errors") < order.index("training")


@pytest.mark.parametrize(
    ("package", "library", "users"), [("adpr_model", "periroi", set()), ("periroi", "click", {"cli"})]
)
def test_layers_keep_to_themselves(package, library, users):
    assert {part for part, found in imports(package).items() if any(top == library for top, _ in found)} == users
