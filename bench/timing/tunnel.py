"""Lets wrk use a forward proxy: a relay sends CONNECT for each connection, then copies its bytes.

The relay slows the load, so only the proxy's CPU and memory are reported for a tunnel.
"""

import base64
import select
import socket
import socketserver
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .rig import HOST, PATIENCE_SECONDS, listen


@contextmanager
def relay(proxy: int, target: int, credentials: str) -> Iterator[int]:
    class Relay(socketserver.StreamRequestHandler):
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with suppress(OSError), connect(proxy, target, credentials) as tunnel:
                copy(self.connection, tunnel)

    with listen(Relay) as port:
        yield port


def connect(proxy: int, target: int, credentials: str) -> socket.socket:
    tunnel = socket.create_connection((HOST, proxy), PATIENCE_SECONDS)
    tunnel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    tunnel.sendall(
        f"CONNECT {HOST}:{target} HTTP/1.1\r\nHost: {HOST}:{target}\r\n"
        f"Proxy-Authorization: Basic {base64.b64encode(credentials.encode()).decode()}\r\n\r\n".encode()
    )
    if not tunnel.recv(4096).startswith(b"HTTP/1.1 200"):
        tunnel.close()
        raise ConnectionError("the proxy refused a tunnel")
    return tunnel


def unverified() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def copy(one: socket.socket, other: socket.socket) -> None:
    while ready := select.select([one, other], [], [], PATIENCE_SECONDS)[0]:
        if not (data := ready[0].recv(1 << 18)):
            return
        (other if ready[0] is one else one).sendall(data)
