"""How many cores this process may keep busy. In a container, that can be far fewer than it sees."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from periroi.io.cgroups import cgroup_settings


def usable_cores() -> int:
    """Return the least of the machine's cores, those that the process is bound to, and its CPU quota."""
    import loky

    # loky reads only the topmost group's quota, which is not that of a job or a service below it.
    quotas = [setting.split() for setting in cgroup_settings("", "cpu.max")]
    old_style = (cgroup_settings("cpu", f"cpu.cfs_{name}_us") for name in ("quota", "period"))
    quotas += map(list, zip(*old_style, strict=False))
    shares = [math.ceil(int(quota) / int(period)) for quota, period in quotas if quota.isdigit()]
    return min([int(loky.cpu_count()), *shares])


@contextmanager
def limited_threads(workers: int | None = None) -> Iterator[None]:
    """Hold the loaded BLAS and OpenMP libraries, which know no quota, to `workers` or to the usable cores."""
    import threadpoolctl

    most = workers or usable_cores()
    pools = threadpoolctl.ThreadpoolController()
    too_many = [pool["filepath"] for pool in pools.info() if pool["num_threads"] > most]
    with pools.select(filepath=too_many).limit(limits=most):
        yield
