"""Whether each feature's CPU and memory grow faster than its job.

The steps of `features` run in order against a new gateway, at a usual size and then at ten times that. A
step's job either grows tenfold, or stays the same while the state around it does. Its cost is the gateway's
and that of its commands together, and the rise is their peak memory over what they need to do nothing. The
allocator is told to return memory at once, so that one step does not live on what another has freed.

`CPU / job` and `MiB / job` divide the growth of the cost by that of the job, so 1 is in step with it. Costs
below a floor count as the floor, since they are mostly noise.
"""

from functools import partial

from . import proxies
from .features import AGENT, STEPS, Step, settings
from .report import Figures, Table
from .rig import Rig, unused_port
from .site import ENV, Site
from .upstream import Upstream

FLOOR_MS = 5
FLOOR_MIB = 4


def run(rig: Rig, upstream: Upstream) -> Table:
    table = Table("Each feature at ten times its usual size", limit={"cpu_growth": 2, "memory_growth": 2})
    usual, tenfold = (costs(rig, upstream, scale) for scale in (1, 10))
    table.failures = usual.failures | tenfold.failures
    for name, job, _ in (step for step in STEPS if step.name not in table.failures):
        small, large = usual.figures[name], tenfold.figures[name]
        table.figures[name] = {
            **small,
            **{f"{key}_tenfold": value for key, value in large.items()},
            "job": job,
            "cpu_growth": large["cpu_ms"] / max(small["cpu_ms"], FLOOR_MS) / job,
            "memory_growth": large["rise_mib"] / max(small["rise_mib"], FLOOR_MIB) / job,
        }
    return table


def costs(rig: Rig, upstream: Upstream, scale: int) -> Table:
    table, folder, admin = Table(""), rig.folder(), unused_port()
    server = proxies.maskgate(
        rig, upstream.port, settings=settings(upstream.port), folder=folder, agent=AGENT, env=ENV, admin=admin
    )
    with server as proxy:
        site = Site(rig, folder, proxy, admin, scale)
        for step in STEPS:
            table.measure(step.name, partial(cost, site, step))
    return table


def cost(site: Site, step: Step) -> Figures:
    site.commands.clear()
    resident, cpu = site.proxy.reset_peak(), site.proxy.cpu_seconds()
    step.do(site)
    cpu_ms, rise = (site.proxy.cpu_seconds() - cpu) * 1000, site.proxy.peak_mib() - resident
    return {
        "cpu_ms": cpu_ms + sum(command["cpu_ms"] for command in site.commands),
        "rise_mib": rise + max([0, *(command["peak_mib"] - site.bare_mib for command in site.commands)]),
    }
