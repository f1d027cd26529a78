import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import distributed
import pytest
from helpers import astronaut, contents, reasons, save, texture_of

import periroi
from periroi import PeriroiError
from periroi.compute import parallel
from periroi.cropping import cluster, crop
from periroi.io.outputs import locked


@pytest.fixture
def many():
    for number in range(40):
        face = (astronaut() + 120 * texture_of(number)).clip(0, 255).astype("uint8")
        save(f"many/{number // 4}/{number}.jpg", face[:250, 100:350])
    return periroi.crop("many", manifests="local").folder


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """A real scheduler and two worker processes, on loopback."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path_factory.mktemp("dask"))}
    periroi.find_eyes(astronaut())  # Fills the model cache.
    failures = {"allowed_failures": 1, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs=failures, **options) as started:
        yield started


def poison(monkeypatch, source):
    class Poisoned(crop.Cropper):
        def run(self, job):
            return os._exit(1) if job.source == source else super().run(job)

    monkeypatch.setattr(crop, "Cropper", Poisoned)


@pytest.mark.parametrize("where", ["local", "dask"])
def test_a_photo_that_kills_its_worker_is_rejected_by_name(many, where, monkeypatch, request):
    options = {"scheduler": request.getfixturevalue("dask").scheduler_address} if where == "dask" else {}
    with monkeypatch.context() as patch:
        poison(patch, "5/20.jpg")
        summary = periroi.crop("many", **options)
    assert (reasons(summary), summary.cropped) == ({("5/20.jpg", ""): "crashed"}, 39)
    assert periroi.crop("many", **options).processed == 1
    assert contents(summary.folder) == contents(many)


def test_a_cluster_that_loses_a_worker_gives_one_machines_bytes(many, dask):
    def kill_one():
        while not any(Path("manifests").rglob("*.png")):
            time.sleep(0.005)
        os.kill(next(iter(dask.workers.values())).pid, signal.SIGTERM)

    threading.Thread(target=kill_one, daemon=True).start()
    assert contents(periroi.crop("many", scheduler=dask.scheduler_address).folder) == contents(many)


def test_unfit_workers_are_refused(photos, dask, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(PeriroiError, match="another version"):
        patch.setattr(cluster, "_code", lambda: "other")
        periroi.crop(photos, scheduler=dask.scheduler_address)
    with monkeypatch.context() as patch, pytest.raises(PeriroiError, match="does not share"):
        patch.setattr(Path, "touch", lambda path: None)
        periroi.crop(photos, scheduler=dask.scheduler_address)
    with pytest.raises(PeriroiError, match="No Dask scheduler"):
        periroi.crop(photos, scheduler="nonsense://127.0.0.1")


class Pool:
    """Every submission ends at once, in a result or in `crash`."""

    crash = ZeroDivisionError

    def room(self):
        return 3

    def submit(self, function, chunk):
        with parallel.ThreadPoolExecutor(1) as thread:
            return thread.submit(function, chunk)


def test_work_in_flight_is_bounded_and_a_pool_that_always_dies_is_an_error():
    items = iter(range(10**9))
    assert next(parallel.map_pool(list, items, Pool(), str)) == (0, 0)
    assert next(items) == 3 * parallel.CHUNK
    with pytest.raises(PeriroiError, match="whatever they are given"):
        list(parallel.map_pool(lambda chunk: 1 / 0, range(99), Pool(), str))


def test_a_second_writer_of_a_protocol_is_turned_away(many):
    with locked(many / "open"), pytest.raises(PeriroiError, match="Another periroi"):
        periroi.protocol(many)
    assert periroi.protocol(many).splits["test"].people == 2


def test_commands_that_race_for_one_data_set_leave_it_whole(many):
    """Two crops with different sizes, and protocols with different seeds, go on until each has won a few times."""
    script = """
import periroi, sys, time
call, wins = sys.argv[1], 0
while wins < 3:
    try:
        eval(call)
        wins += 1
    except periroi.PeriroiError as error:
        assert "Another periroi" in str(error), error
    time.sleep(0.02)
"""
    calls = [f"periroi.crop('many', manifests='local', size={size}, force=True)" for size in ((40, 30), (80, 60))]
    calls += [f"periroi.protocol('many', manifests='local', seed={seed}, force=True)" for seed in (1, 2)]
    racers = [subprocess.Popen([sys.executable, "-c", script, call]) for call in calls]
    assert [racer.wait(200) for racer in racers] == [0] * 4

    size = tuple(json.loads((many / "dataset.json").read_text())["settings"]["size"])
    raced = {name: data for name, data in contents(many).items() if not name.startswith("open/")}
    assert raced == contents(periroi.crop("many", size=size).folder)
    assert {finding.kind for finding in periroi.check(manifests="local").findings} <= {"stale", "missing_file"}
