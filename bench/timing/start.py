"""How long `scan` and `run` take to do next to nothing, and the memory of a gateway that waits.

Each time is the median of some runs on one core, on a state that exists and is empty. A tenth of a second is
about the least that people notice. `run` starts a gateway unless one is running. That gateway's CPU and
memory are not in its row. A gateway is idle once it has masked a request, and so has loaded all that it
needs.
"""

import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

from . import proxies, text
from .load import Load
from .report import Figures, Table
from .requests import bodies
from .rig import Rig, is_open, require, timed
from .upstream import Upstream

RUNS = 7


def run(rig: Rig, upstream: Upstream) -> Table:
    table = Table("Starting and idling", limit={"wall_ms": 100, "idle_mib": 64})
    folder, run_true = rig.folder(), ["run", "--", require("true")]
    (folder / "note.txt").write_text(text.note(Random(0))[0])
    with proxies.maskgate(rig, upstream.port, folder=folder) as proxy:
        Load(rig, "maskgate", proxy, upstream, bodies(1024))
        proxy.settle()
        table.figures["serve"] = {"idle_mib": proxy.resident_mib()}
        table.measure("scan", lambda: typical(rig, ["scan", "note.txt"], folder))
        table.measure("run, beside a gateway", lambda: typical(rig, run_true, folder))

    def await_stop() -> None:
        while is_open(proxy.port):
            time.sleep(0.05)

    table.measure("run, starting a gateway", lambda: typical(rig, run_true, folder, await_stop))
    return table


def typical(
    rig: Rig, arguments: Sequence[str], folder: Path, after_each: Callable[[], None] = lambda: None
) -> Figures:
    runs = []
    for _ in range(RUNS):
        runs.append(timed(rig, [*proxies.maskgate_command(rig), *arguments], folder))
        after_each()
    return {key: statistics.median(one[key] for one in runs) for key in runs[0]}
