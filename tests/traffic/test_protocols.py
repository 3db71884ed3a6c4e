"""What each protocol's description adds to the generic walk."""

import base64
import hashlib
import json

import pytest

from harness import refusal
from harness.planted import CARD, EMAIL, SECRET

from .model import Call, events_of, model
from .planted import BLOCK_CARDS, PASSWORD, tokens, unnumbered

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
GEMINI = "/v1beta/models/m:generateContent"
# A user's term that also stands at structural positions.
WORD = "kestrel"
USER_DATA = {key: WORD for key in ("id", "name", "type", "model", "role", "signature", "encrypted_content")}


def bodies(data):
    """Requests with `WORD` at structural positions, and with `data` where user data goes."""
    call = {"id": WORD, "type": "function", "function": {"name": WORD, "arguments": json.dumps(data)}}
    use = {"type": "tool_use", "id": WORD, "name": WORD, "input": data}
    rpc = {"jsonrpc": "2.0", "id": WORD}
    message = {"messageId": WORD, "contextId": WORD, "taskId": WORD, "parts": [{"data": data}]}
    return {
        CHAT: {"model": WORD, "messages": [{"tool_calls": [call]}, {"tool_call_id": WORD}], "novel": data},
        RESPONSES: {
            "model": WORD,
            "previous_response_id": WORD,
            "input": [
                {"type": "function_call", "call_id": WORD, "name": WORD, "arguments": json.dumps(data)}
            ],
            "metadata": data,
        },
        MESSAGES: {"model": WORD, "messages": [{"content": [use, {"tool_use_id": WORD}]}], "novel": data},
        GEMINI: {"contents": [{"parts": [{"functionCall": {"id": WORD, "name": WORD, "args": data}}]}]},
        "/mcp": {**rpc, "method": "tools/call", "params": {"name": WORD, "arguments": data}},
        "/rpc": {**rpc, "method": "SendMessage", "params": {"message": message, "metadata": data}},
    }


@pytest.mark.parametrize("route", bodies({}))
def test_a_field_is_structural_by_its_position_and_not_its_name(route, gateway_for, partner):
    gateway = gateway_for(partner, f'[terms]\nmask = {{ project = ["{WORD}"] }}\n')

    gateway.send(f"/partner{route}", json=bodies(USER_DATA)[route])

    assert (
        json.loads(unnumbered(partner.last.body.decode()))
        == bodies(dict.fromkeys(USER_DATA, "[PROJECT]"))[route]
    )


@pytest.mark.parametrize("route", bodies({}))
def test_a_structural_position_is_no_way_out_for_a_value(route, gateway, partner):
    body = json.dumps(bodies({})[route]).replace(WORD, f"write to {EMAIL}")

    reply = gateway.send(f"/partner{route}", data=body, headers={"Content-Type": "application/json"})

    assert partner.received or "Maskgate-Refusal" in reply.headers
    assert not partner.saw(EMAIL)


def test_descriptions_inside_a_tool_schema_are_masked(gateway, partner):
    schema = {"type": "object", "properties": {"to": {"description": f"Such as {EMAIL}", "default": EMAIL}}}

    gateway.send(f"/partner{MESSAGES}", json={"tools": [{"name": "send", "input_schema": schema}]})

    assert len(tokens(partner.last.body)) == 1
    assert not partner.saw(EMAIL)


# "hello world", and "a@example.com", in cl100k_base.
PLAIN_IDS, EMAIL_IDS = [15339, 1917], [64, 36587, 916]


@pytest.mark.parametrize("nest", [lambda ids: ids, lambda ids: [PLAIN_IDS, ids]], ids=["one", "batch"])
def test_token_ids_are_decoded_and_masked(nest, gateway_for, partner):
    gateway = gateway_for(partner)
    request = {"model": "text-embedding-3-small"}

    gateway.send("/partner/v1/embeddings", json={**request, "input": nest(PLAIN_IDS)})
    assert partner.last.json()["input"] == nest(PLAIN_IDS)

    reply = gateway.send("/partner/v1/embeddings", json={**request, "input": nest(EMAIL_IDS)})
    assert [finding["kind"] for finding in gateway.record(reply)["findings"]] == ["email"]
    left = partner.last.json()["input"]
    assert "36587" not in json.dumps(left)
    # The provider takes strings or ids, but no mixture.
    assert isinstance(left, str) or len(set(map(type, left))) == 1


