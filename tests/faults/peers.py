"""Clients and recipients that leave things half done."""

import socket
import struct

from harness import AGENT_KEY, Reply, echo, sockets


def head(path, length, *more):
    lines = [f"POST {path} HTTP/1.1", "Host: gateway", f"Maskgate-Key: {AGENT_KEY}", *more]
    return "\r\n".join(
        [*lines, "Content-Type: application/json", f"Content-Length: {length}", "", ""]
    ).encode()


def sent(gateway, data):
    connection = sockets.connect(gateway)
    connection.sendall(data)
    return connection


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def unreliable(request):
    """Echoes, but for `/gone`, `/cut` and `/stream`."""

    def events():
        yield b"data: " + request.body + b"\n\n"
        if request.target == "/cut":
            raise ConnectionResetError
        yield b"data: " + request.body + b"\n\n"

    if request.target == "/gone":
        raise ConnectionResetError
    return Reply(events(), "text/event-stream") if request.target in ("/cut", "/stream") else echo(request)
