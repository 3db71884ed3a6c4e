"""Runs the real binary on a configuration and a state of its own."""

import json
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

import requests

from . import leaks

BINARY = os.environ.get("MASKGATE_BIN", str(Path(__file__).parents[2] / "target/debug/maskgate"))
AGENT_KEY = "key-of-the-support-agent"
OPERATOR_KEY = "key-of-the-admin-operator"
TOKEN = re.compile(r"\[[A-Z_]+_[0-9a-z]{12}\]")

BASE = """
[listen]
proxy = "127.0.0.1:0"
admin = "127.0.0.1:0"

[operators.admin]
key_env = "OPERATOR_KEY"
role = "admin"

[agents.support]
key_env = "AGENT_KEY"
"""


class Gateway:
    """`config` follows the table of the agent `support`, so bare keys at its start are that agent's."""

    def __init__(
        self, folder: Path, config: str, env: dict[str, str] | None = None, listen: str = ""
    ) -> None:
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.config, self.state, self.log = folder / "maskgate.toml", folder / "state", folder / "log"
        self.config.write_text(BASE.replace("[listen]", f"[listen]\n{listen}".strip()) + config)
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "RUST_LOG": "trace",
            "MASKGATE_CONFIG": str(self.config),
            "MASKGATE_STATE": str(self.state),
            "AGENT_KEY": AGENT_KEY,
            "OPERATOR_KEY": OPERATOR_KEY,
            **(env or {}),
        }
        self.process: subprocess.Popen[str] | None = None
        self.url = self.admin_url = ""
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.hooks["response"].append(self._keep_error)
        # The errors, metrics and attestations that it has shown.
        self.shown: list[leaks.Place] = []

    def start(self) -> "Gateway":
        assert self.try_start(), self.log.read_text()
        return self

    def try_start(self) -> bool:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [BINARY, "serve"], env=self.env, stdout=subprocess.PIPE, stderr=log, text=True
            )
        assert self.process.stdout
        urls = re.findall(r"https?://[\d.:]+", self.process.stdout.readline())
        self.url, self.admin_url = urls or ("", "")
        return bool(urls)

    def stop(self) -> None:
        """Kills it, and fails if a planted value or a key is in anything that it wrote or showed."""
        for route in ["/metrics", "/v1/attestations?newest_first=true&limit=1000"] if self.process else []:
            with suppress(requests.RequestException):
                self.shown.append((route, self.admin("GET", route, timeout=10).content))
        self.kill()
        places = [*self.shown, *leaks.files(self.log, self.state)]
        assert not (found := leaks.found(places, AGENT_KEY, OPERATOR_KEY)), found

    def kill(self) -> None:
        """So that nothing a test sees afterwards depends on a clean exit."""
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None

    def restart(self) -> None:
        self.kill()
        self.start()

    @property
    def proxy_url(self) -> str:
        return self.url.replace("://", f"://support:{AGENT_KEY}@")

    def ca_file(self) -> Path:
        path = self.folder / "ca.pem"
        if not path.exists():
            path.write_text(self.command("ca").stdout)
        return path

    def command(
        self, *arguments: str, check: bool = True, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        options = {"env": self.env, "timeout": 120, **options}
        done = subprocess.run([BINARY, *arguments], capture_output=True, text=True, check=False, **options)
        # `run` passes on what its command says.
        if done.returncode and "run" not in arguments:
            self.shown.append((f"the error of `{arguments[0]}`", done.stderr.encode()))
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done

    def send(self, path: str, method: str = "POST", **options: Any) -> requests.Response:
        """A request by the agent to the reverse proxy."""
        headers = {"Maskgate-Key": AGENT_KEY, **options.pop("headers", {})}
        options = {"timeout": 60, "allow_redirects": False, **options}
        return self.session.request(method, self.url + path, headers=headers, **options)

    def forward(self, url: str, method: str = "POST", **options: Any) -> requests.Response:
        """A request by the agent through the forward proxy."""
        proxies = {"http": self.proxy_url, "https": self.proxy_url}
        verify = str(self.ca_file()) if url.startswith("https:") else True
        options = {"timeout": 60, "allow_redirects": False, "proxies": proxies, "verify": verify, **options}
        return self.session.request(method, url, **options)

    def admin(self, method: str, path: str, key: str = OPERATOR_KEY, **options: Any) -> requests.Response:
        headers = {"Authorization": f"Bearer {key}"}
        options = {"timeout": 60, **options}
        return self.session.request(method, self.admin_url + path, headers=headers, **options)

    def register(self, subject: str, **values: str) -> str:
        """Gives the subject one value of each kind, and returns their pseudonym."""
        document = {"values": {kind: [value] for kind, value in values.items()}}
        reply = self.admin("PUT", f"/v1/subjects/{subject}", json=document)
        assert reply.status_code == 200, reply.text
        return str(reply.json()["pseudonym"])

    def grant(self, subject: str, *kinds: str, **terms: Any) -> str:
        """Records a grant, by default to `partner` for `support`, and returns its id."""
        terms = {"subject": subject, "recipient": "partner", "purpose": "support", "kinds": kinds, **terms}
        reply = self.admin("POST", "/v1/grants", json=terms)
        assert reply.status_code == 201, reply.text
        return str(reply.json()["id"])

    def record(self, reply: Any) -> Any:
        """The record that a reply names."""
        return self.admin("GET", f"/v1/attestations/{reply.headers['Maskgate-Attestation']}").json()["record"]

    def records(self, outcomes: bool = False) -> list[Any]:
        """Those of outcomes come at a time of their own, so they are left out unless asked for."""
        listing = json.loads(self.command("audit", "list", "--json", "--limit", "100000").stdout)
        records = (attestation["record"] for attestation in listing["items"])
        return [record for record in records if outcomes or record["event"] != "outcomes"]

    def _keep_error(self, reply: requests.Response, **_: Any) -> None:
        if refusal(reply) or (not reply.ok and reply.url.startswith(self.admin_url + "/")):
            self.shown.append((f"an error {reply.status_code}", str(reply.headers).encode() + reply.content))


def refusal(reply: Any) -> str | None:
    """The code of the gateway's refusal, if the reply is one."""
    return reply.headers.get("Maskgate-Refusal")
