"""An agent's rate, and its number of requests at once."""

import json
import time

import openai
import pytest

from harness import AGENT_KEY, Reply, refusal, sockets

from .support import authority, eventually


def test_past_its_rate_an_agent_is_told_when_to_retry_and_others_go_on(limited, partner):
    gateway = limited(
        partner, "per_minute = 2", '[agents.other]\nkey_env = "OTHER"', env={"OTHER": "other-key"}
    )
    *passed, refused = (gateway.send("/partner") for _ in range(3))

    assert all(reply.ok for reply in passed) and len(partner.received) == 2
    assert (refused.status_code, refusal(refused)) == (429, "rate_limited")
    assert 20 <= int(refused.headers["Retry-After"]) <= 30
    assert gateway.record(refused)["refusal"] == "rate_limited"
    assert gateway.send("/partner", headers={"Maskgate-Key": "other-key"}).ok

    assert gateway.admin("POST", "/v1/reload").ok
    for path in ("/partner/v1/responses", "/partner/v1/messages", "/_maskgate/quarantine"):
        assert gateway.send(path, json={}, headers={"anthropic-version": "2023-06-01"}).status_code == 429


def test_an_sdk_waits_and_succeeds(limited, partner):
    partner.answer = lambda _: Reply(json.dumps({"id": "answer", "choices": []}).encode())
    gateway = limited(partner, "per_minute = 30\nburst = 1")
    client = openai.OpenAI(
        base_url=f"{gateway.url}/partner/v1",
        api_key="none",
        default_headers={"Maskgate-Key": AGENT_KEY},
        http_client=openai.DefaultHttpxClient(trust_env=False),
    )
    started = time.monotonic()
    assert [client.chat.completions.create(model="m", messages=[]).id for _ in range(2)] == ["answer"] * 2
    assert time.monotonic() - started >= 2


def test_an_exchange_that_is_decided_again_counts_once(limited, partner):
    gateway = limited(partner, "per_minute = 2\nconcurrent = 1")
    assert gateway.send("/partner").ok
    gateway.command("agent", "add", "another")
    assert gateway.send("/partner").ok


@pytest.mark.parametrize("ending", ["is read", "is dropped"])
def test_a_stream_takes_a_slot_until_it_ends(limited, partner, gate, ending):
    gateway = limited(partner, "concurrent = 1")
    assert all(gateway.send("/partner").ok for _ in range(20))
    stream = gateway.send("/partner/stream", stream=True)
    refused = gateway.send("/partner")
    assert (refusal(refused), refused.headers["Retry-After"]) == ("rate_limited", "1")

    if ending == "is read":
        gate.set()
        assert stream.content
    stream.close()
    eventually(lambda: gateway.send("/partner").ok)


def test_a_websocket_takes_one_slot_and_its_messages_count_toward_the_rate(limited, talker):
    gateway = limited(talker, "concurrent = 1\nper_minute = 3")
    with talker.connect(gateway) as socket:
        assert "`concurrent`" in gateway.send("/partner").text
        answers = [socket.send("hello") or socket.recv(10) for _ in range(3)]
    assert answers[:2] == ["hello"] * 2 and json.loads(answers[2])["code"] == "rate_limited"


def test_an_unread_tunnel_takes_a_slot(limited, partner):
    gateway = limited(partner, "concurrent = 1", "tunnel = true")
    with sockets.tunnel(gateway, authority(partner.url)):
        assert refusal(gateway.send("/partner")) == "rate_limited"
    eventually(lambda: gateway.send("/partner").ok)
