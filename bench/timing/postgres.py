"""The gateway's CPU on PostgreSQL beside SQLite, and what an exchange costs that database.

The bodies and the load are those of `requests`, in alternating rounds. `--postgres` names a scratch database
on this machine, in which a schema is made and dropped. In the rows `new`, every request has one value that is
new to the vault. The database's cost is over all rounds, and its CPU is that of its lasting processes.
"""

import subprocess
from base64 import b64encode
from contextlib import ExitStack
from functools import partial
from secrets import token_bytes, token_hex

from . import proxies
from .comparing import in_turns
from .load import Load
from .report import Table
from .requests import bodies
from .rig import Rig, Server, require
from .text import with_new_value
from .upstream import Upstream

STORE = '[store]\nurl_env = "DATABASE_URL"'


def run(rig: Rig, upstream: Upstream, size: int, url: str) -> Table:
    table = Table(f"PostgreSQL beside SQLite, in requests of {size >> 10} KiB", {"cpu_us": 1.5})
    usual = bodies(size)
    new = [with_new_value(body) for body in usual]
    for suffix, sent in (("", usual), (" new", new)):
        with ExitStack() as stack:
            schema = f"bench_{token_hex(4)}"
            sql(url, f"CREATE SCHEMA {schema}")
            stack.callback(sql, url, f"DROP SCHEMA {schema} CASCADE")
            env = {
                "DATABASE_URL": f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{schema}",
                "MASKGATE_MASTER_KEY": b64encode(token_bytes(32)).decode(),
            }
            loads = {}
            for name, settings in (("sqlite", ""), ("postgres", STORE)):
                server = stack.enter_context(proxies.maskgate(rig, upstream.port, settings=settings, env=env))
                loads[name + suffix] = partial(Load, rig, "maskgate", server, upstream, sent)
            before = counters(url)
            in_turns(table, loads)
            count = int(sql(url, f"SELECT count(*) FROM {schema}.attestations WHERE event = 'exchange'"))
            cost = {key: (value - before[key]) / count for key, value in counters(url).items()}
            table.figures[f"the database{suffix}"] = cost
        table.compare(f"postgres{suffix}", f"sqlite{suffix}")
    return table


def counters(url: str) -> dict[str, float]:
    lasting = "application_name <> 'psql' AND backend_type <> 'autovacuum worker'"
    processes = sql(url, f"SELECT pid FROM pg_stat_activity WHERE {lasting}")
    return {
        "cpu_us": sum(Server(int(pid), 0).cpu_seconds() for pid in processes.split()) * 1e6,
        "bytes": int(sql(url, "SELECT pg_database_size(current_database())")),
        "wal_bytes": int(sql(url, "SELECT pg_current_wal_lsn() - '0/0'")),
    }


def sql(url: str, statement: str) -> str:
    command = [require("psql"), "--no-psqlrc", "--tuples-only", "--no-align", "--command", statement, url]
    return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
