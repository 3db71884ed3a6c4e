"""Exporting and verifying a log, and looking into it, at 5,000,000 records beside 50,000.

The store's example `fill` appends usual exchanges through the gateway's own writer. Ten records, spread over
the whole log, name each subject. Look-ups are of random records, one at a time through the admin API, in
alternating rounds. `verify` has one core. The export and both databases are in the page cache.
"""

import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from random import Random

from . import proxies
from .report import Table
from .rig import HOST, Failure, Rig, serve, timed, unused_port

FEW, MANY = 50_000, 5_000_000
ROUNDS, LOOK_UPS = 5, 400


def run(rig: Rig, fill: Path) -> Iterator[tuple[str, Table]]:
    folders = {count: rig.folder() for count in (FEW, MANY)}
    exports = Table("Exporting and verifying a log, in records")
    for count, folder in folders.items():
        subprocess.run([fill, "log", folder / "state", str(count)], check=True)
        audit = [*proxies.maskgate_command(rig), "audit"]
        key = subprocess.check_output([*audit, "public-key"], cwd=folder, text=True)
        for name, arguments in ("export", ["--out", "log"]), ("verify", ["log", "--public-key", key]):
            cost = timed(rig, [*audit, name, *arguments], folder)
            speed = {"per_second": count / cost["wall_ms"] * 1000}
            exports.figures[f"{name} {count:,}"] = speed | {"peak_mib": cost["peak_mib"]}
    yield "exports", exports

    table = Table("Look-ups in a large log beside a small one", {"p50_ms": 2})
    with ExitStack() as stack:
        logs = {count: Log(stack, rig, folder) for count, folder in folders.items()}
        for name in ("proof", "id", "subject"):
            for folder in folders.values():
                subprocess.run(["cat", folder / "state/maskgate.db"], stdout=subprocess.DEVNULL, check=True)
            times: dict[int, list[float]] = {count: [] for count in logs}
            for count, log in [*logs.items()] * ROUNDS:
                times[count] += [log.time(name) for _ in range(LOOK_UPS)]
            for count in logs:
                table.figures[f"{name} {count:,}"] = {"p50_ms": statistics.median(times[count]) * 1000}
            table.compare(f"{name} {MANY:,}", f"{name} {FEW:,}")
    yield "look-ups", table


class Log:
    """A gateway on a state, and the export of that state to draw records from."""

    def __init__(self, stack: ExitStack, rig: Rig, folder: Path) -> None:
        port = unused_port()
        (folder / "maskgate.toml").write_text(f"""
            listen = {{ proxy = "{HOST}:0", admin = "{HOST}:{port}" }}
            operators.audit = {{ key_env = "KEY", role = "auditor" }}""")
        command = [*proxies.maskgate_command(rig), "serve"]
        stack.enter_context(serve(command, folder, rig.proxy_core, port, {"KEY": proxies.AGENT_KEY}))
        self.connection = HTTPConnection(HOST, port)
        self.export = stack.enter_context((folder / "log").open("rb"))
        self.span = (folder / "log").stat().st_size - 10_000
        self.random = Random(0)

    def time(self, name: str) -> float:
        self.export.seek(self.random.randrange(self.span))
        self.export.readline()
        record = json.loads(self.export.readline())["record"]
        rest = {"proof": "/{id}/proof", "id": "/{id}", "subject": "?subject={subject}"}[name].format(**record)
        start = time.perf_counter()
        self.connection.request(
            "GET", f"/v1/attestations{rest}", headers={"Authorization": f"Bearer {proxies.AGENT_KEY}"}
        )
        reply = self.connection.getresponse()
        body, seconds = reply.read(), time.perf_counter() - start
        if (b"hashes" if name == "proof" else record["id"].encode()) not in body:
            raise Failure(f"a look-up by {name} gave {reply.status} without its record")
        return seconds
