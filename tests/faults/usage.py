"""What a running gateway takes of its machine, from /proc."""

import os
import resource
import time
from contextlib import suppress
from pathlib import Path

MIB = 1 << 20
# The allocator maps a gibibyte at once, so a lower cap would leave it no room.
MEMORY_CAP = 1536 * MIB


def capped(gateway):
    """Gives it two cores, since large work takes memory on each. Past the cap, an allocation ends it."""
    for thread in Path(f"/proc/{gateway.process.pid}/task").iterdir():
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread.name), sorted(os.sched_getaffinity(0))[:2])
    resource.prlimit(gateway.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    return gateway


def mebibytes(gateway, field="VmRSS"):
    return int(Path(f"/proc/{gateway.process.pid}/status").read_text().split(f"{field}:")[1].split()[0]) >> 10


def peak(gateway):
    return mebibytes(gateway, "VmHWM")


def is_idle(gateway):
    def ticks():
        return Path(f"/proc/{gateway.process.pid}/stat").read_text().split()[13:15]

    before = ticks()
    time.sleep(0.5)
    return ticks() == before


def descriptors(gateway):
    return sum(1 for _ in Path(f"/proc/{gateway.process.pid}/fd").iterdir())
