"""The proxies under test.

maskgate has one agent, one recipient and otherwise its defaults: it checks consent, runs every detector,
and syncs an attestation for each exchange. nginx only forwards. A peer is set to find the kinds that the
bodies plant, and to log nothing for each request; `guardrail` masks one way, and `cloakpipe` restores.

`maskgate-tls` is maskgate as a forward proxy: it ends TLS inside a CONNECT tunnel, and speaks TLS to the
upstream as well.
"""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

from . import tunnel
from .rig import HOST, Rig, Server, serve, serve_nginx, unused_port
from .upstream import Upstream

PEERS = ("guardrail", "cloakpipe")
TUNNELLED = "maskgate-tls"
NAMES = ("nginx", *PEERS, "maskgate", TUNNELLED)
# maskgate takes the first segment for the recipient's name, so one path serves every proxy.
PATH = "/v1/chat/completions"
AGENT_KEY = secrets.token_urlsafe(32)
CREDENTIALS = f"bench:{AGENT_KEY}"
HEADERS = {"Authorization": "Bearer none", "Maskgate-Key": AGENT_KEY}


def start(rig: Rig, name: str, upstream: Upstream) -> AbstractContextManager[Server]:
    if name == TUNNELLED:
        return tunnelled(rig, upstream)
    plain = {"nginx": nginx, "guardrail": guardrail, "cloakpipe": cloakpipe, "maskgate": maskgate}
    return plain[name](rig, upstream.port)


def maskgate(
    rig: Rig,
    upstream: int,
    ca: Path | None = None,
    settings: str = "",
    prefix: str = "v1",
    folder: Path | None = None,
    agent: str = "",
    env: Mapping[str, str] | None = None,
    admin: int | None = None,
    on_both_cores: bool = False,
) -> AbstractContextManager[Server]:
    """`settings` are the recipient's. The file is written at once, and the server starts on entry."""
    folder, port = folder or rig.folder(), unused_port()
    (folder / "maskgate.toml").write_text(f"""
        [listen]
        proxy = "{HOST}:{port}"
        admin = "{HOST}:{admin or unused_port()}"
        [agents.bench]
        key_env = "AGENT_KEY"
        {agent}
        [recipients.v1]
        url = "{"https" if ca else "http"}://{HOST}:{upstream}/{prefix}"
        purposes = ["benchmark"]
        {f"ca_file = '{ca}'" if ca else ""}
        {settings}
        """)
    return serve(
        [*maskgate_command(rig), "serve"],
        folder,
        f"{rig.load_core},{rig.proxy_core}" if on_both_cores else rig.proxy_core,
        port,
        {"AGENT_KEY": AGENT_KEY, **(env or {})},
    )


def maskgate_command(rig: Rig, state: str = "state") -> list[str]:
    return [rig.programs["maskgate"], "--config", "maskgate.toml", "--state", state]


@contextmanager
def tunnelled(rig: Rig, upstream: Upstream) -> Iterator[Server]:
    with (
        maskgate(rig, upstream.tls_port, upstream.certificate) as server,
        tunnel.relay(server.port, upstream.tls_port, CREDENTIALS) as port,
    ):
        yield replace(server, port=port)


def nginx(rig: Rig, upstream: int, buffering: bool = True) -> AbstractContextManager[Server]:
    port = unused_port()
    http = f"""
        upstream recipient {{
            server {HOST}:{upstream};
            keepalive 256;
            keepalive_requests 1000000000;
        }}
        server {{
            listen {HOST}:{port};
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_buffering {"on" if buffering else "off"};
            location / {{ proxy_pass http://recipient; }}
        }}"""
    return serve_nginx(rig, rig.folder(), rig.proxy_core, port, http)


def guardrail(rig: Rig, upstream: int) -> AbstractContextManager[Server]:
    folder, port = rig.folder(), unused_port()
    (folder / "peer.toml").write_text(f"""
        [server]
        host = "{HOST}"
        port = {port}
        workers = 1
        [upstream]
        url = "http://{HOST}:{upstream}"
        [pipeline]
        request_stages = ["pii_redactor"]
        [stages.pii_redactor]
        entities = ["credit_card", "email", "ip_address", "phone"]
        [stages.regex_injection]
        enabled = false
        [observability]
        log_level = "error"
        """)
    command = [rig.programs["guardrail"], "run", "--config", "peer.toml"]
    return serve(command, folder, rig.proxy_core, port, {"RUST_LOG": "error"})


def cloakpipe(rig: Rig, upstream: int) -> AbstractContextManager[Server]:
    folder, port = rig.folder(), unused_port()
    (folder / "peer.toml").write_text(f"""
        [proxy]
        listen = "{HOST}:{port}"
        upstream = "http://{HOST}:{upstream}"
        [vault]
        path = "vault"
        [detection]
        dates = false
        emails = true
        financial = false
        ip_addresses = true
        phone_numbers = true
        secrets = false
        [[detection.custom.patterns]]
        name = "card"
        category = "CARD"
        regex = '[0-9]{{4}}(?: [0-9]{{4}}){{3}}'
        """)
    command = [rig.programs["cloakpipe"], "--config", "peer.toml", "start"]
    return serve(command, folder, rig.proxy_core, port, {"RUST_LOG": "error", "OPENAI_API_KEY": "none"})
