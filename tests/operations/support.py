"""Loopback servers and readings that the tests of operations share."""

import contextlib
import select
import socket
import socketserver
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from harness import Reply


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return found


def metric(gateway, name, **labels):
    """Read by Prometheus's own parser, which refuses a page that breaks the format."""
    families = text_string_to_metric_families(gateway.admin("GET", "/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return sum(
        one.value
        for one in samples
        if one.name == f"maskgate_{name}" and labels.items() <= one.labels.items()
    )


def edit(gateway, old, new):
    assert old in gateway.config.read_text()
    gateway.config.write_text(gateway.config.read_text().replace(old, new, 1))


def authority(url):
    return urlsplit(url).netloc


class Gate:
    """For `/stream`, it answers with one event, and echoes the body in another once it is opened."""

    def __init__(self):
        self.opened = threading.Event()

    def __call__(self, request):
        def events():
            yield b"data: first\n\n"
            self.opened.wait(60)
            yield b"data: " + request.body + b"\n\n"

        return Reply(events(), "text/event-stream") if request.target == "/stream" else Reply(b"{}")


class Certificates:
    """A CA whose certificate is in `ca_file`."""

    def __init__(self, folder):
        folder.mkdir()
        self.folder, self.ca, self.ca_file = folder, trustme.CA(), str(folder / "ca.pem")
        self.ca.cert_pem.write_to_path(self.ca_file)

    def issue(self, stem, *names, **options):
        """Returns the files of the chain and of its key."""
        leaf = self.ca.issue_cert(*names, **options)
        files = str(self.folder / f"{stem}.pem"), str(self.folder / f"{stem}.key")
        leaf.cert_chain_pems[0].write_to_path(files[0])
        leaf.private_key_pem.write_to_path(files[1])
        return files

    def issue_for_uri(self, stem, uri):
        files = self.issue(stem, "unused.test")
        leaf = x509.load_pem_x509_certificate(Path(files[0]).read_bytes())
        period = leaf.not_valid_before_utc, leaf.not_valid_after_utc
        builder = x509.CertificateBuilder(leaf.issuer, leaf.subject, leaf.public_key(), 1, *period)
        builder = builder.add_extension(
            x509.SubjectAlternativeName([x509.UniformResourceIdentifier(uri)]), False
        )
        signer = serialization.load_pem_private_key(self.ca.private_key_pem.bytes(), None)
        Path(files[0]).write_bytes(
            builder.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
        )
        return files

    def table(self, listener, **options):
        cert, key = self.issue(listener, "127.0.0.1", **options)
        return f'[tls.{listener}]\ncert_file = "{cert}"\nkey_file = "{key}"\n'


class CorporateProxy(socketserver.ThreadingTCPServer):
    """Notes the head of each CONNECT and, whatever host that names, connects it to its port on loopback."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.heads, self.status = [], 200
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def targets(self):
        return {head.split()[1] for head in self.heads}


class _Relay(socketserver.StreamRequestHandler):
    def handle(self):
        head = b"".join(iter(self.rfile.readline, b"\r\n")).decode()
        self.server.heads.append(head)
        self.wfile.write(b"HTTP/1.1 %d Said\r\n\r\n" % self.server.status)
        if self.server.status != 200:
            return
        port = int(head.split()[1].rpartition(":")[2])
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as beyond:
            other = {self.request: beyond, beyond: self.request}
            while ready := select.select(list(other), [], [], 30)[0]:
                if not (data := ready[0].recv(65536)):
                    break
                other[ready[0]].sendall(data)
