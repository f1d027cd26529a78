"""Reads the limits that Linux's control groups put on a container or a job."""

from contextlib import suppress
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def cgroup_settings(controller: str, name: str) -> list[str]:
    """Return the file `name` of this process's group and of each above it. Version 2's `controller` is empty."""
    settings = []
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controller in controllers.split(","):
                own = Path(group.lstrip("/"))
                files = (ROOT / controller / folder / name for folder in (own, *own.parents))
                settings += [file.read_text().strip() for file in files if file.is_file()]
    return settings
