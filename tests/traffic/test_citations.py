"""Offsets point at the same words after a mask of another length is restored."""

import json

import pytest

from harness import Reply

from .model import events_of, sse
from .planted import ACCENTED, TERMS, token_for

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
GEMINI = "/v1beta/models/m:generateContent"


@pytest.fixture
def cited(gateway_for, partner):
    """A gateway, a text with a token before its word "source", and that text restored."""
    gateway = gateway_for(partner, TERMS)
    text = "é😀 {} has a source here"
    return gateway, text.format(token_for(gateway, partner, ACCENTED)), text.format(ACCENTED)


def span(text, word="source", keys=("start_index", "end_index")):
    return dict(zip(keys, (text.index(word), text.index(word) + len(word)), strict=True))


def chat_reply(text):
    annotation = {"type": "url_citation", "url_citation": span(text)}
    return {"choices": [{"index": 0, "message": {"content": text, "annotations": [annotation]}}]}


def responses_reply(text):
    annotations = [{"type": "url_citation", **span(text)}, {"type": "file_citation", "index": len(text)}]
    part = {"type": "output_text", "text": text, "annotations": annotations}
    return {"object": "response", "output": [{"type": "message", "content": [part]}]}


def gemini_reply(text):
    segment = span(text.encode(), b"source", ("startIndex", "endIndex"))
    grounding = {"groundingSupports": [{"segment": {**segment, "text": "source"}}]}
    return {"candidates": [{"content": {"parts": [{"text": text}]}, "groundingMetadata": grounding}]}


@pytest.mark.parametrize(
    ("route", "reply"), [(CHAT, chat_reply), (RESPONSES, responses_reply), (GEMINI, gemini_reply)]
)
def test_a_citation_points_at_the_same_words_after_restoring(route, reply, cited, partner):
    gateway, masked, restored = cited
    partner.answer = lambda request: Reply(json.dumps(reply(masked)).encode())

    assert gateway.send(f"/partner{route}", json={}).json() == reply(restored)


def test_a_streamed_citation_points_at_the_same_words_after_restoring(cited, partner):
    def stream(text):
        at = {"output_index": 0, "content_index": 0}
        annotation = {"type": "url_citation", **span(text)}
        return [
            {"type": "response.output_text.delta", **at, "delta": text},
            {"type": "response.output_text.annotation.added", **at, "annotation": annotation},
            {"type": "response.completed", "response": responses_reply(text)},
        ]

    gateway, masked, restored = cited
    partner.answer = lambda request: Reply(
        [sse(event, True) for event in stream(masked)], "text/event-stream"
    )

    assert events_of(gateway.send(f"/partner{RESPONSES}", json={}).content) == stream(restored)


def test_a_citation_of_a_masked_document_points_into_the_real_one(cited, partner):
    def reply(document):
        place = span(document, keys=("start_char_index", "end_char_index"))
        citation = {"type": "char_location", "document_index": 0, "cited_text": "source", **place}
        return {"type": "message", "content": [{"type": "text", "text": "Yes.", "citations": [citation]}]}

    gateway, masked, real = cited
    partner.answer = lambda request: Reply(json.dumps(reply(masked)).encode())
    document = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": real}}

    answer = gateway.send(f"/partner{MESSAGES}", json={"messages": [{"role": "user", "content": [document]}]})

    assert answer.json() == reply(real)


def test_a_streamed_gemini_citation_counts_bytes_from_the_start_of_the_answer(cited, partner):
    def stream(text):
        [candidate] = gemini_reply(text)["candidates"]
        last = {"groundingMetadata": candidate.pop("groundingMetadata"), "finishReason": "STOP"}
        return [{"candidates": [candidate]}, {"candidates": [last]}]

    gateway, masked, restored = cited
    partner.answer = lambda request: Reply(map(sse, stream(masked)), "text/event-stream")

    reply = gateway.send("/partner/v1beta/models/m:streamGenerateContent?alt=sse", json={})

    assert events_of(reply.content) == stream(restored)
