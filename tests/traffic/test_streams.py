"""A mask is restored however a stream cuts it, and the stream keeps streaming."""

import html
import json
import re
import threading
from urllib.parse import quote, unquote

import pytest

from harness import Reply
from harness.planted import EMAIL, OTHER_EMAIL

from .model import chat_chunk, events_of, sse
from .planted import AWKWARD, TERMS, token_for

SSE, NDJSON = "text/event-stream", "application/x-ndjson"


def lines_of(stream):
    return [json.loads(line) for line in stream.splitlines()]


def unmarked(text):
    return re.sub(r"\\(.)", r"\1", text)


def artifact(text):
    return {"taskId": "t", "append": True, "artifact": {"artifactId": "a", "parts": [{"text": text}]}}


# For each protocol: an event around a piece of text, the path to that text, and the event that ends it.
SHAPES = {
    "chat": (lambda t: chat_chunk({"content": t}), "choices 0 delta content", chat_chunk({}, "stop")),
    "completions": (
        lambda t: {"choices": [{"index": 0, "text": t}]},
        "choices 0 text",
        {"choices": [{"index": 0, "finish_reason": "stop"}]},
    ),
    "responses": (
        lambda t: {"type": "response.output_text.delta", "output_index": 0, "content_index": 0, "delta": t},
        "delta",
        {"type": "response.output_text.done", "output_index": 0, "content_index": 0},
    ),
    "anthropic": (
        lambda t: {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": t}},
        "delta text",
        {"type": "content_block_stop", "index": 0},
    ),
    "gemini": (
        lambda t: {"candidates": [{"content": {"parts": [{"text": t}]}}]},
        "candidates 0 content parts 0 text",
        {"candidates": [{"finishReason": "STOP"}]},
    ),
    "a2a": (
        lambda t: {"artifactUpdate": artifact(t)},
        "artifactUpdate artifact parts 0 text",
        {"statusUpdate": {"taskId": "t", "status": {"state": "TASK_STATE_COMPLETED"}}},
    ),
    "ndjson": (lambda t: {"message": {"content": t}, "done": False}, "message content", {"done": True}),
}


def joined(events, path):
    for step in path.split():
        events = [event[int(step)] if step.isdigit() else event.get(step) for event in events]
        events = [event for event in events if event]
    return "".join(events)


def cuts(text):
    return [*([text[:at], text[at:]] for at in range(1, len(text))), list(text)]


@pytest.fixture
def gateway(gateway_for, partner):
    return gateway_for(partner, TERMS)


@pytest.fixture
def through(gateway, partner):
    def send(chunks, content_type=SSE, **options):
        partner.answer = lambda request: Reply(iter(chunks), content_type)
        return gateway.send("/partner/stream", json={}, **options)

    return send


@pytest.mark.parametrize("shape", SHAPES)
def test_a_token_cut_anywhere_is_restored_before_the_end_event(shape, gateway, partner, through):
    around, path, end = SHAPES[shape]
    for texts in cuts(f"to {token_for(gateway, partner, AWKWARD)}, ["):
        sent = [*map(around, texts), end]
        if shape == "ndjson":
            events = lines_of(through([json.dumps(event).encode() + b"\n" for event in sent], NDJSON).content)
        else:
            events = events_of(through([sse(event, "type" in event) for event in sent]).content)
        assert (joined(events[:-1], path), events[-1]) == (f"to {AWKWARD}, [", end), texts


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_reads_may_end_at_any_byte(newline, gateway, partner, through):
    token = token_for(gateway, partner, EMAIL)
    stream = f'\ufeff: ping\n\nid: 1\ndata: {{"text":\ndata: "é {token}"}}\n\ndata: [DONE]\n\n'
    stream = stream.replace("\n", newline).encode()

    reply = through([bytes([byte]) for byte in stream])

    assert reply.content == stream.replace(token.encode(), EMAIL.encode())


@pytest.mark.parametrize("content_type", ["text/plain; charset=utf-8", "text/markdown", "application/json"])
def test_chunked_text_is_restored_at_every_cut(content_type, gateway, partner, through):
    for chunks in cuts(f'["é {token_for(gateway, partner, EMAIL)} ["]'.encode()):
        chunks = [bytes([chunk]) if isinstance(chunk, int) else chunk for chunk in chunks]
        assert through(chunks, content_type).content.decode() == f'["é {EMAIL} ["]'


@pytest.mark.parametrize(
    ("content_type", "first"),
    [(SSE, sse(chat_chunk({"content": "first"}))), (NDJSON, b'{"text":"first"}\n'), ("text/plain", b"first")],
    ids=["sse", "ndjson", "text"],
)
def test_the_first_piece_arrives_while_the_recipient_waits(content_type, first, through):
    confirmed = threading.Event()

    def chunks():
        yield first
        yield first if confirmed.wait(10) else b"never confirmed"

    reply = through(chunks(), content_type, stream=True)
    assert reply.raw.read(len(first)) == first
    confirmed.set()
    assert reply.raw.read() == first


def test_interleaved_calls_and_choices_keep_their_own_values(gateway, partner, through):
    values = [EMAIL, OTHER_EMAIL, AWKWARD, EMAIL]
    texts = [json.dumps({"to": token_for(gateway, partner, value)}) for value in values]
    texts[2] = texts[2].replace("[", "\\u005b").replace("_", "\\u005F")
    events = [
        chat_chunk({"tool_calls": [{"index": n % 2, "function": {"arguments": text[at]}}]}, index=n // 2)
        for at in range(max(map(len, texts)))
        for n, text in enumerate(texts)
        if at < len(text)
    ]

    arguments = [""] * 4
    for event in events_of(through([*map(sse, events), sse("[DONE]")]).content):
        [choice] = event["choices"]
        for call in choice["delta"]["tool_calls"]:
            arguments[choice["index"] * 2 + call["index"]] += call["function"]["arguments"]

    assert list(map(json.loads, arguments)) == [{"to": value} for value in values]


@pytest.mark.parametrize("ending", [[], [{"error": {"message": "overloaded"}}], ["[DONE]"]])
def test_held_text_is_delivered_when_a_stream_ends_early(ending, through):
    reply = through(map(sse, [chat_chunk({"content": "see [EMA"}), *ending]))

    assert joined(events_of(reply.content), "choices 0 delta content") == "see [EMA"
    assert reply.content.endswith(b"".join(map(sse, ending)))


@pytest.mark.parametrize(
    ("alter", "read"),
    [
        (lambda token: token.replace("[", "&#91;").replace("]", "&#93;"), html.unescape),
        (lambda token: token.replace("[", "\\[").replace("]", "\\]").replace("_", "\\_"), unmarked),
        (quote, unquote),
        (str.lower, str),
        (str.upper, str),
        (lambda token: token.strip("[]"), str),
    ],
    ids=["html", "markdown", "percent", "lower", "upper", "bare"],
)
def test_a_token_that_the_model_respelt_is_restored_with_the_same_escaping(
    alter, read, gateway, partner, through
):
    restored = set()
    for texts in cuts(alter(token_for(gateway, partner, AWKWARD))):
        reply = through([sse(chat_chunk({"content": text})) for text in texts])
        restored.add(joined(events_of(reply.content), "choices 0 delta content"))

    [text] = restored
    assert read(text) == AWKWARD
    assert (text == AWKWARD) == (read is str)


def test_a_damaged_token_is_left_alone(gateway, partner, through):
    token = token_for(gateway, partner, EMAIL)
    other_id = token[:-2] + ("1" if token[-2] == "0" else "0") + "]"
    for text in ["[EMAIL]", "[EMAIL_]", token[:-2] + "]", other_id, token.replace("EMAIL", "PHONE")]:
        stream = sse(chat_chunk({"content": f"to {text}."}))
        assert through([stream]).content == stream


@pytest.mark.parametrize("text", ["[EMAIL]", "[EMAIL_000000000000]"])
def test_a_mask_that_cannot_be_restored_is_counted(text, gateway, partner, through):
    def unrestored():
        lines = gateway.admin("GET", "/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if re.match(r"maskgate_\w*unrestored", line))

    token_for(gateway, partner, EMAIL)
    through([sse(chat_chunk({"content": f"to {text}."}))])

    assert unrestored() == 1


def test_a_gemini_stream_that_is_one_json_array_is_restored(gateway, partner, through):
    around, path, _ = SHAPES["gemini"]
    for texts in cuts(f"to {token_for(gateway, partner, AWKWARD)} ["):
        body = json.dumps(list(map(around, texts)), indent=1).encode()
        reply = through([body[at : at + 40] for at in range(0, len(body), 40)], "application/json")
        assert joined(reply.json(), path) == f"to {AWKWARD} [", texts


@pytest.mark.parametrize("shape", ["chat", "responses", "anthropic", "gemini"])
def test_an_answer_that_is_json_stays_json(shape, gateway, partner, through):
    around, path, end = SHAPES[shape]
    text = json.dumps({"about": token_for(gateway, partner, AWKWARD)})

    reply = through([sse(event, "type" in event) for event in [*map(around, text), end]])

    assert json.loads(joined(events_of(reply.content), path)) == {"about": AWKWARD}