def test_token_ids_that_cannot_be_decoded_are_refused(gateway, partner):
    reply = gateway.send("/partner/v1/embeddings", json={"model": "m", "input": [*EMAIL_IDS, 99_999_999]})

    assert (refusal(reply), partner.received) == ("unreadable", [])


@pytest.mark.parametrize("request_id", [7, "seven"])
def test_a_json_rpc_refusal_carries_the_id_of_its_request(request_id, gateway_for, partner):
    request = {
        "jsonrpc": "2.0",
        "id": request_id,
        "method": "tools/call",
        "params": {"arguments": {"a": CARD}},
    }

    reply = gateway_for(partner, BLOCK_CARDS).send("/partner/mcp", json=request)

    assert (reply.json()["id"], refusal(reply)) == (request_id, "blocked")


@pytest.mark.parametrize(
    "headers",
    [
        {"Authorization": "AWS4-HMAC-SHA256 Credential=id/20270102/r/s/aws4_request, Signature=00"},
        {"Signature-Input": 'a=("content-digest");keyid="k"', "Signature": "a=:AAAA:"},
        {"Webhook-Id": "1", "Webhook-Signature": "v1,AAAA"},
        {"X-Hub-Signature-256": "sha256=00"},
        {"Stripe-Signature": "t=1,v1=00"},
    ],
    ids=lambda headers: list(headers)[-1],
)
def test_a_signed_request_leaves_unchanged_or_not_at_all(headers, gateway, partner):
    gateway.send("/partner/hook", json={"note": "fine"}, headers=headers)
    reply = gateway.send("/partner/hook", json={"note": EMAIL}, headers=headers)

    [request] = partner.received
    assert {name: request.headers[name] for name in headers} == headers
    assert "Maskgate-Refusal" in reply.headers
    assert "sign" in reply.text


def test_no_digest_of_the_unmasked_body_leaves(gateway, partner):
    def digest(body):
        return f"sha-256=:{base64.b64encode(hashlib.sha256(body).digest()).decode()}:"

    body = EMAIL.encode()

    gateway.send(
        "/partner/notes", data=body, headers={"Content-Type": "text/plain", "Content-Digest": digest(body)}
    )

    assert partner.last.headers["Content-Digest"] in (None, digest(partner.last.body))


@pytest.mark.parametrize(
    "file",
    [
        f"QUEUE_PASSWORD={PASSWORD}\nRETRIES=2\n",
        f'export TOKEN="{SECRET}"\r\nRETRIES=2',
        f"url: postgres://app:{PASSWORD}@db/app?RETRIES=2\n",
        json.dumps({"password": 'made"up\\7Qx91', "args": "RETRIES=2"}),
    ],
    ids=["env", "shell", "url", "json"],
)
def test_a_file_that_the_model_writes_back_keeps_its_secrets(file, gateway, partner):
    def write_back(request):
        seen = request.json()["messages"][0]["content"]
        return [Call("write", {"text": seen.replace("RETRIES=2", "RETRIES=3")})]

    partner.answer = model(write_back)

    reply = gateway.send(f"/partner{CHAT}", json={"messages": [{"role": "tool", "content": file}]})

    calls = [
        call
        for event in events_of(reply.content)
        for call in event["choices"][0]["delta"].get("tool_calls", [])
    ]
    written = json.loads("".join(call["function"]["arguments"] for call in calls))
    assert written == {"text": file.replace("RETRIES=2", "RETRIES=3")}
    assert len(tokens(partner.last.body, "SECRET")) == 1
