"""How much memory this process may take."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from periroi.io.cgroups import cgroup_settings


def usable_memory() -> float:
    """Return the least, in bytes, of the machine's memory, a container's or a job's limit, and `ulimit -v`.

    Only Linux is asked. It kills a process that takes too much, where others swap or raise a MemoryError.
    """
    if sys.platform == "linux":
        import resource

        page = os.sysconf("SC_PAGE_SIZE")
        limits = [page * os.sysconf("SC_PHYS_PAGES")]
        quotas = cgroup_settings("", "memory.max") + cgroup_settings("memory", "memory.limit_in_bytes")
        limits += [int(quota) for quota in quotas if quota.isdigit()]
        with suppress(OSError):
            addresses, _ = resource.getrlimit(resource.RLIMIT_AS)
            if addresses != resource.RLIM_INFINITY:
                taken = page * int(Path("/proc/self/statm").read_text().split()[0])
                limits.append(addresses - taken)
        return min(limits)
    else:  # noqa: RET505 (mypy skips only a branch of the other platform)
        return float("inf")
