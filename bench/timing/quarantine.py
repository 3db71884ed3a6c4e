"""What storing and transforming a 50 MB blob does to the latency of small requests, and to memory.

The blob is text with a value in every 320 bytes, and no value repeats. A second process stores it, or reads
every page of its `attachment_text`, again and again, while a lone connection sends requests of 1 KiB. Here
the gateway may use both cores, which it shares with both clients. The speed is that of the first pass, alone,
which stores a mask for every value.
"""

import json
import time
from functools import partial
from http.client import HTTPConnection
from random import Random
from typing import Any

from . import proxies, text
from .comparing import latency, repeating
from .load import Load
from .report import Table
from .requests import bodies
from .rig import HOST, PATIENCE_SECONDS, Failure, Rig
from .upstream import Upstream

SIZES = (5_000_000, 50_000_000)
AGENT = 'capabilities = ["attachment_text"]'


def run(rig: Rig, upstream: Upstream) -> Table:
    table = Table("Small requests beside a large blob", {"p50_ms": 2})
    for size in SIZES:
        name, content = f"{size // 1_000_000} MB", document(size)
        with proxies.maskgate(rig, upstream.port, agent=AGENT) as proxy:
            proxy.pin(rig.load_core, rig.proxy_core)
            load = Load(rig, "maskgate", proxy, upstream, bodies(1024))
            table.figures[f"alone, before {name}"] = latency(load)
            blob = store(proxy.port, content)
            for act, work in (
                ("storing", partial(store, proxy.port, content)),
                ("transforming", partial(read, proxy.port, blob)),
            ):
                start = time.monotonic()
                work()
                speed = size / 1e6 / (time.monotonic() - start)
                with repeating(work):
                    figures = latency(load)
                table.figures[f"{act} {name}"] = figures | {
                    "mb_per_second": speed,
                    "peak_mib": proxy.peak_mib(),
                }
                table.compare(f"{act} {name}", f"alone, before {name}")
    return table


def document(size: int) -> bytes:
    random, lines = Random(size), bytearray()
    while len(lines) < size:
        lines += f"{text.note(random)[0]}\n".encode()
    return bytes(lines)


def store(port: int, content: bytes) -> Any:
    return post(HTTPConnection(HOST, port, PATIENCE_SECONDS), "", content)


def read(port: int, blob: Any) -> None:
    connection = HTTPConnection(HOST, port, PATIENCE_SECONDS)
    call = dict.fromkeys(["justification", "session_id", "run_id", "step_id"], "benchmark")
    call |= {"pointer_id": blob["pointer_id"], "input_class": blob["class"]}
    while after := post(connection, "/attachment_text", json.dumps(call).encode())["next"]:
        call["after"] = after


def post(connection: HTTPConnection, route: str, body: bytes) -> Any:
    connection.request("POST", f"/_maskgate/quarantine{route}", body, proxies.HEADERS)
    reply = connection.getresponse()
    if reply.status not in (200, 201):
        raise Failure(f"status {reply.status}: {reply.read()[:300]!r}")
    return json.load(reply)
