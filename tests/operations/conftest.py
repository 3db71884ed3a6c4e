import contextlib
import socket
import threading
from types import SimpleNamespace

import pytest
from websockets import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

from harness import AGENT_KEY

from .support import Certificates, Gate


@pytest.fixture
def gate(partner):
    partner.answer = Gate()
    yield partner.answer.opened
    partner.answer.opened.set()


@pytest.fixture
def certificates(tmp_path):
    return Certificates(tmp_path / "certificates")


@pytest.fixture
def silent():
    """A server whose connections open, and which never says a word."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.getsockname()[1]}", ca_file=None)


@pytest.fixture
def talker():
    """A partner that echoes WebSocket messages. `connect` reaches it through a gateway."""

    def echo(connection):
        with contextlib.suppress(ConnectionClosed):
            for message in connection:
                connection.send(message)

    def through(gateway):
        url, headers = gateway.url.replace("http", "ws") + "/partner", {"Maskgate-Key": AGENT_KEY}
        return connect(url, proxy=None, additional_headers=headers, close_timeout=1, ping_interval=None)

    with serve(echo, "127.0.0.1", 0, ping_interval=None) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.socket.getsockname()[1]}"
        yield SimpleNamespace(url=url, ca_file=None, connect=through)


@pytest.fixture
def limited(make_gateway):
    """Starts a gateway whose agent has the given settings."""

    def make(partner, agent, more="", **options):
        table = f'[recipients.partner]\nurl = "{partner.url}"\npurposes = ["support"]'
        return make_gateway(f"{agent}\n{table}\n{more}", **options)

    return make
