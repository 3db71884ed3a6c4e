"""Stands before PostgreSQL, and cuts the connection at a chosen message."""

import contextlib
import select
import socket
import socketserver
import threading


class Relay(socketserver.ThreadingTCPServer):
    """It is steered like a `Disk`. A commit is a sync, and any other message a write."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.beyond, self.port = port, self.server_address[1]
        self.lock, self.sort, self.countdown, self.way = threading.Lock(), None, 0, None
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def fail(self, sort, number, way):
        with self.lock:
            self.sort, self.countdown, self.way = sort, number, way

    def mend(self):
        with self.lock:
            self.sort = None
            return self.countdown <= 0

    def fault(self, message):
        with self.lock:
            if self.sort != ("sync" if b"COMMIT\0" in message else "write"):
                return None
            self.countdown -= 1
            return self.way if self.countdown == 0 else None


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.server.beyond)) as far:
            other = {self.request: far, far: self.request}
            for side in other:
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while message := (side := select.select(list(other), [], [])[0][0]).recv(1 << 20):
                way = self.server.fault(message) if side is self.request else None
                if way != "lost":
                    other[side].sendall(message)
                if way == "saved":
                    far.recv(1 << 20)
                if way:
                    return
