"""What becomes of a file that cannot be inspected."""

import base64
import json
import re

import pytest

from harness import refusal

IMAGE = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(range(256))).decode()
POINTER = re.compile("q_[0-9a-f]{32}")
TURNS = {
    "/v1/chat/completions": {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{IMAGE}"}},
    "/v1/messages": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": IMAGE}},
}


def send(gateway, path="/v1/messages", **headers):
    body = {"model": "m", "messages": [{"role": "user", "content": [TURNS[path]]}]}
    return gateway.send(f"/partner{path}", json=body, headers=headers)


def blobs(gateway):
    return [blob["pointer_id"] for blob in gateway.admin("GET", "/v1/quarantine").json()["items"]]


def test_by_default_it_is_quarantined_once_and_the_exchange_is_refused(gateway, partner):
    replies = [send(gateway) for _ in range(2)]
    assert [refusal(reply) for reply in replies] == ["unreadable"] * 2 and not partner.received
    assert [POINTER.findall(reply.text)[0] for reply in replies] == blobs(gateway) * 2
    assert gateway.record(replies[1])["pointers"] == blobs(gateway)


@pytest.mark.parametrize("path", TURNS)
def test_with_replace_the_recipient_gets_a_stable_note_with_the_pointer(gateway_for, partner, path):
    gateway = gateway_for(partner, 'unreadable = "replace"')
    reply = send(gateway, path)
    gateway.restart()
    send(gateway, path)

    [part] = partner.last.json()["messages"][0]["content"]
    assert part["type"] == "text" and "image/png" in part["text"] and not partner.saw(IMAGE)
    assert partner.received[0].body == partner.last.body
    assert POINTER.findall(part["text"]) == blobs(gateway) == gateway.record(reply)["pointers"]
    send(gateway, path, **{"Maskgate-Conversation": "another"})
    assert len(blobs(gateway)) == 2


def test_no_pointer_is_taken_for_a_finding(gateway_for, partner):
    gateway = gateway_for(partner, 'unreadable = "replace"')
    files = [base64.b64encode(base64.b64decode(IMAGE) + bytes([number])).decode() for number in range(256)]
    parts = [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{file}"}} for file in files]
    reply = gateway.send(
        "/partner/v1/chat/completions", json={"messages": [{"role": "user", "content": parts}]}
    )
    assert (
        len(set(POINTER.findall(partner.last.body.decode()))) == 256 and not gateway.record(reply)["findings"]
    )


def test_a_dry_run_and_an_observed_exchange_keep_nothing(gateway_for, partner):
    gateway = gateway_for(partner, 'mode = "observe"')
    assert send(gateway).ok and partner.saw(IMAGE)
    gateway.command("recipient", "update", "partner", "--mode", "enforce")
    dry_run = gateway.send("/_maskgate/mask?recipient=partner&dry_run", data=base64.b64decode(IMAGE))
    assert dry_run.json()["refusal"] == "unreadable" and blobs(gateway) == []


def test_the_first_configuration_replaces_for_model_providers_alone(make_gateway):
    gateway = make_gateway("", start=False)
    gateway.config.unlink()
    gateway.command("subject", "add", "quinn", "email=qt@example.test")
    policy = json.loads(gateway.command("audit", "policy", gateway.records()[0]["policy"]).stdout)
    replacing = {name for name, one in policy["recipients"].items() if one["replaces_unreadable"]}
    assert replacing == {"anthropic", "openai", "chatgpt", "gemini"}
