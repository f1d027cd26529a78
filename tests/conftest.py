import os
import shutil
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest
from helpers import ASTRONAUT, HOPPER

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
hypothesis.settings.load_profile("seeded")

SHARED = os.environ.get("PERIROI_TEST_DATA") and Path(os.environ["PERIROI_TEST_DATA"]).resolve()


@pytest.fixture(scope="session", autouse=True)
def model_cache(tmp_path_factory):
    """Convert the weights afresh, away from the user's cache."""
    os.environ["PERIROI_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def undrawn(request, monkeypatch):
    """Drawing takes most of a small report's time, so only the tests that are marked `drawn` get real figures."""
    if not request.node.get_closest_marker("drawn"):
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda figure, path, **options: Path(path).touch())


@pytest.fixture(scope="session")
def data():
    if not SHARED:
        pytest.skip("needs real photos: set PERIROI_TEST_DATA to the folder that holds data/ and tools/")
    return SHARED / "data"


@pytest.fixture(scope="session")
def trees(data, tmp_path_factory):
    """The FRGC, UBIPr and UBIRIS look-alikes."""
    folder = tmp_path_factory.mktemp("lookalikes")
    subprocess.run([sys.executable, SHARED / "tools" / "lookalikes.py", folder], check=True)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def photos(tmp_path):
    """photos/007/a.png and photos/grace/b.jpg"""
    for portrait, name in (ASTRONAUT, "007/a.png"), (HOPPER, "grace/b.jpg"):
        (tmp_path / "photos" / name).parent.mkdir(parents=True)
        shutil.copy(portrait, tmp_path / "photos" / name)
    return tmp_path / "photos"
