"""What recognising topics adds to a request.

The bodies and the load are those of `requests`, in alternating rounds. Their card numbers bring up a topic.
In the rows `talk`, every note also has a sentence with two terms.
"""

from dataclasses import replace

from . import proxies
from .comparing import side_by_side
from .report import Table
from .requests import bodies
from .rig import Rig
from .upstream import Upstream

TALK = b"as usual, while my doctor asks about the mortgage."


def run(rig: Rig, upstream: Upstream, size: int) -> Table:
    table = Table(f"Topics on beside off, in requests of {size >> 10} KiB", {"cpu_us": 1.1})
    usual = bodies(size)
    talk = [replace(body, parts=[part.replace(b"as usual.", TALK) for part in body.parts]) for body in usual]
    for suffix, sent in (("", usual), (" talk", talk)):
        gateways = {
            name + suffix: proxies.maskgate(rig, upstream.port, settings=settings)
            for name, settings in (("off", "[topics]\nrecognise = false"), ("on", ""))
        }
        side_by_side(table, rig, upstream, gateways, sent)
    return table
