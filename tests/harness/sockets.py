"""Requests written byte by byte, for what a well-behaved client would correct before sending."""

import base64
import socket
import ssl
from http.client import HTTPResponse
from urllib.parse import urlsplit

from .gateway import AGENT_KEY, Gateway

BASIC = "Basic " + base64.b64encode(f"support:{AGENT_KEY}".encode()).decode()


def connect(gateway: Gateway) -> socket.socket:
    return socket.create_connection(("127.0.0.1", urlsplit(gateway.url).port or 0), timeout=30)


def ask(connection: socket.socket, *head: str, body: bytes = b"") -> HTTPResponse:
    connection.sendall("\r\n".join([*head, "", ""]).encode() + body)
    reply = HTTPResponse(connection, method=head[0].split()[0])
    reply.begin()
    return reply


def tunnel(gateway: Gateway, authority: str, *headers: str, server_name: str | None = None) -> socket.socket:
    """With a `server_name`, it holds TLS, under the strict checks that are Python 3.13's default."""
    connection = connect(gateway)
    head = [f"CONNECT {authority} HTTP/1.1", f"Host: {authority}", f"Proxy-Authorization: {BASIC}"]
    assert ask(connection, *head, *headers).status == 200
    if server_name is None:
        return connection
    context = ssl.create_default_context(cafile=gateway.ca_file())
    context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context.wrap_socket(connection, server_hostname=server_name)
