import json

import pytest


@pytest.fixture
def find(make_gateway):
    """Scans texts with the real binary. Each gives a list of kinds and values."""
    idle = make_gateway("", start=False)

    def scan(*texts):
        lines = "\n".join(json.dumps({"id": number, "text": text}) for number, text in enumerate(texts))
        rows = map(json.loads, idle.command("scan", "--jsonl", input=lines).stdout.splitlines())
        return [
            [(span["kind"], text.encode()[span["start"] : span["end"]].decode()) for span in row["spans"]]
            for text, row in zip(texts, rows, strict=True)
        ]

    return scan


@pytest.fixture
def sent(gateway, partner):
    """What the partner gets of a body, which must come back whole."""

    def send(body, content_type="text/plain; charset=utf-8", **headers):
        reply = gateway.send(
            "/partner", data=body.encode(), headers={"Content-Type": content_type, **headers}
        )
        assert (reply.status_code, reply.content.decode()) == (200, body)
        return partner.last.body.decode()

    return send
