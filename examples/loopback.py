"""What the examples run on: a gateway, and JSON over HTTP, with the standard library alone."""

import json
import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote, unquote, urlsplit

Answer = Callable[[str, Message, bytes], Any]


@dataclass
class Gateway:
    proxy: str
    admin: str
    arguments: list[str]

    def command(self, *words: str) -> str:
        return subprocess.check_output([*self.arguments, *words], text=True).strip()


@contextmanager
def serve(binary: str, template: Path, urls: dict[str, str], keys: dict[str, str]) -> Iterator[Gateway]:
    """Runs a gateway on a new state, with `urls` put into its configuration and `keys` in its environment."""
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "maskgate.toml")
        config.write_text(Template(template.read_text()).substitute(urls))
        arguments = [binary, "--config", str(config), "--state", f"{folder}/state"]
        with subprocess.Popen(
            [*arguments, "serve"], env=os.environ | keys, stdout=subprocess.PIPE
        ) as process:
            try:
                assert process.stdout
                proxy, admin = re.findall(r"http://[\d.:]+", process.stdout.readline().decode())
                yield Gateway(proxy, admin, arguments)
            finally:
                process.terminate()


def call(method: str, url: str, headers: dict[str, str], body: Any = None) -> tuple[int, Any]:
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=60)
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
