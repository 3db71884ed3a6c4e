"""A loopback echo server that speaks HTTP/2 over TLS, and nothing else."""

import socketserver
import ssl
import threading
from collections import defaultdict
from email.message import Message
from pathlib import Path

from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.events import DataReceived, RequestReceived, StreamEnded

from .partner import Received, tls_context


class Http2Partner(socketserver.ThreadingTCPServer):
    """Each reply must fit in one frame."""

    daemon_threads = True

    def __init__(self, ca_file: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.ca_file = ca_file
        self.received: list[Received] = []
        self.connections = 0
        self.context = tls_context(ca_file)
        self.context.set_alpn_protocols(["h2"])
        self.url = f"https://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    server: Http2Partner

    def handle(self) -> None:
        self.server.connections += 1
        with self.server.context.wrap_socket(self.request, server_side=True) as connection:
            self._serve(connection)

    def _serve(self, connection: ssl.SSLSocket) -> None:
        h2 = H2Connection(H2Configuration(client_side=False, header_encoding="utf-8"))
        h2.initiate_connection()
        heads, bodies = defaultdict(Message), defaultdict(bytes)
        while data := connection.recv(65536):
            for event in h2.receive_data(data):
                if isinstance(event, RequestReceived):
                    for name, value in event.headers:
                        heads[event.stream_id][name] = value
                elif isinstance(event, DataReceived):
                    bodies[event.stream_id] += event.data
                    h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                elif isinstance(event, StreamEnded):
                    head, body = heads[event.stream_id], bodies[event.stream_id]
                    self.server.received.append(Received(head[":method"], head[":path"], head, body))
                    h2.send_headers(
                        event.stream_id, [(":status", "200"), ("content-type", "application/json")]
                    )
                    h2.send_data(event.stream_id, body, end_stream=True)
            connection.sendall(h2.data_to_send())
