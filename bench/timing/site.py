"""A running gateway, as its agent, its operator and a shell beside it reach it."""

import json
import secrets
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from random import Random
from typing import Any

from . import proxies
from .report import Figures
from .rig import HOST, PATIENCE_SECONDS, Failure, Rig, Server, timed

ENV = {"AGENT_KEY": proxies.AGENT_KEY, "ADMIN_KEY": secrets.token_urlsafe(32)}
ENV |= {"MIMALLOC_PURGE_DELAY": "0", "MIMALLOC_ALLOW_THP": "0"}


class Site:
    def __init__(self, rig: Rig, folder: Path, proxy: Server, admin: int, scale: int) -> None:
        self.rig, self.folder, self.proxy, self.admin_port, self.scale = rig, folder, proxy, admin, scale
        self.random = Random(0)
        # What one step leaves for a later one.
        self.kept: dict[str, Any] = {}
        self.commands: list[Figures] = []
        self.run("ca")
        self.bare_mib = self.commands[0]["peak_mib"]

    def run(self, *arguments: str, state: str = "state") -> str:
        self.commands.append(
            timed(self.rig, [*proxies.maskgate_command(self.rig, state), *arguments], self.folder, ENV)
        )
        return (self.folder / "stdout").read_text()

    def file(self, name: str, content: str) -> None:
        (self.folder / name).write_text(content)

    def send(self, path: str, body: Any, headers: Mapping[str, str] | None = None, refusal: str = "") -> Any:
        """Posts as the agent, and expects to be refused only with the code `refusal`."""
        return call(self.proxy.port, f"POST {path}", body, {**proxies.HEADERS, **(headers or {})}, refusal)

    def admin(self, route: str, body: Any = None) -> Any:
        headers = {"Authorization": f"Bearer {ENV['ADMIN_KEY']}", "Idempotency-Key": secrets.token_hex(8)}
        return call(self.admin_port, route, body, headers)


def call(port: int, route: str, body: Any, headers: Mapping[str, str], refusal: str = "") -> Any:
    content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    method, path = route.split()
    with closing(HTTPConnection(HOST, port, PATIENCE_SECONDS)) as connection:
        connection.request(method, path, content, {"Content-Type": "application/json", **headers})
        reply = connection.getresponse()
        received = reply.read()
    if reply.getheader("Maskgate-Refusal", "") != refusal or (reply.status >= 300 and not refusal):
        raise Failure(f"status {reply.status}: {received[:300]!r}")
    is_json = "json" in reply.getheader("Content-Type", "") and received.startswith((b"{", b"["))
    return json.loads(received) if is_json else received
