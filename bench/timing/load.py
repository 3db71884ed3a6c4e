"""Checks that a proxy masks some bodies, then keeps it busy with them.

The check goes to the very process that is timed. The upstream keeps what it receives, which must hold every
stamp and no planted value; through the plain forwarder it must hold them all, which tests the check. This
also fills the vault. Any failed request during a load discards the measurement.

wrk sends a new request on each connection as soon as the last is answered. CPU and throughput come from a
window that opens after two requests a connection, with requests counted at the upstream, so that opening
connections and abandoning the last requests cost nothing. A proxy may pass on all its open requests at once,
so `counted` can be off by one a connection: the window stretches, up to four times, until it holds twenty.
Latency is over the whole load. `busy` is the share of its core that the proxy used: well below 100%, its
throughput was limited by something else, such as the load's core or the disk.
"""

import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path

from .proxies import HEADERS, PATH, TUNNELLED
from .rig import HOST, PATIENCE_SECONDS, Failure, Rig, Server
from .text import STAMP_HALVES, Body
from .tunnel import unverified
from .upstream import Upstream

ROUNDS = 20
MOST_STRETCH = 4


class Load:
    def __init__(
        self,
        rig: Rig,
        name: str,
        proxy: Server,
        upstream: Upstream,
        bodies: Sequence[Body],
        subjects: int = 0,
    ):
        """Raises `Failure` unless the proxy passes the check. Requests name each of `subjects` in turn."""
        self.subjects = subjects
        self.rig, self.proxy, self.upstream = rig, proxy, upstream
        self.is_tls = name == TUNNELLED
        self.headers = {**HEADERS, "Content-Type": bodies[0].content_type}
        if subjects:
            self.headers["Maskgate-Subject"] = "s0"
        if self.is_tls:
            self.headers["Host"] = f"{HOST}:{upstream.tls_port}"
        for body in bodies:
            self._check(body, masks=name != "nginx")
        self.folder, self.next_stamp = rig.folder(), 0
        (self.folder / "stamp-halves").write_bytes(b"\n".join(bodies[0].stamp_halves))
        (self.folder / "bodies").write_bytes(b"".join(b"\0".join([*body.parts, b"\1"]) for body in bodies))

    def saturated(self, connections: int) -> dict[str, float]:
        with self._wrk(connections) as wrk:
            self._await(2 * connections, PATIENCE_SECONDS, wrk)
            before = self._counters()
            time.sleep(self.rig.seconds)
            lacking = ROUNDS * connections - (self.upstream.arrived() - before[2])
            self._await(lacking, (MOST_STRETCH - 1) * self.rig.seconds, wrk)
            seconds, cpu, count = (now - then for now, then in zip(self._counters(), before, strict=True))
            p50, p99 = self._stop(wrk)
        if not count:
            raise Failure("no request arrived in time; raise --seconds")
        return {
            "cpu_us": cpu / count * 1e6,
            "per_second": count / seconds,
            "p50_ms": p50,
            "p99_ms": p99,
            "busy": cpu / seconds,
            "counted": count,
        }

    def lone_ms(self) -> tuple[float, float]:
        """The p50 and p99 of requests through one connection."""
        with self._wrk(1) as wrk:
            time.sleep(self.rig.seconds)
            return self._stop(wrk)

    def post(self, body: Body) -> str:
        connection = HTTPConnection(HOST, self.proxy.port, PATIENCE_SECONDS)
        if self.is_tls:
            # As with wrk, the certificate is not verified.
            context = unverified()
            connection = HTTPSConnection(HOST, self.proxy.port, timeout=PATIENCE_SECONDS, context=context)
        with closing(connection):
            connection.request("POST", PATH, body.sample(), self.headers)
            reply = connection.getresponse()
            content = reply.read().decode(errors="replace")
        if reply.status != 200:
            raise Failure(f"status {reply.status}: {content[:300]}")
        return content

    def _check(self, body: Body, masks: bool) -> None:
        received = "".join(map(body.decode, self.upstream.bodies_during(partial(self.post, body))))
        if received.count(STAMP_HALVES[0].decode() * 2) != len(body.parts) - 1 - body.masked_stamps:
            raise Failure("the upstream did not receive the whole text")
        wrong = [value for value in body.planted if (value in received) == masks]
        if wrong:
            fault = "were not masked" if masks else "were changed"
            raise Failure(f"{len(wrong)} of {len(body.planted)} planted values {fault}, first {wrong[0]}")

    def _counters(self) -> tuple[float, float, float]:
        count = self.upstream.arrived()
        return time.monotonic(), self.proxy.cpu_seconds(), count

    def _await(self, requests: float, seconds: float, wrk: subprocess.Popen[str]) -> None:
        goal, deadline = self.upstream.arrived() + requests, time.monotonic() + seconds
        while self.upstream.arrived() < goal and time.monotonic() < deadline and wrk.poll() is None:
            time.sleep(0.1)

    @contextmanager
    def _wrk(self, connections: int) -> Iterator[subprocess.Popen[str]]:
        command = [
            self.rig.programs["wrk"],
            "--threads=1",
            f"--connections={connections}",
            f"--duration={2 * PATIENCE_SECONDS + MOST_STRETCH * self.rig.seconds}",
            f"--timeout={PATIENCE_SECONDS}",
            f"--script={Path(__file__).with_suffix('.lua')}",
            *(f"--header={name}: {value}" for name, value in self.headers.items()),
            f"{'https' if self.is_tls else 'http'}://{HOST}:{self.proxy.port}{PATH}",
        ]
        arguments = ["--", str(self.folder), str(self.next_stamp), str(self.subjects)]
        with subprocess.Popen([*command, *arguments], stdout=subprocess.PIPE, text=True) as wrk:
            try:
                yield wrk
            finally:
                wrk.kill()

    def _stop(self, wrk: subprocess.Popen[str]) -> tuple[float, float]:
        """Ends the load, and returns its p50 and p99 in milliseconds."""
        wrk.send_signal(signal.SIGINT)
        output = wrk.communicate()[0]
        if wrk.returncode:
            raise Failure(f"wrk failed: {output.strip()}")
        answered, failed, p50_us, p99_us = map(int, output.splitlines()[-1].split())
        if failed:
            raise Failure(f"{failed} requests failed under load")
        if not answered:
            raise Failure("no request was answered in time; raise --seconds")
        self.next_stamp += 2 * answered  # past those left unanswered too
        return p50_us / 1000, p99_us / 1000
