import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from adpr_model import Recipe
from periroi.cli import main
from periroi.data import columns

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "manifests/README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    ("page", "printed"), [("python", "(120, 160, 3)"), ("training", "[2, 512]"), ("datasets", "017")]
)
def test_the_python_examples_run(photos, capsys, page, printed):
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text("utf-8"), re.DOTALL)), {})
    assert printed in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_command_shown_is_accepted(page):
    for line in re.findall(
        r"(?m)(?:^|&& |-m )periroi (\w[^#&\n]*)", "".join(re.findall(r"(?s)```sh(.*?)```", page.read_text("utf-8")))
    ):
        name, *words = shlex.split(line)
        assert main.commands[name].make_context(name, words).params


def test_every_setting_is_explained():
    assert set(vars(Recipe())) <= set(re.findall(r"`(\w+)`", (ROOT / "docs/training.md").read_text("utf-8")))


def test_the_reference_explains_every_column_and_reason():
    code = "".join(path.read_text("utf-8") for path in ROOT.glob("periroi/**/*.py"))
    explained = re.findall(r"\w+", " ".join(re.findall(r"(?m)^\| ([\w, ]+) \|", PAGES[1].read_text("utf-8"))))
    assert {*columns.COLUMNS, *re.findall(r'Rejected\(\s*"(\w+)"', code)} <= set(explained)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / (target or page.name)
        assert file.is_file()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], target


def test_the_demo_compares_with_builtin_and_ends_by_naming_its_page():
    *_, alike, unlike, last = subprocess.check_output([sys.executable, ROOT / "tools/demo.py"], text=True).splitlines()
    assert alike.endswith(": the same person.") and unlike.endswith(": not the same person.")
    assert "grace_hopper" in Path(last.removeprefix("Open ")).read_text("utf-8")
