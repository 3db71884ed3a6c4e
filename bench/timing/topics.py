"""What recognising topics adds to a request.

The bodies and the load are those of `requests`, in alternating rounds. Their card numbers bring up a topic.
In the rows `talk`, every note also has a sentence with two terms.
"""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from . import proxies
from .consent import bodies, in_turns
from .load import Load
from .report import Table
from .rig import Rig
from .upstream import Upstream

TALK = b"as usual, while my doctor asks about the mortgage."


def run(rig: Rig, upstream: Upstream, size: int) -> Table:
    table = Table(f"Topics on beside off, in requests of {size >> 10} KiB", {"cpu_us": 1.1})
    usual = bodies(size)
    talk = [replace(body, parts=[part.replace(b"as usual.", TALK) for part in body.parts]) for body in usual]
    for suffix, sent in (("", usual), (" talk", talk)):
        with ExitStack() as stack:
            loads = {}
            for name, settings in (("off", "[topics]\nrecognise = false"), ("on", "")):
                server = stack.enter_context(proxies.maskgate(rig, upstream.port, settings=settings))
                loads[name + suffix] = partial(Load, rig, "maskgate", server, upstream, sent)
            in_turns(table, loads)
        table.compare(f"on{suffix}", f"off{suffix}")
    return table
