"""Requests, memory and start-up with a very large vault, beside an empty one.

The store's example `fill` masks invented values for the same agent, so every one of them is looked for in
each request. That takes minutes, and `--vault` keeps the result. The bodies and the load are those of
`requests`, in alternating rounds. In the rows `new`, every request has one value that is new to the vault.
The database is in the page cache. A gateway has both cores until its port is open, and then one.
"""

import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from secrets import token_hex

from . import proxies
from .comparing import in_turns
from .load import Load
from .report import Table
from .requests import bodies
from .rig import Rig
from .text import with_new_value
from .upstream import Upstream

ONE_WORKER = {"TOKIO_WORKER_THREADS": "1"}


def filled(folder: Path, entries: int, fill: Callable[[], Path]) -> Path:
    if not (folder / "state").exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run([fill(), "vault", folder / "state", str(entries)], check=True)
    return folder.resolve()


def run(rig: Rig, upstream: Upstream, folder: Path, sizes: Mapping[str, int]) -> Iterator[tuple[str, Table]]:
    with closing(sqlite3.connect(folder / "state/maskgate.db")) as database:
        full = f"{database.execute('SELECT count(*) FROM entries').fetchone()[0]:,}"
    subprocess.run(["cat", folder / "state/maskgate.db"], stdout=subprocess.DEVNULL, check=True)
    with ExitStack() as stack:
        starts, servers = Table(f"Starting with {full} vault entries"), {}
        for name, home in (("empty", rig.folder()), (full, folder)):
            start = time.monotonic()
            server = proxies.maskgate(rig, upstream.port, folder=home, env=ONE_WORKER, on_both_cores=True)
            proxy = servers[name] = stack.enter_context(server)
            times = {"wall_ms": (time.monotonic() - start) * 1000, "cpu_ms": proxy.cpu_seconds() * 1000}
            proxy.pin(rig.proxy_core)
            proxy.settle()
            starts.figures[name] = times | {"idle_mib": proxy.resident_mib(), "peak_mib": proxy.peak_mib()}
        yield "vault-start", starts

        for key, size in sizes.items():
            table = Table(
                f"A large vault beside an empty one, in requests of {size >> 10} KiB", {"cpu_us": 1.5}
            )
            # A vault that is used again has the new values of earlier runs.
            new = [with_new_value(body, f"{token_hex(4)}.net") for body in bodies(size)]
            for suffix, sent in (("", bodies(size)), (" new", new)):
                load = partial(Load, rig, "maskgate", upstream=upstream, bodies=sent)
                in_turns(table, {name + suffix: partial(load, proxy) for name, proxy in servers.items()})
                table.compare(full + suffix, f"empty{suffix}")
            yield f"vault-{key}", table
