"""More than a gateway can hold at once: bounded memory, refusals that say so, and recovery by itself."""

import json
import resource
import select
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import brotli
import pytest

from attachments.test_limits import DOCX, package
from harness import Reply, refusal, sockets
from harness.auditor import eventually
from harness.planted import EMAIL

from .peers import head, reset, sent
from .usage import MIB, capped, descriptors, is_idle, mebibytes, peak

CLIENTS = 64
JSON = {"Content-Type": "application/json"}


@pytest.fixture
def scale(is_long):
    """The long form has the default limits. `allowed` is well below what all the bodies come to."""
    if is_long:
        return SimpleNamespace(body=30 * MIB, settings="", allowed=1400)
    return SimpleNamespace(body=8 * MIB, settings="[limits]\nbody_mib = 8\nbuffer_mib = 16", allowed=300)


@pytest.fixture
def deaf():
    """A server whose connections open, and which reads nothing."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


@pytest.fixture
def gateway(gateway_for, partner, deaf, scale, measured):
    table = f'[recipients.deaf]\nurl = "http://127.0.0.1:{deaf.getsockname()[1]}"\npurposes = ["support"]\n'
    gateway = capped(gateway_for(partner, table + scale.settings))
    idle = mebibytes(gateway)
    yield gateway
    measured(idle_mib=idle, peak_mib=peak(gateway))
    assert peak(gateway) - idle < scale.allowed


def padded(size):
    return json.dumps([EMAIL]).encode().ljust(size)


def assert_serves(gateway, size=100):
    assert gateway.send("/partner", data=padded(size), headers=JSON).json() == [EMAIL]


@pytest.mark.parametrize("way", ["length", "chunked", "br"])
def test_many_large_requests_to_a_recipient_that_never_reads_and_vanishes(gateway, deaf, scale, way):
    body, headers = padded(scale.body), JSON
    if way == "br":
        body, headers = brotli.compress(body, quality=2, lgwin=24), JSON | {"Content-Encoding": way}

    def send():
        return gateway.send(
            "/deaf", data=iter([body]) if way == "chunked" else body, headers=headers, timeout=200
        )

    with ThreadPoolExecutor(CLIENTS) as pool, deaf:
        sends = [pool.submit(send) for _ in range(CLIENTS)]
        eventually(lambda: any(one.done() for one in sends) and is_idle(gateway))
        assert_serves(gateway)
    replies = [one.result() for one in sends]
    assert set(map(refusal, replies)) == {"rate_limited", "upstream_failed"}
    for reply in replies:
        if refusal(reply) == "rate_limited":
            assert reply.headers["Retry-After"] == "1" and "limits.buffer_mib" in reply.text
    assert_serves(gateway, scale.body)


def test_large_requests_that_find_no_room_wait_for_it(gateway_for, partner):
    gateway = gateway_for(partner, "[limits]\nbody_mib = 1\nbuffer_mib = 2")
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(assert_serves, [gateway] * 5, [MIB] * 5))


def test_clients_that_stall_before_their_last_byte_and_vanish(gateway, scale):
    request = head("/partner", scale.body) + padded(scale.body - 1)
    with ThreadPoolExecutor(CLIENTS) as pool:
        connections = list(pool.map(lambda _: sent(gateway, request), range(CLIENTS)))
    assert_serves(gateway)
    for connection in connections:
        reset(connection)
    assert_serves(gateway, scale.body)


def test_clients_that_never_read_their_large_replies(gateway, partner, scale):
    assert_serves(gateway)
    large, echo = partner.last.body.ljust(scale.body), partner.answer
    partner.answer = lambda request: Reply(large) if request.target == "/large" else echo(request)
    connections = [sent(gateway, head("/partner/large", 0)) for _ in range(CLIENTS)]
    eventually(lambda: len(partner.received) > CLIENTS)
    eventually(lambda: select.select(connections, [], [], 0)[0] and is_idle(gateway))
    assert_serves(gateway)
    for connection in connections:
        reset(connection)
    assert gateway.send("/partner/large").json() == [EMAIL]


def test_many_small_files_that_inflate(gateway, scale):
    file = package(" " * 4 * scale.body)
    with ThreadPoolExecutor(CLIENTS // 4) as pool:
        send = gateway.send
        replies = pool.map(
            lambda _: send("/partner", data=file, headers={"Content-Type": DOCX}, timeout=200),
            range(CLIENTS // 4),
        )
        assert all(reply.ok for reply in replies)


def test_more_connections_than_descriptors(gateway):
    assert_serves(gateway)
    limit = descriptors(gateway) + 20
    resource.prlimit(gateway.process.pid, resource.RLIMIT_NOFILE, (limit, limit))
    with ExitStack() as connections:
        for _ in range(100):
            connections.enter_context(sockets.connect(gateway))
        eventually(lambda: descriptors(gateway) == limit)
        assert_serves(gateway)
    eventually(lambda: descriptors(gateway) < limit - 10)
    gateway.session.close()
    eventually(lambda: gateway.send("/partner").ok)
