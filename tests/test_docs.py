import re
import subprocess
import sys
from pathlib import Path

import pytest

from periroi import manifest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "manifests/README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_python_examples_run(photos, capsys):
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)), {})
    assert "(120, 160, 3)" in capsys.readouterr().out


def test_the_reference_explains_every_column_and_reason():
    code = "".join(path.read_text("utf-8") for path in ROOT.glob("periroi/**/*.py"))
    explained = re.findall(r"\w+", " ".join(re.findall(r"(?m)^\| ([\w, ]+) \|", PAGES[1].read_text("utf-8"))))
    assert {*manifest.COLUMNS, *re.findall(r'Rejected\(\s*"(\w+)"', code)} <= set(explained)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (target or page.name)).read_text("utf-8"))
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_demo_ends_by_naming_its_page():
    last = subprocess.check_output([sys.executable, ROOT / "tools/demo.py"], text=True).splitlines()[-1]
    assert "grace_hopper" in Path(last.removeprefix("Open ")).read_text("utf-8")
