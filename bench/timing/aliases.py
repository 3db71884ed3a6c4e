"""What aliases cost beside tokens.

The bodies and the load are those of `requests`, in alternating rounds. With `echo`, the reply is the whole
masked body, so that every mask is restored too.
"""

from . import proxies
from .comparing import side_by_side
from .report import Table
from .requests import bodies
from .rig import Rig
from .upstream import Upstream


def run(rig: Rig, upstream: Upstream, size: int) -> Table:
    table = Table(f"Aliases beside tokens, in requests of {size >> 10} KiB", {"cpu_us": 1.5})
    for prefix, suffix in (("v1", ""), ("echo", " echo")):
        gateways = {
            name + suffix: proxies.maskgate(
                rig, upstream.port, settings=f'persona = "{persona}"', prefix=prefix
            )
            for name, persona in (("token", "assistant"), ("alias", "partner"))
        }
        side_by_side(table, rig, upstream, gateways, bodies(size))
    return table
