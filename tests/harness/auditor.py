"""Somebody who has a gateway's public key and exports, and not its state."""

import json
import time
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

from .gateway import Gateway


class Auditor:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.key = gateway.command("audit", "public-key").stdout.strip()
        self.folder = gateway.folder / "auditor"
        self.folder.mkdir(exist_ok=True)

    def file(self, content: str | None = None) -> Path:
        path = self.folder / str(time.monotonic_ns())
        if content is not None:
            path.write_text(content, newline="")
        return path

    def export(self, *options: Any) -> Path:
        self.gateway.command("audit", "export", "--out", str(path := self.file()), *map(str, options))
        return path

    def checkpoint(self) -> Path:
        return self.file(self.gateway.admin("GET", "/v1/checkpoint").text)

    def run(self, *arguments: Any, key: str | None = None) -> CompletedProcess[str]:
        """Runs a command with no configuration, no state and no home."""
        arguments = ("audit", *map(str, arguments), "--public-key", key or self.key)
        return self.gateway.command(*arguments, check=False, env={})

    def fault(self, *arguments: Any, key: str | None = None) -> str:
        """What `verify` objects to, if anything."""
        done = self.run("verify", *arguments, key=key)
        assert bool(done.returncode) == bool(done.stderr)
        return done.stderr


def lines(export: Path) -> list[Any]:
    return [json.loads(line) for line in export.read_text().splitlines()]


def eventually(find: Any) -> Any:
    deadline = time.monotonic() + 60
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found
