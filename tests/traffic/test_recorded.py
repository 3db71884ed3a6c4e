"""Streams recorded from real providers, and a public suite of valid JSON."""

import copy

import pytest

from harness import Reply
from harness.planted import EMAIL

from .model import events_of, sse
from .planted import token_for

ROUTES = {
    "openai-chat": "/v1/chat/completions",
    "openai-responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/m:streamGenerateContent?alt=sse",
}
DELTAS = {"content", "refusal", "arguments", "delta", "text", "partial_json"}


@pytest.fixture(params=ROUTES)
def provider(request):
    return request.param


@pytest.fixture
def streams(provider, outside_data):
    streams = {path.name: path.read_bytes() for path in (outside_data / "streams" / provider).glob("*.sse")}
    assert streams
    return streams


@pytest.fixture
def replay(provider, gateway, partner):
    def send(chunks):
        partner.answer = lambda request: Reply(chunks, "text/event-stream")
        return gateway.send(f"/partner{ROUTES[provider]}", json={"stream": True}).content

    return send


@pytest.mark.parametrize("size", [7, 1 << 20])
def test_a_stream_without_masks_passes_unchanged(size, streams, replay, gateway, partner):
    token_for(gateway, partner, EMAIL)
    for name, stream in streams.items():
        chunks = [stream[at : at + size] for at in range(0, len(stream), size)]
        # If the partner happens to pause after what may start a mask, that event goes on rewritten.
        assert any(replay(chunks) == stream for _ in range(3)), name


def test_a_mask_in_a_stream_is_restored_at_every_split_point(streams, replay, gateway, partner):
    token = token_for(gateway, partner, EMAIL)
    for name, stream in streams.items():
        recorded = events_of(stream)
        if not channels(recorded):
            # An Anthropic refusal opens a text block and puts nothing in it.
            recorded.insert(2, {"type": "content_block_delta", "index": 0, "delta": {"text": "No."}})
        for at in range(len(token) + 1):
            sent = planted(recorded, token[:at], token[at:])
            assert token in "".join(channels(sent).values()), name
            events = events_of(replay([sse(event, "type" in event) for event in sent]))
            expected = {key: text.replace(token, EMAIL) for key, text in channels(sent).items()}
            assert channels(events) == expected, (name, at)


def test_valid_json_leaves_and_returns_byte_for_byte(outside_data, gateway, partner):
    files = list((outside_data / "json-valid").glob("*.json"))
    assert files
    for path in files:
        body = path.read_bytes()
        reply = gateway.send("/partner/json", data=body, headers={"Content-Type": "application/json"})
        assert (reply.status_code, partner.last.body, reply.content) == (200, body, body), path.name


def deltas(node, path=()):
    """Each piece of streamed text in an event: its channel, the object that holds it, and its key there."""
    if isinstance(node, list):
        for item in node:
            yield from deltas(item, path)
    elif isinstance(node, dict) and node.get("type") != "compaction_delta":
        path = (*path, *(node.get(key) for key in ("index", "output_index", "thought")))
        for key, value in node.items():
            if isinstance(value, str) and key in DELTAS and {"delta", "parts"} & {*path, key}:
                yield tuple(filter(None, (*path, key))), node, key
            else:
                yield from deltas(value, (*path, key))


def channels(events):
    texts = {}
    for channel, holder, key in deltas(events):
        texts[channel] = texts.get(channel, "") + holder[key]
    return texts


def planted(events, head, tail):
    """The events, with a mask in two more of them at the start of each channel."""
    result, seen = [], set()
    for event in events:
        for number, (channel, holder, key) in enumerate(deltas(event)):
            if holder[key] and channel not in seen:
                seen.add(channel)
                result += [with_delta(event, number, text) for text in (f" {head}", f"{tail} ")]
        result.append(event)
    return result


def with_delta(event, number, text):
    event = copy.deepcopy(event)
    for other, (_, holder, key) in enumerate(deltas(event)):
        holder[key] = text if other == number else ""
    for candidate in event.get("candidates", []):
        candidate.pop("finishReason", None)
    return event
