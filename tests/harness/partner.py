"""A loopback server that records what it receives and answers as a test tells it to."""

import json
import ssl
import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import trustme


@dataclass
class Received:
    method: str
    target: str
    headers: Message
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)

    def everything(self) -> bytes:
        return f"{self.method} {self.target}\n{self.headers}".encode("utf-8", "surrogateescape") + self.body


@dataclass
class Reply:
    """A body that is not bytes is sent in chunks. If it raises, the connection is cut."""

    body: bytes | Iterable[bytes] = b""
    content_type: str | None = "application/json"
    status: int = 200
    headers: list[tuple[str, str]] = field(default_factory=list)


def echo(request: Received) -> Reply:
    return Reply(request.body, request.headers["Content-Type"])


def tls_context(
    ca_file: Path, names: Iterable[str] = ("127.0.0.1", "localhost"), **leaf: Any
) -> ssl.SSLContext:
    authority = trustme.CA()
    authority.cert_pem.write_to_path(str(ca_file))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(*names, **leaf).configure_cert(context)
    return context


class Partner:
    """With `ca_file`, it speaks TLS under a new CA, whose certificate it writes there."""

    def __init__(
        self, answer: Callable[[Received], Reply] = echo, ca_file: Path | None = None, **leaf: Any
    ) -> None:
        self.answer = answer
        self.ca_file = ca_file
        self.received: list[Received] = []
        self.connections = 0
        self._server = _Server(self)
        if ca_file:
            self.context = tls_context(ca_file, **leaf)
            self._server.socket = self.context.wrap_socket(
                self._server.socket, server_side=True, do_handshake_on_connect=False
            )
        self.port = self._server.server_port
        self.url = f"{'https' if ca_file else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def last(self) -> Received:
        return self.received[-1]

    def saw(self, value: str) -> bool:
        return any(value.encode() in request.everything() for request in self.received)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, partner: Partner) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.partner = partner

    def verify_request(self, request: Any, client_address: Any) -> bool:
        self.partner.connections += 1
        return True

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Tests kill gateways and offer bad certificates, so a broken connection is no news."""
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def _answer(self) -> None:
        request = Received(self.command, self.path, self.headers, self._read_body())
        self.server.partner.received.append(request)
        reply = self.server.partner.answer(request)
        self.send_response(reply.status)
        for name, value in [("Content-Type", reply.content_type), *reply.headers]:
            if value is not None:
                self.send_header(name, value)
        if isinstance(reply.body, bytes):
            self.send_header("Content-Length", str(len(reply.body)))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else reply.body)
            return
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in filter(None, reply.body):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def _read_body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _answer

    def log_message(self, format: str, *args: Any) -> None:
        pass
