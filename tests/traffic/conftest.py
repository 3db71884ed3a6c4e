import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from harness import AGENT_KEY, BINARY

NODE_MODULES = Path(__file__).parents[2] / "target/node/node_modules"


@pytest.fixture(autouse=True)
def no_ambient_proxy(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def node_modules():
    if not (NODE_MODULES / "openai").exists():
        pytest.skip("the clients of tests/traffic/package.json are not installed in target/node")
    return NODE_MODULES


@pytest.fixture(params=["reverse", "forward"])
def door(request, make_partner, gateway_for, monkeypatch):
    """Puts a gateway before a new partner. Gives both, and the URL at which clients reach the partner."""

    def make(answer, more=""):
        partner = make_partner(answer, tls=request.param == "forward")
        if request.param == "reverse":
            credential = 'credential = { header = "Authorization", value_env = "PARTNER_AUTH" }\n'
            gateway = gateway_for(partner, credential + more, env={"PARTNER_AUTH": "Bearer partner-key"})
            return gateway, partner, f"{gateway.url}/partner", AGENT_KEY
        gateway = gateway_for(partner, more)
        monkeypatch.setenv("HTTPS_PROXY", gateway.proxy_url)
        monkeypatch.setenv("NODE_USE_ENV_PROXY", "1")
        for name in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"):
            monkeypatch.setenv(name, str(gateway.ca_file()))
        return gateway, partner, partner.url, "dummy"

    return make


@pytest.fixture
def serve_app():
    """Serves the ASGI application that a function makes from its URL, and records what it receives."""
    uvicorn = pytest.importorskip("uvicorn")
    running = []

    def serve(make_app):
        listener = socket.create_server(("127.0.0.1", 0))
        recorder = Recorder(f"http://127.0.0.1:{listener.getsockname()[1]}", make_app)
        config = uvicorn.Config(recorder, log_config=None, timeout_graceful_shutdown=1, interface="asgi3")
        server = uvicorn.Server(config)
        running.append((server, threading.Thread(target=server.run, args=([listener],), daemon=True)))
        running[-1][1].start()
        return recorder

    yield serve
    for server, thread in running:
        server.should_exit = True
        thread.join(10)


class Recorder:
    ca_file = None

    def __init__(self, url, make_app):
        self.url, self.app, self.seen = url, make_app(url), bytearray()

    async def __call__(self, scope, receive, send):
        async def recording():
            message = await receive()
            self.seen += message.get("body", b"")
            return message

        self.seen += repr([scope.get(part) for part in ("path", "query_string", "headers")]).encode()
        await self.app(scope, recording, send)

    def saw(self, value):
        return value.encode() in self.seen


@pytest.fixture
def shell(tmp_path):
    """Runs a script in a folder of its own, with `maskgate` on the path and only a gateway's environment."""
    work, programs = tmp_path / "work", tmp_path / "bin"
    work.mkdir()
    programs.mkdir()
    (programs / "maskgate").symlink_to(Path(BINARY).resolve())
    path = os.pathsep.join(map(str, [programs, NODE_MODULES / ".bin", Path(sys.executable).parent]))

    def run(gateway, script, check=True, **env):
        env = {**gateway.env, "PATH": path + os.pathsep + gateway.env["PATH"], **env}
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 100}
        done = subprocess.run(["sh", "-ec", script], cwd=work, env=env, check=False, **options)
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done

    run.folder = work
    return run


@pytest.fixture
def socket_partner(tmp_path):
    pytest.importorskip("websockets")
    from .socket_partner import SocketPartner

    partners = []

    def make(answer=lambda message: [message], tls=False):
        partners.append(SocketPartner(answer, tmp_path / "socket-partner.pem" if tls else None))
        return partners[-1]

    yield make
    for partner in partners:
        partner.server.shutdown()
