"""What the gateway's own plumbing costs: waiting for the disk, a second worker, and a tunnel.

Added latency is the p50 of a lone connection through maskgate, less that of the same requests sent straight
to the upstream. A sync is the median time to overwrite one page of a file beside the state and sync it, which
is the least that a durable record can cost.

A second worker needs the load's core too, so one worker is also timed with both cores. The bodies and the
load are those of `requests`, in alternating rounds.

A new tunnel is a CONNECT and a TLS handshake, after a first for the known host. Every certificate that is
signed has a random serial number, so `signed` counts those that had not been seen.
"""

import os
import statistics
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from . import proxies, tunnel
from .comparing import in_turns, side_by_side
from .load import Load
from .report import Figures, Table
from .requests import bodies
from .rig import HOST, Failure, Rig, Server
from .upstream import Upstream

SYNCS = 500
BESIDE_SYNC_MS = 0.1
TUNNELS = 300


def latency(rig: Rig, upstream: Upstream) -> Table:
    with proxies.maskgate(rig, upstream.port) as proxy:
        direct = Load(rig, "nginx", replace(proxy, port=upstream.port), upstream, bodies(1024)).lone_ms()[0]
        through = Load(rig, "maskgate", proxy, upstream, bodies(1024)).lone_ms()[0]
    sync = sync_ms(rig)
    table = Table("A lone request of 1 KiB", limit={"added_ms": round(sync + BESIDE_SYNC_MS, 3)})
    table.figures["direct"] = {"lone_p50_ms": direct}
    table.figures["one sync"] = {"lone_p50_ms": sync}
    table.figures["maskgate"] = {"lone_p50_ms": through, "added_ms": through - direct}
    return table


def sync_ms(rig: Rig) -> float:
    times = []
    with (rig.folder() / "page").open("wb") as file:
        for _ in range(SYNCS):
            page, start = os.urandom(4096), time.perf_counter()
            os.pwrite(file.fileno(), page, 0)
            os.fdatasync(file.fileno())
            times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def workers(rig: Rig, upstream: Upstream) -> Table:
    table = Table("Two workers beside one, in requests of 1 KiB", {"cpu_us": 1.15})
    gateways = {
        name: proxies.maskgate(rig, upstream.port, env={"TOKIO_WORKER_THREADS": count}, on_both_cores=on_both)
        for name, count, on_both in (("one, on one core", "1", False), ("one", "1", True), ("two", "2", True))
    }
    side_by_side(table, rig, upstream, gateways, bodies(1024))
    return table


def tunnelled(rig: Rig, upstream: Upstream, size: int) -> Table:
    table = Table(f"A TLS tunnel beside the reverse proxy, in requests of {size >> 10} KiB", {"cpu_us": 1.5})
    with ExitStack() as stack:
        loads = {}
        for name in ("maskgate", proxies.TUNNELLED):
            proxy = stack.enter_context(proxies.start(rig, name, upstream))
            loads[name] = partial(Load, rig, name, proxy, upstream, bodies(size))
        in_turns(table, loads)
    table.figures = {name: {"cpu_us": row["cpu_us"]} for name, row in table.figures.items()}
    table.compare(proxies.TUNNELLED, "maskgate")
    return table


def new_tunnels(rig: Rig, upstream: Upstream) -> Table:
    table = Table("New tunnels", limit={"signed": 0})
    with proxies.maskgate(rig, upstream.tls_port, upstream.certificate) as proxy:
        seen: set[bytes | None] = set()
        shake = partial(handshakes, proxy, upstream, seen)
        shake([HOST])
        table.figures["to a known host"] = shake([HOST] * TUNNELS)
        control = shake([f"host{number}.invalid" for number in range(TUNNELS)])
    if control.pop("signed") != TUNNELS:
        raise Failure("new server names did not each get a certificate, so the count shows nothing")
    table.figures["with a new server name each"] = control
    return table


def handshakes(proxy: Server, upstream: Upstream, seen: set[bytes | None], names: Sequence[str]) -> Figures:
    context, cpu, known = tunnel.unverified(), proxy.cpu_seconds(), len(seen)
    for name in names:
        opened = tunnel.connect(proxy.port, upstream.tls_port, proxies.CREDENTIALS)
        with context.wrap_socket(opened, server_hostname=name) as secured:
            seen.add(secured.getpeercert(binary_form=True))
    cpu_us = (proxy.cpu_seconds() - cpu) / len(names) * 1e6
    return {"cpu_us": cpu_us, "signed": len(seen) - known, "counted": len(names)}
