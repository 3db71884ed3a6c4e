"""A stand-in for a document store, on loopback. The people in its files are invented."""

import hashlib
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

DOCUMENTS = {
    "f-70412": (
        "Scans 2026",
        "halvorsen-0311.txt",
        "Invoice for Ingrid Halvorsen. The invoice is due in May.",
    ),
    "f-70977": (
        "Scans 2026",
        "wieczorek-lease.txt",
        "This contract binds Tomasz Wieczorek, tw@example.test.",
    ),
    "f-71503": ("Desk of Ingrid", "scan-0042.txt", "Second invoice. Pay it to GB82WEST12345698765432."),
    "f-72260": ("Desk of Ingrid", "birthday-list.txt", "Ring Tomasz Wieczorek about cake."),
}


@dataclass
class File:
    folder: str
    name: str
    content: str

    @property
    def etag(self) -> str:
        return hashlib.sha256(self.content.encode()).hexdigest()[:16]


class FileService(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = {key: File(*document) for key, document in DOCUMENTS.items()}
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def paths(self) -> list[str]:
        return [f"{file.folder}/{file.name}" for file in self.files.values()]


class Handler(BaseHTTPRequestHandler):
    server: FileService

    def do_GET(self) -> None:
        """`/files` or `/files/ID/content`"""
        if self.path != "/files":
            return self.answer(200, self.file().content, "text/plain")
        listing = [
            {"id": key, "folder": file.folder, "name": file.name, "etag": file.etag}
            for key, file in self.server.files.items()
        ]
        self.answer(200, json.dumps(listing))

    def do_POST(self) -> None:
        """`/files/ID/move`"""
        move = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["If-Match"] != f'"{self.file().etag}"':
            return self.answer(412, "{}")
        self.file().folder = move["to"]
        self.answer(200, "{}")

    def file(self) -> File:
        return self.server.files[self.path.split("/")[2]]

    def answer(self, status: int, body: str, content_type: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass
