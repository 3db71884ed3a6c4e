"""The recipient of timed requests: nginx, which reads each body whole and gives one short completion.

Under `/echo/` it gives the body back instead, and under `/events/` it does so as an event stream.
"""

import json
import ssl
import subprocess
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from .rig import HOST, PATIENCE_SECONDS, Rig, load_echo_module, serve_nginx, unused_port

MESSAGE = {"role": "assistant", "content": "The order is on its way."}
COMPLETION = {
    "id": "chatcmpl-bench",
    "object": "chat.completion",
    "model": "bench",
    "choices": [{"index": 0, "message": MESSAGE, "finish_reason": "stop"}],
}


@dataclass
class Upstream:
    folder: Path
    port: int
    tls_port: int
    status_requests: int = 0

    @property
    def certificate(self) -> Path:
        return self.folder / "certificate.pem"

    def server_context(self) -> ssl.SSLContext:
        """For another recipient that is trusted as this one is."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.folder / "key.pem")
        return context

    def arrived(self) -> int:
        """How many requests the proxies have sent here."""
        self.status_requests += 1
        with closing(HTTPConnection(HOST, self.port, PATIENCE_SECONDS)) as connection:
            connection.request("GET", "/status")
            return int(connection.getresponse().read().splitlines()[2].split()[2]) - self.status_requests

    def bodies_during(self, send: Callable[[], object]) -> list[bytes]:
        switch = self.folder / "keep-bodies"
        switch.touch()
        try:
            send()
        finally:
            switch.unlink()
        files = list((self.folder / "kept").iterdir())
        bodies = [file.read_bytes() for file in files]
        for file in files:
            file.unlink()
        return bodies


@contextmanager
def start(rig: Rig) -> Iterator[Upstream]:
    upstream = Upstream(rig.folder(), unused_port(), unused_port())
    self_sign = (
        "req -x509 -days 1 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=upstream "
        f"-addext subjectAltName=IP:{HOST} -addext basicConstraints=CA:FALSE "
        f"-keyout key.pem -out {upstream.certificate.name}"
    )
    subprocess.run(
        [rig.programs["openssl"], *self_sign.split()], cwd=upstream.folder, check=True, capture_output=True
    )
    http = f"""
        server {{
            listen {HOST}:{upstream.port};
            listen {HOST}:{upstream.tls_port} ssl;
            ssl_protocols TLSv1.2 TLSv1.3;
            ssl_certificate {upstream.certificate.name};
            ssl_certificate_key key.pem;
            default_type application/json;
            client_max_body_size 0;
            large_client_header_buffers 4 64k;
            location = /status {{ stub_status; }}
            location / {{
                if (-f keep-bodies) {{ rewrite ^ /keep last; }}
                echo_read_request_body;
                echo_exec /completion;
            }}
            location /echo/ {{
                if (-f keep-bodies) {{ rewrite ^ /keep last; }}
                echo_read_request_body;
                echo_request_body;
            }}
            location /events/ {{
                default_type text/event-stream;
                echo_read_request_body;
                echo_request_body;
            }}
            location = /keep {{
                client_body_temp_path kept;
                client_body_in_file_only on;
                echo_read_request_body;
                echo_exec /completion;
            }}
            location = /completion {{ return 200 '{json.dumps(COMPLETION)}'; }}
        }}"""
    echo = load_echo_module(rig.programs["nginx"])
    with serve_nginx(rig, upstream.folder, rig.load_core, upstream.port, http, echo):
        yield upstream
