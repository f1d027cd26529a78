"""Limits on pairs, memory and cores, and locks on file systems that have none."""

import errno
import sys
from pathlib import Path

import numpy as np
import pytest
import threadpoolctl
from helpers import invent, rows, write

import periroi
from periroi.compute.cores import limited_threads, usable_cores
from periroi.data.manifest import read_manifest
from periroi.evaluation import exports
from periroi.evaluation.methods.method import Split
from periroi.io import cgroups
from periroi.io.outputs import locked
from periroi.protocols import open_world, world
from periroi.protocols.loading import load_protocol

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
SCORES = "probe_subject_id,bio_ref_subject_id,score\na,a,1\na,b,0\n"


def control_groups(monkeypatch, membership, files):
    monkeypatch.setattr(cgroups, "MEMBERSHIP", write("cgroup", membership))
    monkeypatch.setattr(cgroups, "ROOT", Path("groups"))
    for name, text in files.items():
        write(f"groups/{name}", text)


def test_protocol_refuses_a_test_that_scoring_would(monkeypatch):
    invent("a", people=10)  # Each eye has 3 photos of one session and 2 of another: 12 genuine pairs a person.
    monkeypatch.setattr(world, "MAX_GENUINE", 24)
    assert periroi.protocol("a").splits["test"].genuine == 24
    with pytest.raises(periroi.PeriroiError, match="120 genuine pairs; the limit is 24"):
        periroi.protocol("a", split=(0, 0, 100), out="all")
    assert not Path("all").exists()


def test_a_val_with_too_many_pairs_is_thinned(monkeypatch):
    invent("a", people=3, shots=20)
    monkeypatch.setattr(open_world, "MAX_GENUINE", 100)
    monkeypatch.setattr(open_world, "_MOST_OF_ONE", 8)
    val = open_world.OpenWorld("person").validation_rows(read_manifest(Path("manifests/a/manifest.csv")), 0)
    assert val["subject"].value_counts()["count"].to_list() == [8, 8, 8]


def test_bobs_protocol_keeps_the_pair_rules_or_is_left_out(monkeypatch):
    invent("a", people=6, crops=True)
    periroi.protocol("a", split=(0, 0, 100))
    protocol = load_protocol("a", Path("manifests"), None, ["test"])
    tests = [Split.test_of(protocol, 0)]
    exports.write_bob_protocols(Path("bob"), protocol, tests)

    eyes = {row["path"]: row for row in rows("manifests/a/manifest.csv")}
    enrolled, probing = (
        {row["template_id"]: row["path"] for row in rows(f"bob/default/dev/for_{use}.csv")}
        for use in ("enrolling", "probing")
    )
    matching = rows("bob/default/dev/for_matching.csv")
    listed = [(probing[row["probe_template_id"]], enrolled[row["enroll_template_id"]]) for row in matching]

    def differ(a, b, *columns):
        return any(eyes[a][column] != eyes[b][column] for column in columns)

    pairs = [(probe, reference) for probe in eyes.keys() - enrolled.values() for reference in enrolled.values()]
    expected = [pair for pair in pairs if not differ(*pair, "side") and differ(*pair, "subject", "session")]
    assert sorted(listed) == sorted(expected)

    monkeypatch.setattr(exports, "MAX_MATCHES", 10)
    exports.write_bob_protocols(Path("large"), protocol, tests)
    assert "too many pairs" in Path("large/default.txt").read_text()


@on_linux
@pytest.mark.parametrize(
    ("membership", "name"), [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/memory.limit_in_bytes")]
)
def test_a_table_that_memory_cannot_hold_is_refused_before_it_is_read(monkeypatch, membership, name):
    control_groups(monkeypatch, membership, {name: "100\n", "memory.max": "max\n"})
    with pytest.raises(periroi.PeriroiError, match="GB of memory"):
        periroi.metrics(write("scores.csv", SCORES))


def test_a_lack_of_memory_is_a_message(monkeypatch):
    monkeypatch.setattr(Path, "read_bytes", lambda path: np.empty(2**60, np.uint8))
    with pytest.raises(periroi.PeriroiError, match="not enough memory"):
        periroi.metrics(write("scores.csv", SCORES))


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/job/step", {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000"}, 3),
        ("1:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ("1:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_threads_keep_to_a_cpu_quota(monkeypatch, membership, files, cores):
    monkeypatch.setattr("loky.cpu_count", lambda: 64)
    control_groups(monkeypatch, membership, files)
    assert usable_cores() == cores
    pools = threadpoolctl.ThreadpoolController().select(user_api="blas")
    with threadpoolctl.threadpool_limits(2, "blas"):
        before = [pool["num_threads"] for pool in pools.info()]  # An old OpenCV's BLAS has one thread at most.
        with limited_threads():
            assert [pool["num_threads"] for pool in pools.info()] == [min(threads, cores) for threads in before]
    assert max(before) == 2


@on_linux
@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS])
def test_a_file_system_without_locks_still_takes_one_writer(monkeypatch, code):
    def no_locks(descriptor, operation):
        raise OSError(code, "No locks")

    monkeypatch.setattr("fcntl.flock", no_locks)
    folder = Path("out")
    with locked(folder), pytest.raises(periroi.PeriroiError, match=r"Another periroi.*delete"), locked(folder):
        pass
    assert not folder.exists()
