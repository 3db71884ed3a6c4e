"""What one request costs in each proxy, at three sizes.

A body is a chat completion request of exactly its size, whose turns hold up to four notes each (`text`).
The reply is short and has no mask. After the check, a proxy is loaded through 64 connections (`load`), which
gives CPU per request, throughput, p50 and p99; then through one, which gives the lone p50. Latency includes
the upstream's. Peak memory is the most that the process had resident since it started.

In a history, as an agent sends one with every turn, only the last turn is new.
"""

import itertools
import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from random import Random

from . import proxies, text
from .load import Load
from .report import Figures, Table
from .rig import Rig
from .text import Body
from .upstream import Upstream

SIZES = {"1k": 1 << 10, "16k": 16 << 10, "256k": 256 << 10}
CONNECTIONS = 64
DISTINCT_BODIES = 8
NOTES_PER_TURN = 4


def run(rig: Rig, upstream: Upstream, size: int, names: Sequence[str]) -> Table:
    table = Table(f"Requests of {size >> 10} KiB, through {CONNECTIONS} connections and through a lone one")
    return compared(table, rig, upstream, bodies(size), names)


def history(rig: Rig, upstream: Upstream, names: Sequence[str]) -> Table:
    table, sent = Table("A history of 256 KiB"), []
    for body in bodies(SIZES["256k"]):
        *earlier, last = body.parts
        sent.append(replace(body, parts=[text.STAMP.encode().join(earlier), last]))
    return compared(table, rig, upstream, sent, names)


def compared(
    table: Table, rig: Rig, upstream: Upstream, bodies: Sequence[Body], names: Sequence[str]
) -> Table:
    for name in names:
        table.measure(name, partial(measure, rig, name, upstream, bodies))
    for other in ("nginx", *proxies.PEERS):
        table.compare("maskgate", other)
    table.compare(proxies.TUNNELLED, "maskgate")
    return table


def measure(rig: Rig, name: str, upstream: Upstream, bodies: Sequence[Body]) -> Figures:
    with proxies.start(rig, name, upstream) as proxy:
        load = Load(rig, name, proxy, upstream, bodies)
        figures = load.saturated(CONNECTIONS)
        if name == proxies.TUNNELLED:
            return {key: figures[key] for key in ("cpu_us", "counted")} | {"peak_mib": proxy.peak_mib()}
        proxy.settle()
        return {**figures, "lone_p50_ms": load.lone_ms()[0], "peak_mib": proxy.peak_mib()}


def bodies(size: int) -> list[Body]:
    return [chat(size, Random(seed)) for seed in range(DISTINCT_BODIES)]


def chat(size: int, random: Random) -> Body:
    turns: list[dict[str, str]] = []
    document = {"model": "bench", "messages": turns}
    planted, used = [], len(json.dumps(document))
    for count in itertools.count():
        note, value = text.note(random)
        turn = {"role": ("user", "assistant")[len(turns) % 2], "content": ""}
        room = size - used
        if room < len(json.dumps(turn)) + len(note) + 3:
            turns[-1]["content"] += f" {' '.join(text.SENTENCES)}"[:room]
            break
        if count % NOTES_PER_TURN == 0:
            used += len(json.dumps(turn)) + (len(", ") if turns else 0)
            turns.append(turn)
        used += len(note) + 1
        turns[-1]["content"] += f"{note} "
        planted.append(value)
    return Body("application/json", text.cut(json.dumps(document).encode()), planted)
