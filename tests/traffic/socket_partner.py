"""A loopback WebSocket server that records what it receives and answers as a test tells it to."""

import contextlib
import threading

from websockets import ConnectionClosed
from websockets.sync.server import serve

from harness.partner import tls_context


class SocketPartner:
    """`answer` takes a message and gives those to send back."""

    def __init__(self, answer, ca_file):
        self.answer, self.ca_file = answer, ca_file
        self.handshakes, self.messages, self.connections = [], [], []
        self.closed = threading.Event()
        context = ca_file and tls_context(ca_file)
        self.server = serve(self._talk, "127.0.0.1", 0, ssl=context, select_subprotocol=_first, max_size=None)
        self.url = f"{'https' if ca_file else 'http'}://127.0.0.1:{self.server.socket.getsockname()[1]}"
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def saw(self, value):
        return value in repr([self.handshakes, self.messages])

    def _talk(self, connection):
        self.connections.append(connection)
        self.handshakes.append(connection.request)
        with contextlib.suppress(ConnectionClosed):
            for message in connection:
                self.messages.append(message)
                for reply in self.answer(message):
                    connection.send(reply)
        self.closed.set()


def _first(connection, offered):
    return offered[0] if offered else None
