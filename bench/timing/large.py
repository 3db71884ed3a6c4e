"""What a body of 30 MiB does to memory, and to small requests beside it.

The body is a chat like those of `requests`, so it has about 100,000 values, each new to the vault. The rise
is the peak over what a new gateway had after a small request. With `echo`, the reply is as large and has
every mask.

Then a second process sends that body again and again, while a lone connection sends requests of 1 KiB.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from random import Random

from . import proxies, text
from .comparing import latency, repeating
from .load import Load
from .report import Figures, Table
from .requests import bodies, chat
from .rig import Failure, Rig
from .text import Body
from .upstream import Upstream

MIB = 30
# Looking for every value in so much text would take minutes.
CHECK_EVERY = 2000


def run(rig: Rig, upstream: Upstream) -> Iterator[tuple[str, Table]]:
    turns = chat(MIB << 20, Random(0))
    turns = replace(turns, planted=turns.planted[::CHECK_EVERY])
    table = Table(f"Memory for a body of {MIB} MiB", limit={"times_body": 4})
    table.measure("many turns", partial(memory, rig, upstream, turns, "v1"))
    table.measure("many turns, echo", partial(memory, rig, upstream, turns, "echo"))
    table.measure("many turns, few values", partial(memory, rig, upstream, repetitive(), "v1"))
    table.measure("one turn, with line breaks", partial(memory, rig, upstream, as_one_turn(turns), "v1"))
    yield "large-memory", table

    table = Table(f"Small requests beside bodies of {MIB} MiB", {"p50_ms": 2}, {"p99_ms": 100})
    for cores in ("one core", "both cores"):
        with proxies.maskgate(rig, upstream.port, on_both_cores=cores == "both cores") as proxy:
            load = Load(rig, "maskgate", proxy, upstream, bodies(1024))
            table.figures[f"alone, on {cores}"] = latency(load)
            with repeating(partial(load.post, turns)):
                table.figures[f"beside, on {cores}"] = latency(load)
        table.compare(f"beside, on {cores}", f"alone, on {cores}")
    yield "large-latency", table


def memory(rig: Rig, upstream: Upstream, body: Body, prefix: str) -> Figures:
    with proxies.maskgate(rig, upstream.port, prefix=prefix) as proxy:
        small = Load(rig, "maskgate", proxy, upstream, bodies(1024))
        idle, cpu = proxy.reset_peak(), proxy.cpu_seconds()
        reply = small.post(body)
        cpu_ms, peak = (proxy.cpu_seconds() - cpu) * 1000, proxy.peak_mib()
        Load(rig, "maskgate", proxy, upstream, [body])
    if prefix == "echo" and reply.encode() != body.sample():
        raise Failure("the reply was not restored exactly")
    return {"cpu_ms": cpu_ms, "idle_mib": idle, "peak_mib": peak, "times_body": (peak - idle) / MIB}


def repetitive() -> Body:
    """As large, with under a thousand distinct values."""
    body = chat(256 << 10, Random(0))
    document = json.loads(text.STAMP.encode().join(body.parts))
    document["messages"] *= 4 * MIB
    return replace(body, parts=text.cut(json.dumps(document).encode()), planted=body.planted[:50])


def as_one_turn(body: Body) -> Body:
    document = json.loads(text.STAMP.encode().join(body.parts))
    content = "\n".join(f"{turn['role']:>26}: {turn['content']}" for turn in document["messages"])
    document["messages"] = [{"role": "user", "content": content}]
    return replace(body, parts=text.cut(json.dumps(document).encode()))
