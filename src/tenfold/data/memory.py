"""Whether a table fits in the memory that this process may use."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from tenfold.errors import TenfoldError

BYTES_A_CELL = 80  # in all processes of a comparison together


def check_memory(name: str, cells: int, remedy: str) -> None:
    needed, limit = cells * BYTES_A_CELL, memory_limit()
    if needed > limit:
        raise TenfoldError(
            f"{name} would need about {needed / 2**30:,.1f} GiB of memory, and the limit here is "
            f"{limit / 2**30:,.1f} GiB. {remedy}"
        )


def memory_limit() -> float:
    """The least of the machine's memory, a container's quota and the process's own limit, in bytes."""
    limits = [float("inf")]
    if sys.platform != "win32":
        import resource

        limits += [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
        limits += [resource.getrlimit(each)[0] for each in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    with suppress(OSError):
        limits += _cgroup_limits(Path("/proc/self"))
    return min(limit for limit in limits if limit > 0)


def _cgroup_limits(process: Path) -> list[int]:
    """Those of the process's memory cgroup and of each one above it, as any of them can end it."""
    groups: dict[str, Path] = {}
    for line in os.fsdecode((process / "cgroup").read_bytes()).splitlines():
        _, controllers, path = line.split(":", 2)
        groups |= dict.fromkeys(controllers.split(","), Path(path))  # version 2 names no controller
    limits = []
    for line in os.fsdecode((process / "mountinfo").read_bytes()).splitlines():
        mount, _, system = (part.split(" ") for part in line.partition(" - "))
        if system[0] == "cgroup2":
            group, name = groups.get(""), "memory.max"
        elif system[0] == "cgroup" and "memory" in system[-1].split(","):
            group, name = groups.get("memory"), "memory.limit_in_bytes"
        else:
            continue
        root, point = (
            re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), each) for each in mount[3:5]
        )
        # A container may have only its own part of the hierarchy mounted.
        inner = group.relative_to(root) if group and group.is_relative_to(root) else Path()
        for folder in (inner, *inner.parents):
            with suppress(OSError, ValueError):  # no such file, or "max"
                limits.append(int(Path(point, folder, name).read_text()))
    return limits
