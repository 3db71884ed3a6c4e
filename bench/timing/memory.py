"""What an open stream adds to the gateway's resident memory.

Each stream is a chat completion with a connection of its own on both sides. The model sends fifty events or
so, with a mask split over three, and then falls silent. Memory is read once every client has its value back,
against what the gateway had after the first few streams. A gateway needs two descriptors a stream, so a low
limit on those gives fewer streams, and `counted` says how many. The kernel's socket buffers are not included.
"""

import json
import resource
import socket
import ssl
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from http.client import parse_headers
from random import Random

from . import proxies, streams, tunnel
from .report import Figures, Table
from .requests import chat
from .rig import HOST, PATIENCE_SECONDS, Failure, Rig
from .upstream import Upstream

# A request's size, how many streams, and whether each is in a tunnel.
CASES = (
    (1 << 10, 10_000, False),
    (16 << 10, 10_000, False),
    (256 << 10, 1000, False),
    (16 << 10, 2000, True),
)
AT_ONCE = 20
SPARE_DESCRIPTORS = 100
VALUE = "m.okafor7@larkpost.net"
LAST_WORD = " Goodbye."
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


def run(rig: Rig, upstream: Upstream) -> Table:
    table = Table("Memory of open streams", limit={"kib_each": 64})
    descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))
    for size, count, is_tls in CASES:
        count = min(count, (descriptors - SPARE_DESCRIPTORS) // 2)
        name = f"after {size >> 10} KiB{', with TLS on both sides' if is_tls else ''}"
        table.measure(name, partial(measure, rig, upstream, size, count // AT_ONCE, is_tls))
    return table


def measure(rig: Rig, upstream: Upstream, size: int, batches: int, is_tls: bool) -> Figures:
    with ExitStack() as stack:
        model = stack.enter_context(socket.create_server((HOST, 0)))
        model.settimeout(PATIENCE_SECONDS)
        port, context = model.getsockname()[1], upstream.server_context() if is_tls else None
        proxy = stack.enter_context(proxies.maskgate(rig, port, upstream.certificate if is_tls else None))
        sent, connect = request(size, port), connector(proxy.port, port, is_tls)
        for batch in range(batches):
            clients = [stack.enter_context(connect()) for _ in range(AT_ONCE)]
            for client in clients:
                client.sendall(sent)
            for _ in clients:
                stack.enter_context(answer(model.accept()[0], context))
            for client in clients:
                await_value(client)
            if batch == 0:
                before = proxy.resident_mib()
        proxy.settle()
        kib_each = (proxy.resident_mib() - before) * 1024 / ((batches - 1) * AT_ONCE)
        return {"kib_each": kib_each, "peak_mib": proxy.peak_mib(), "counted": batches * AT_ONCE}


def request(size: int, port: int) -> bytes:
    document = json.loads(chat(size, Random(0)).sample())
    messages = [{"role": "user", "content": VALUE}, *document["messages"]]
    body = json.dumps(document | {"stream": True, "messages": messages})
    headers = {"Host": f"{HOST}:{port}", "Content-Type": "application/json", "Content-Length": len(body)}
    lines = "".join(f"{name}: {value}\r\n" for name, value in (headers | proxies.HEADERS).items())
    return f"POST {proxies.PATH} HTTP/1.1\r\n{lines}\r\n{body}".encode()


def connector(proxy: int, model: int, is_tls: bool) -> Callable[[], socket.socket]:
    if not is_tls:
        return partial(socket.create_connection, (HOST, proxy), PATIENCE_SECONDS)
    context = tunnel.unverified()
    return lambda: context.wrap_socket(tunnel.connect(proxy, model, proxies.CREDENTIALS))


def answer(connection: socket.socket, context: ssl.SSLContext | None) -> socket.socket:
    connection.settimeout(PATIENCE_SECONDS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection = context.wrap_socket(connection, server_side=True) if context else connection
    with connection.makefile("rb") as file:
        file.readline()
        mask = json.loads(file.read(int(parse_headers(file)["Content-Length"])))["messages"][0]["content"]
    if mask == VALUE:
        raise Failure("a planted value was not masked")
    events = (streams.event({"content": delta}) for delta in [*streams.deltas(mask), LAST_WORD, " "])
    connection.sendall(HEAD + b"".join(events))
    return connection


def await_value(client: socket.socket) -> None:
    received = b""
    while LAST_WORD.encode() not in received:
        if not (more := client.recv(1 << 16)):
            raise Failure(f"a stream ended early: {received[:300]!r}")
        received += more
    if VALUE.encode() not in received:
        raise Failure("a stream was not restored")
