"""JSON over HTTP on this machine, with the standard library alone."""

import json
import threading
from collections.abc import Callable
from email.message import Message
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import quote, unquote, urlsplit

Answer = Callable[[str, Message, bytes], Any]


def call(method: str, url: str, headers: dict[str, str], body: Any = None) -> tuple[int, Any]:
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=30)
    target = quote(parts.path) + (f"?{parts.query}" if parts.query else "")
    content = None if body is None else json.dumps(body)
    connection.request(method, target, content, {"Content-Type": "application/json", **headers})
    reply = connection.getresponse()
    return reply.status, json.load(reply)


class Service:
    """Answers with what `answer` makes of a request's path, headers and body, and keeps what it was sent."""

    def __init__(self, answer: Answer) -> None:
        self.received: list[str] = []
        received = self.received

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                path, body = unquote(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0))
                received.append(f"{path} {body.decode()}")
                reply = json.dumps(answer(path, self.headers, body)).encode()
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(reply)))
                self.end_headers()
                self.wfile.write(reply)

            do_POST = do_GET

            def log_message(self, format: str, *args: Any) -> None:
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()
