"""Stand-ins for a shop's CRM, a model, a courier and the shop's own app. The customers are invented."""

import base64
import hmac
import json
import queue
from email.message import Message
from typing import Any

CUSTOMERS = {
    "c-1001": {
        "name": "Ingrid Halvorsen",
        "email": "ingrid.h@example.test",
        "address": "14 Orchard Lane, Leeds LS6 2QT",
    },
    "c-1002": {
        "name": "Tomasz Wieczorek",
        "email": "tw@example.test",
        "address": "82 Canal Street, Derby DE1 2RJ",
    },
}
REFERENCES = {"77-4410-A": "c-1001", "77-5923-B": "c-1002"}
TICKETS = {
    "1": {"ref": "77-4410-A", "text": "The kettle arrived broken. Please send another."},
    "2": {"ref": "77-5923-B", "text": "One cup was missing from the set."},
}


def crm(path: str, headers: Message, body: bytes) -> Any:
    _, table, key = path.split("/")
    return TICKETS[key] if table == "tickets" else CUSTOMERS.get(REFERENCES.get(key, ""), {})


def model(path: str, headers: Message, body: bytes) -> Any:
    """Always decides to send a replacement."""
    record = json.loads(json.loads(body)["messages"][-1]["content"])
    parcel = {"to": record["name"], "notify": record["email"], "address": record["address"]}
    tool_call = {"id": "1", "type": "function", "function": {"name": "ship", "arguments": json.dumps(parcel)}}
    return {"choices": [{"index": 0, "message": {"role": "assistant", "tool_calls": [tool_call]}}]}


def courier(path: str, headers: Message, body: bytes) -> Any:
    parcel = json.loads(body)
    return {"status": f"On its way to {parcel['to']} at {parcel['address']}"}


class App:
    """Hears of holds. A real one would mail each link to its customer."""

    def __init__(self, secret: str) -> None:
        self.secret = secret
        self.holds: queue.Queue[Any] = queue.Queue()

    def __call__(self, path: str, headers: Message, body: bytes) -> Any:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        signature = "v1," + base64.b64encode(hmac.digest(self.secret.encode(), signed, "sha256")).decode()
        notification = json.loads(body)
        if (
            hmac.compare_digest(signature, headers["webhook-signature"])
            and notification["type"] == "hold.opened"
        ):
            self.holds.put(notification["data"])
        return {}
