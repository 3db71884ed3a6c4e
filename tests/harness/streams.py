"""Text cut into the events of a stream, and joined again."""

import json
from collections.abc import Iterable, Iterator


def cut(text: str, size: int) -> list[str]:
    return [text[at : at + size] for at in range(0, len(text), size)]


def chat_events(pieces: Iterable[str]) -> Iterator[bytes]:
    for choice in [
        *({"delta": {"content": piece}} for piece in pieces),
        {"delta": {}, "finish_reason": "stop"},
    ]:
        yield f"data: {json.dumps({'choices': [{'index': 0, **choice}]})}\n\n".encode()
    yield b"data: [DONE]\n\n"


def chat_text(stream: str) -> str:
    events = [json.loads(line[6:]) for line in stream.splitlines() if line.startswith("data: {")]
    return "".join(event["choices"][0]["delta"].get("content", "") for event in events)
