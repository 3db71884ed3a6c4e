"""An agent's calls to the quarantine."""

import json
from pathlib import Path
from typing import Any

import jsonschema
import requests

from .gateway import AGENT_KEY, Gateway
from .planted import EMAIL, NAME, PHONE

CAPABILITIES = [
    "redact_message",
    "extract_entities",
    "summarize_message",
    "attachment_text",
    "verify_redaction",
    "declassify",
]
MESSAGE = (
    f"Hello, my name is {NAME}. The kettle arrived broken on Monday morning. "
    f"Write to {EMAIL} or ring {PHONE}."
)
OTHER_KEY, BARE_KEY = "key-of-the-other-agent", "key-of-the-bare-agent"
SCHEMA = json.loads((Path(__file__).parents[2] / "schemas/transformed.schema.json").read_text())


def put(gateway: Gateway, content: Any = MESSAGE, label: str = "text/plain", **query: str) -> Any:
    data = content.encode() if isinstance(content, str) else content
    query = {"session_id": "chat-1", **query}
    reply = gateway.send("/_maskgate/quarantine", data=data, params=query, headers={"Content-Type": label})
    assert reply.status_code == 201, reply.text
    return reply.json()


def call(
    gateway: Gateway, transform: str, blob: Any, key: str = AGENT_KEY, **fields: Any
) -> requests.Response:
    headers = {"Maskgate-Key": key, **fields.pop("headers", {})}
    request = {
        "pointer_id": blob["pointer_id"],
        "input_class": blob["class"],
        "justification": "To route the complaint",
        "session_id": "chat-1",
        "run_id": "run-1",
        "step_id": "step-1",
    }
    reply = gateway.send(f"/_maskgate/quarantine/{transform}", json=request | fields, headers=headers)
    if reply.status_code == 200:
        jsonschema.validate(reply.json(), SCHEMA)
    return reply


def output(gateway: Gateway, transform: str, blob: Any, **fields: Any) -> Any:
    reply = call(gateway, transform, blob, **fields)
    assert reply.status_code == 200 and reply.json()["class"] == "pii.redacted", reply.text
    return reply.json()["output"]
