"""A note never takes a file's place where it could be kept as that file."""

import pytest

from harness import refusal
from harness.attaching import CARRIERS, b64, send_file

PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
REPLACE = 'unreadable = "replace"\n'


@pytest.mark.parametrize("way", ["body", "form", "mcp", "unknown route"])
def test_an_upload_is_refused(way, gateway_for, partner):
    reply, left = send_file(way, partner, gateway_for(partner, REPLACE), "image/png", PICTURE)

    assert (refusal(reply), left) == ("unreadable", None) and "quarantined as q_" in reply.text


@pytest.mark.parametrize("way", ["chat", "responses", "anthropic", "gemini", "a2a"])
def test_a_part_of_a_turn_gets_its_note(way, gateway_for, partner):
    route, around = CARRIERS[way]

    gateway_for(partner, REPLACE).send(
        f"/partner{route}", json={"model": "m", **around("image/png", b64(PICTURE))}
    )

    assert partner.saw("withheld a file of type image/png")
