"""A stop lets what is under way end, within a limit."""

import subprocess

import pytest
import requests
from websockets import ConnectionClosed

from harness import AGENT_KEY, sockets
from harness.planted import EMAIL

from .support import authority, eventually


def is_closed(gateway):
    try:
        sockets.connect(gateway).close()
    except ConnectionError:
        return True


def drain(gateway):
    gateway.process.terminate()
    eventually(lambda: is_closed(gateway))


@pytest.mark.parametrize("mode", ["reverse", "intercepted"])
def test_a_stream_ends_restored_and_recorded_while_the_gateway_is_unready(
    gateway_for, make_partner, partner, gate, mode
):
    secure = make_partner(partner.answer, tls=True)
    gateway = gateway_for(secure)
    send, url = (gateway.send, "/partner") if mode == "reverse" else (gateway.forward, secure.url)
    stream = send(f"{url}/stream", data=EMAIL, stream=True)
    drain(gateway)

    assert gateway.admin("GET", "/readyz").status_code == 503
    assert gateway.admin("GET", "/healthz").ok and gateway.register("quinn", email="q@example.test")
    gate.set()
    assert stream.text == f"data: first\n\ndata: {EMAIL}\n\n"
    assert gateway.process.wait(10) == 0
    assert gateway.records(outcomes=True)[-1]["outcomes"][0]["restored"] == 1
    assert "cutting" not in gateway.log.read_text()


def test_a_stream_over_http2_ends_too(gateway, gate, program):
    curl = [
        program("curl"),
        "-sN",
        "--http2-prior-knowledge",
        "-H",
        f"Maskgate-Key: {AGENT_KEY}",
        "-d",
        EMAIL,
    ]
    with subprocess.Popen(
        [*curl, f"{gateway.url}/partner/stream"], env=gateway.env, stdout=subprocess.PIPE
    ) as agent:
        assert agent.stdout.readline() == b"data: first\n"
        drain(gateway)
        gate.set()
        assert agent.stdout.read() == f"\ndata: {EMAIL}\n\n".encode()
    assert agent.returncode == gateway.process.wait(10) == 0


def test_idle_connections_and_tunnels_do_not_hold_up_a_stop(gateway, partner):
    assert gateway.send("/partner").ok
    host = authority(partner.url)
    with sockets.connect(gateway), sockets.tunnel(gateway, host), sockets.tunnel(gateway, host) as used:
        assert sockets.ask(used, "GET / HTTP/1.1", f"Host: {host}").status == 200
        gateway.process.terminate()
        assert gateway.process.wait(10) == 0


@pytest.mark.parametrize(("limit", "signals"), [("1s", 1), ("10m", 2)])
def test_the_limit_or_a_second_signal_cuts_a_stream_visibly(gateway_for, partner, gate, limit, signals):
    gateway = gateway_for(partner, f'[timeouts]\ndrain = "{limit}"')
    stream = gateway.send("/partner/stream", data=EMAIL, stream=True)
    for _ in range(signals):
        drain(gateway)

    assert gateway.process.wait(10) == 0
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        _ = stream.content
    assert (
        gateway.records(outcomes=True)[-1]["outcomes"][0]["exchange"]
        == stream.headers["Maskgate-Attestation"]
    )


def test_a_websocket_goes_on_and_is_closed_as_going_away_at_the_limit(gateway_for, talker):
    gateway = gateway_for(talker, '[timeouts]\ndrain = "3s"')
    with talker.connect(gateway) as socket:
        drain(gateway)
        socket.send(EMAIL)
        assert socket.recv(10) == EMAIL
        with pytest.raises(ConnectionClosed) as closed:
            socket.recv(10)
    assert closed.value.rcvd.code == 1001
    assert gateway.process.wait(10) == 0


def test_an_unread_tunnel_goes_on_until_its_client_closes_it(gateway_for, partner):
    gateway, host = gateway_for(partner, "tunnel = true"), authority(partner.url)
    with sockets.tunnel(gateway, host) as tunnel:
        drain(gateway)
        with sockets.ask(tunnel, "GET / HTTP/1.1", f"Host: {host}") as reply:
            assert reply.status == 200
    assert gateway.process.wait(10) == 0


def test_new_requests_are_served_while_a_balancer_learns_of_the_stop(gateway_for, partner):
    gateway = gateway_for(partner, '[timeouts]\nunready = "3s"')
    gateway.process.terminate()
    eventually(lambda: gateway.admin("GET", "/readyz").status_code == 503)
    assert gateway.send("/partner").ok
    assert gateway.process.wait(10) == 0
