"""Thinking returns to its issuer as it was issued, and to nobody else."""

import hashlib
import json

import pytest

from harness import AGENT_KEY, Reply
from harness.planted import EMAIL, OTHER_EMAIL

from .model import Say, Think, events_of, model
from .planted import tokens

anthropic = pytest.importorskip("anthropic")

# The model makes this up, and it looks personal.
INVENTED = "made.up@example.test"
SUBJECT = {"Maskgate-Subject": "s1"}


def signature(earlier, thinking):
    return hashlib.sha256(json.dumps([earlier, thinking], sort_keys=True).encode()).hexdigest()


def thinker(request, aside=""):
    """Binds a signature to its thinking and to every earlier message, and checks those that come back."""
    messages = request.json()["messages"]
    for at, block in thinking_in(messages):
        if block["signature"] != signature(messages[:at], block["thinking"]):
            return Reply(b'{"type":"error","error":{"message":"invalid signature"}}', status=400)
    thinking = f"About {messages[-1]['content']}\nPerhaps “{INVENTED}”."
    steps = [Think(thinking, signature(messages, thinking)), Say(f"Noted: {messages[-1]['content']}{aside}")]
    if request.json().get("stream"):
        return model(lambda request: steps)(request)
    block = {"type": "thinking", "thinking": thinking, "signature": steps[0].signature}
    content = [block, {"type": "text", "text": steps[1].text}]
    return Reply(json.dumps({"type": "message", "role": "assistant", "content": content}).encode())


def thinking_in(messages):
    lists = [
        (at, message["content"]) for at, message in enumerate(messages) if message["role"] == "assistant"
    ]
    return [(at, block) for at, blocks in lists for block in blocks if block["type"] == "thinking"]


@pytest.fixture
def partner(make_partner):
    return make_partner(thinker)


@pytest.fixture(params=["streamed", "whole"])
def ask(request):
    """Adds a turn to one conversation, and gives the model's text."""
    history = []

    def ask(gateway, question):
        headers = {"Maskgate-Key": AGENT_KEY, **SUBJECT}
        client = anthropic.Anthropic(base_url=f"{gateway.url}/partner", api_key="k", default_headers=headers)
        history.append({"role": "user", "content": question})
        if request.param == "whole":
            message = client.messages.create(model="m", max_tokens=99, messages=history)
        else:
            with client.messages.stream(model="m", max_tokens=99, messages=history) as stream:
                message = stream.get_final_message()
        history.append({"role": "assistant", "content": message.content})
        return message.content[-1].text

    return ask


def test_thinking_returns_as_it_was_issued_even_after_a_restart(ask, gateway, partner):
    assert ask(gateway, EMAIL) == f"Noted: {EMAIL}"
    assert ask(gateway, OTHER_EMAIL) == f"Noted: {OTHER_EMAIL}"
    gateway.restart()
    assert ask(gateway, "more") == "Noted: more"

    blocks = thinking_in(partner.last.json()["messages"])
    assert [(len(tokens(block["thinking"])), INVENTED in block["thinking"]) for _, block in blocks] == [
        (1, True)
    ] * 2
    assert len(partner.received) == 3
    assert not partner.saw(EMAIL)


def test_a_conversation_goes_on_when_the_model_writes_what_looks_personal(ask, gateway, partner):
    """The reply's text holds the invented address too, and later signatures cover that turn."""
    partner.answer = lambda request: thinker(request, f" Or {INVENTED}.")

    answers = [ask(gateway, text) for text in ("one", "two", "three")]

    assert answers == [f"Noted: {text} Or {INVENTED}." for text in ("one", "two", "three")]
    second, third = (request.json()["messages"] for request in partner.received[1:])
    assert third[: len(second)] == second


def test_a_withdrawal_drops_the_thinking_and_the_conversation_goes_on(ask, gateway_for, partner):
    gateway = gateway_for(partner, 'accepts = ["email"]\n')
    gateway.register("s1", email=EMAIL)
    gateway.grant("s1", "email")
    ask(gateway, EMAIL)
    ask(gateway, "more")
    assert EMAIL in thinking_in(partner.last.json()["messages"])[0][1]["thinking"]

    gateway.admin("DELETE", "/v1/grants?subject=s1").raise_for_status()
    partner.received.clear()

    assert [ask(gateway, text) for text in ("again", "last")] == ["Noted: again", "Noted: last"]
    assert not partner.saw(EMAIL)


def test_a_value_learnt_later_is_masked_and_the_conversation_goes_on(ask, gateway, partner):
    ask(gateway, "Look up zq81-vortex-4471 now")
    ask(gateway, "more")
    gateway.register("s1", account="zq81-vortex-4471")
    partner.received.clear()

    assert [ask(gateway, text) for text in ("again", "last")] == ["Noted: again", "Noted: last"]
    assert not partner.saw("vortex")


