"""No peer that goes silent holds anything for ever."""

import contextlib
import fcntl
import itertools
import os
import subprocess
import time

import pytest
import requests
from websockets import ConnectionClosed

from harness import AGENT_KEY, BINARY, Reply, refusal, sockets

from .support import authority, eventually, metric

SHORT = '[timeouts]\nconnect = "1s"\nreply = "1s"\nidle = "2s"\n'


def test_a_recipient_that_never_answers(gateway_for, silent):
    reply = gateway_for(silent, SHORT).send("/partner", timeout=10)
    assert refusal(reply) == "upstream_failed" and "no reply in time" in reply.text


@pytest.mark.parametrize("who", ["recipient", "outbound proxy"])
def test_a_handshake_that_never_ends(gateway_for, silent, who):
    proxy = f'[outbound]\nproxy = "{silent.url}"\ndirect = []' * (who != "recipient")
    silent.url = silent.url.replace("http", "https")
    reply = gateway_for(silent, f'[timeouts]\nconnect = "1s"\n{proxy}').send("/partner", timeout=10)
    assert refusal(reply) == "upstream_failed" and "timed out" in reply.text


@pytest.mark.parametrize("label", ["text/event-stream", "application/octet-stream"])
def test_a_reply_that_stalls_is_cut_and_one_that_trickles_is_not(gateway_for, partner, label):
    def pieces(pause):
        for _ in range(24):
            yield b"data: a\n\n"
            time.sleep(pause)

    partner.answer = lambda request: Reply(pieces(float(request.body)), label)
    gateway = gateway_for(partner, SHORT)
    assert gateway.send("/partner", data="0.1").content == b"data: a\n\n" * 24
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        gateway.send("/partner", data="1.8")


def test_an_agent_that_stops_reading(gateway_for, partner):
    partner.answer = lambda _: Reply(itertools.repeat(bytes(1 << 16), 2048), "application/octet-stream")
    gateway = gateway_for(partner, SHORT)
    with sockets.connect(gateway) as connection:
        head = ["GET /partner HTTP/1.1", "Host: gateway", f"Maskgate-Key: {AGENT_KEY}"]
        assert sockets.ask(connection, *head).status == 200
        assert metric(gateway, "open_streams", sort="reply") == 1
        eventually(lambda: metric(gateway, "open_streams", sort="reply") == 0)


@pytest.mark.parametrize("sort", ["http2", "tunnel", "tls"])
def test_a_connection_on_which_nothing_moves(gateway_for, silent, certificates, sort):
    gateway = gateway_for(silent, "tunnel = true\n" + SHORT + certificates.table("proxy") * (sort == "tls"))
    started = time.monotonic()
    opened = sockets.tunnel(gateway, authority(silent.url)) if sort == "tunnel" else sockets.connect(gateway)
    with opened, contextlib.suppress(ConnectionResetError):
        if sort == "http2":
            opened.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0]))
        while opened.recv(1024):
            pass
    assert 1.5 < time.monotonic() - started < 10


def test_a_silent_websocket(gateway_for, talker):
    with talker.connect(gateway_for(talker, SHORT)) as socket:
        for _ in range(4):
            time.sleep(0.7)
            socket.send("still here")
            assert socket.recv(10) == "still here"
        with pytest.raises(ConnectionClosed):
            socket.recv(10)


@pytest.mark.parametrize(
    ("locked", "command"),
    [
        ("state", "ca"),
        (".", "agent add other"),
        ("state/runs", "run true"),
        ("state/exchanges.lock", "serve"),
    ],
)
def test_a_lock_that_another_process_never_gives_up(gateway, program, locked, command):
    gateway.command("run", "true")
    gateway.stop()
    holder = os.open(gateway.folder / locked, os.O_RDONLY)
    fcntl.flock(holder, fcntl.LOCK_EX)
    hurried = [program("faketime"), "-f", "+0 x20", BINARY, *command.split()]
    done = subprocess.run(hurried, env=gateway.env, capture_output=True, text=True, timeout=120)
    os.close(holder)
    assert done.returncode == 1 and "locked for 30 seconds" in done.stderr
