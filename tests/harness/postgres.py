"""A PostgreSQL server of the tests' own, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from random import randrange
from uuid import uuid4

import trustme

STORE = '\n[store]\nurl_env = "DATABASE_URL"\n'
MASTER_KEY = "bWFzdGVyLWtleS1vZi10aGlydHktdHdvLWJ5dGVzISE="


def programs() -> Path | None:
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(path).resolve().parent for path in found if path), None)


def free_port() -> int:
    """Below those that the system hands out, so that it stays free while the server is down."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", randrange(20_000, 32_000))) as free:
            return free.getsockname()[1]


class Postgres:
    """It takes TLS under the CA in `ca_file`."""

    def __init__(self, programs: Path) -> None:
        self.programs, self.folder = programs, Path(tempfile.mkdtemp(prefix="maskgate-postgres-"))
        # The server refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        self.port = free_port()
        authority, self.ca_file, key = trustme.CA(), self.folder / "ca.pem", self.folder / "server.pem"
        authority.cert_pem.write_to_path(str(self.ca_file))
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(str(key))
        key.chmod(0o600)
        for path in (self.folder, key) if self.user else ():
            shutil.chown(path, "nobody")
        self.run("initdb", "--no-sync", "--auth=trust", "--username=maskgate", "--encoding=UTF8", "data")
        with (self.folder / "data/postgresql.conf").open("a") as settings:
            settings.write(f"port = {self.port}\nunix_socket_directories = ''\nmax_connections = 300\n")
            settings.write(f"ssl = on\nssl_cert_file = '{key}'\nssl_key_file = '{key}'\n")
        self.start()

    def start(self) -> None:
        self.run("pg_ctl", "--pgdata=data", "--log=log", "start")

    def stop(self) -> None:
        """As in a crash."""
        self.run("pg_ctl", "--pgdata=data", "--mode=immediate", "stop")

    def close(self) -> None:
        if (self.folder / "data/postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def new_url(self) -> str:
        """Of an empty schema."""
        url, schema = f"postgres://maskgate@127.0.0.1:{self.port}/postgres", f"s{uuid4().hex}"
        self.sql(url, f"CREATE SCHEMA {schema}")
        return f"{url}?options=-csearch_path%3D{schema}"

    def sql(self, url: str, statement: str) -> str:
        return self.run("psql", "--no-psqlrc", "--tuples-only", "--no-align", "--command", statement, url)

    def run(self, program: str, *arguments: str) -> str:
        command, options = (
            [self.programs / program, *arguments],
            {"PATH": os.defpath, "HOME": str(self.folder)},
        )
        done = subprocess.run(
            command, cwd=self.folder, user=self.user, env=options, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()
