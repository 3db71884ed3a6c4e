"""The agent. It files documents by their topics, and never learns a name, a path or an id."""

from typing import Any

from loopback import call

FOLDERS = {"invoice": "Invoices", "contract": "Contracts"}


class Organiser:
    def __init__(self, proxy: str, key: str) -> None:
        self.proxy, self.key = proxy, {"Maskgate-Key": key}
        self.seen: list[Any] = []

    def send(self, method: str, path: str, body: Any = None) -> Any:
        self.seen.append(call(method, self.proxy + path, self.key, body)[1])
        return self.seen[-1]

    def plan(self) -> Any:
        """Submits a move for each document, with its undo, and returns the hold."""
        items = []
        for number, file in enumerate(self.send("GET", "/archive/files")):
            folder = next(
                (FOLDERS[topic] for topic in self.topics(file, number) if topic in FOLDERS), "Other"
            )
            items.append(move(file, folder) | {"undo": move(file, file["folder"])})
        return self.send("POST", "/_maskgate/holds", {"items": items})

    def apply(self, hold: Any) -> Any:
        return self.send("POST", f"/_maskgate/holds/{hold['id']}/apply")

    def topics(self, file: Any, number: int) -> list[str]:
        blob = self.send("GET", f"/archive/files/{file['id']}/content")
        request = {
            "pointer_id": blob["pointer_id"],
            "input_class": blob["class"],
            "justification": "To choose a folder for this document",
            "session_id": "spring-clean",
            "run_id": "1",
            "step_id": f"read-{number}",
        }
        return list(self.send("POST", "/_maskgate/quarantine/summarize_message", request)["output"]["topics"])


def move(file: Any, folder: str) -> dict[str, Any]:
    return {
        "method": "POST",
        "url": f"/archive/files/{file['id']}/move",
        "headers": {"If-Match": f'"{file["etag"]}"'},
        "json": {"to": folder},
    }