def test_thinking_has_no_exemption_at_another_recipient(make_partner, gateway_for, partner):
    other = make_partner()
    gateway = gateway_for(partner, f'[recipients.other]\nurl = "{other.url}"\npurposes = ["support"]\n')
    history = [{"role": "user", "content": "hello"}]
    content = gateway.send("/partner/v1/messages", json={"messages": history}).json()["content"]
    history.append({"role": "assistant", "content": content})

    gateway.send("/other/v1/messages", json={"messages": history}).raise_for_status()

    assert INVENTED in content[0]["thinking"]
    assert not other.saw(INVENTED)


def test_a_real_signature_does_not_cover_other_text(gateway, partner):
    history = [{"role": "user", "content": "hello"}]
    content = gateway.send("/partner/v1/messages", json={"messages": history}).json()["content"]
    content[0]["thinking"] += f" {EMAIL}"
    history += [{"role": "assistant", "content": content}, {"role": "user", "content": "more"}]

    gateway.send("/partner/v1/messages", json={"messages": history})

    assert len(partner.received) == 2
    assert not partner.saw(EMAIL)


def assistant(block):
    return {"messages": [{"role": "assistant", "content": [block, {"type": "text", "text": "Fine."}]}]}


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("/v1/messages", assistant({"type": "thinking", "thinking": EMAIL, "signature": "bWFkZSB1cA=="})),
        ("/v1/messages", assistant({"type": "thinking", "thinking": "", "signature": EMAIL})),
        ("/v1/messages", assistant({"type": "redacted_thinking", "data": EMAIL})),
        ("/v1/messages", assistant({"type": "compaction", "content": EMAIL, "signature": "bWFkZSB1cA=="})),
        ("/v1/responses", {"input": [{"type": "reasoning", "encrypted_content": EMAIL}]}),
        (
            "/v1/responses",
            {"input": [{"type": "reasoning", "summary": [{"text": EMAIL}], "encrypted_content": "x"}]},
        ),
        (
            "/v1beta/models/m:generateContent",
            {"contents": [{"parts": [{"text": EMAIL, "thoughtSignature": "eA=="}]}]},
        ),
        (
            "/v1beta/models/m:generateContent",
            {"contents": [{"parts": [{"text": "", "thoughtSignature": EMAIL}]}]},
        ),
        ("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"requestState": EMAIL}}),
    ],
)
def test_a_block_that_was_never_issued_gets_no_exemption(route, body, make_partner, gateway_for):
    partner = make_partner()

    reply = gateway_for(partner).send(f"/partner{route}", json=body)

    assert partner.received or "Maskgate-Refusal" in reply.headers
    assert not partner.saw(EMAIL)


# Opaque to the gateway, though it decodes to text with an address in it.
SEALED = "c2VhbGVkIGZvciBtYWRlLnVwQGV4YW1wbGUudGVzdCBieSB0aGUgbW9kZWw="


def test_encrypted_reasoning_returns_as_it_was_issued(make_partner, gateway_for):
    partner = make_partner(model(lambda request: [Think(f"{tokens(request.body)[0]} or {INVENTED}", SEALED)]))
    gateway = gateway_for(partner)
    history = [{"role": "user", "content": EMAIL}]
    stream = gateway.send("/partner/v1/responses", json={"input": history}).content
    [token] = tokens(partner.last.body)

    gateway.send(
        "/partner/v1/responses", json={"input": history + events_of(stream)[-1]["response"]["output"]}
    )

    item = partner.last.json()["input"][1]
    assert (item["summary"][0]["text"], item["encrypted_content"]) == (f"{token} or {INVENTED}", SEALED)


def test_a_signed_gemini_call_is_restored_and_returns_as_it_was_issued(make_partner, gateway_for):
    def part(to):
        return {"functionCall": {"name": "send", "args": {"to": to}}, "thoughtSignature": SEALED}

    def answer(request):
        content = {"role": "model", "parts": [part(tokens(request.body)[0])]}
        return Reply(json.dumps({"candidates": [{"content": content}]}).encode())

    partner = make_partner(answer)
    gateway, route = gateway_for(partner), "/partner/v1beta/models/m:generateContent"
    history = [{"role": "user", "parts": [{"text": EMAIL}]}]
    history.append(gateway.send(route, json={"contents": history}).json()["candidates"][0]["content"])

    gateway.send(route, json={"contents": history})

    assert history[1]["parts"] == [part(EMAIL)]
    assert partner.last.json()["contents"][1]["parts"] == [part(tokens(partner.received[0].body)[0])]
