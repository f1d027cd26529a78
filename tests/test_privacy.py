"""Nothing leaves the machine. Each test runs with a fresh home, and a proxy on loopback in place of the network."""

import http.server
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from helpers import astronaut, save

import periroi

ON_DASK = """
import distributed
if __name__ == "__main__":
    options = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 1, "threads_per_worker": 1}
    with distributed.LocalCluster(scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **options) as cluster:
        import periroi  # Only now, so that the worker inherits nothing from it.
        periroi.crop("many", scheduler=cluster.scheduler_address)
"""
DOWNLOAD = """
import os
os.environ["HF_HUB_ETAG_TIMEOUT"] = "2000000000"  # More than a socket can wait.
import timm, adpr_model
try:
    adpr_model.ADPR(2, backbone="test_resnet")
except adpr_model.AdprError:
    pass
"""


@pytest.fixture
def network():
    """A server that answers nothing but 404, and lists the requests."""

    class Recorder(http.server.BaseHTTPRequestHandler):
        def refuse(self):
            server.requests.append((self.path, self.headers.get("User-Agent", "")))
            self.send_error(404)

        do_CONNECT = do_GET = do_HEAD = do_POST = refuse

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.requests = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def run_in_fresh_home(script, network):
    """Return the files that a script leaves in its home. It inherits no setting that could silence a library."""
    home = Path("home").resolve()
    home.mkdir()
    environment = {name: os.environ[name] for name in ("PATH", "PERIROI_CACHE", "SYSTEMROOT") if name in os.environ}
    environment |= dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA"), str(home))
    environment |= dict.fromkeys(("http_proxy", "https_proxy", "HF_ENDPOINT"), network.url)
    Path("script.py").write_text(script)
    subprocess.run([sys.executable, "script.py"], env=environment, check=True)
    return [path for path in home.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    "script",
    ["import periroi; periroi.crop('many/0.jpg'); periroi.crop('many', workers=2)", ON_DASK],
    ids=["processes", "dask"],
)
def test_cropping_leaves_no_device_id_and_calls_nobody(script, network):
    periroi.find_eyes(astronaut())  # Fills the model cache.
    for number in range(20):
        save(f"many/{number}.jpg", astronaut()[number:250, 100:350])
    assert run_in_fresh_home(script, network) == []
    assert network.requests == []
    assert Path("manifests/many/manifest.csv").is_file()


def test_a_download_asks_for_the_weights_and_tells_nothing_more(network):
    run_in_fresh_home(DOWNLOAD, network)
    assert network.requests
    for path, user_agent in network.requests:
        assert "/timm/test_resnet" in path
        assert "torch/" not in user_agent
        assert "agent/" not in user_agent
