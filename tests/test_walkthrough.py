"""Follows docs/walkthrough.md outside the checkout: its commands from a wheel, and its Python from a git URL."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs/walkthrough.md").read_text("utf-8")
PACKAGES = "periroi", "adpr_model"
OFFLINE = "--quiet", "--no-deps", "--no-index", "--no-build-isolation"


def run(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    for package in PACKAGES:
        shutil.copytree(ROOT / package, folder / package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ".gitignore", "pyproject.toml", "README.md", "LICENSE", "NOTICES.md":
        shutil.copy(ROOT / name, folder)
    for words in "init -q", "add .", "-c user.name=test -c user.email=test@localhost commit -qm source":
        run("git", *words.split(), cwd=folder)
    return folder


@pytest.fixture
def study(data):
    for person in sorted(data.glob("imm/*"))[:20]:
        Path("photos", person.name).mkdir(parents=True)
        for photo, name in zip(sorted(person.iterdir()), "abc", strict=False):
            shutil.copy(photo, f"photos/{person.name}/{name}.jpg")
    shutil.copy(data / "imm-labels.csv", "people.csv")


def install(target, source):
    """Return the environment of an install, which must have every file of the packages."""
    run(sys.executable, "-m", "pip", "install", *OFFLINE, "--no-compile", "--target", "site", target)
    for package in PACKAGES:
        files = [{path.relative_to(top) for path in top.glob(f"{package}/**/*")} for top in (source, Path("site"))]
        assert files[0] == files[1] >= {Path(package, "py.typed")}
    assert {path.name for path in Path("site").glob("*.dist-info/licenses/*")} == {"LICENSE", "NOTICES.md"}
    environment = os.environ | {"PYTHONPATH": os.path.abspath("site")}
    assert os.getcwd() in run(sys.executable, "-c", "import periroi; print(periroi.__file__)", env=environment)
    return environment


def assert_a_sound_report():
    runs = json.loads(Path("report/metrics.json").read_text())["runs"]
    assert runs["adpr"]["one_eye"]["cosine"]["auc"] > 0.6 < runs["park"]["one_eye"]["mlp"]["auc"]


def test_the_commands_from_a_wheel(source, request):
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, source)
    environment = install(next(Path().glob("*.whl")), source)
    request.getfixturevalue("study")
    for line in "".join(re.findall(r"(?s)```sh\n(.*?)```", PAGE)).splitlines():
        run(shutil.which("periroi", path="site/bin"), *shlex.split(line)[1:], env=environment)
    assert_a_sound_report()
    assert all(Path(name).exists() for name in re.findall(r"`((?:report|manifests)/\S*)`", PAGE))


def test_the_python_from_a_git_url(source, request):
    environment = install(f"git+{source.as_uri()}", source)
    request.getfixturevalue("study")
    assert "report.html" in run(sys.executable, "-c", re.findall(r"(?s)```python\n(.*?)```", PAGE)[0], env=environment)
    assert_a_sound_report()
