"""A scripted model that streams in the protocol of the route that it is called on."""

import itertools
import json
from dataclasses import dataclass

from harness import Reply

# Short enough to cut every token several times.
PIECE = 5
_numbers = itertools.count(1)


@dataclass
class Say:
    text: str


@dataclass
class Think:
    text: str
    signature: str


@dataclass
class Call:
    """Arguments that are a string make a Responses custom tool call."""

    name: str
    arguments: dict | str


def model(script):
    """A partner's answer. `script` takes the request and gives the steps of the model's turn."""

    def answer(request):
        for route, protocol in ROUTES.items():
            if request.method == "POST" and request.target.split("?")[0].endswith(route):
                events = protocol(script(request))
                named = protocol in (responses, messages)
                return Reply([sse(event, named) for event in events], "text/event-stream")
        # 426 sends a client that tries a WebSocket first straight to HTTP.
        return Reply(b"{}", status=426 if request.headers["Upgrade"] else 404)

    return answer


def sse(event, named=False):
    name = f"event: {event['type']}\n" if named else ""
    return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()


def events_of(stream):
    lines = stream.replace(b"\r\n", b"\n").split(b"\n")
    return [
        json.loads(line[5:]) for line in lines if line.startswith(b"data:") and b"[DONE]" not in line[:12]
    ]


def pieces(text):
    return [text[at : at + PIECE] for at in range(0, len(text), PIECE)]


def chat_chunk(delta, finish=None, index=0):
    choices = [{"index": index, "delta": delta, "finish_reason": finish}]
    return {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices}


def chat(steps):
    """Parallel calls take turns, piece by piece."""
    yield chat_chunk({"role": "assistant"})
    for step in steps:
        if isinstance(step, Say):
            yield from (chat_chunk({"content": piece}) for piece in pieces(step.text))
    calls = [step for step in steps if isinstance(step, Call)]
    for index, call in enumerate(calls):
        start = {"index": index, "id": f"call_{next(_numbers)}", "type": "function"}
        yield chat_chunk({"tool_calls": [{**start, "function": {"name": call.name, "arguments": ""}}]})
    for row in itertools.zip_longest(*(pieces(json.dumps(call.arguments)) for call in calls)):
        for index, piece in enumerate(row):
            if piece:
                yield chat_chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chat_chunk({}, "tool_calls" if calls else "stop")
    yield "[DONE]"


def responses(steps):
    for number, (name, fields) in enumerate(_response_events(steps)):
        yield {"type": f"response.{name}", "sequence_number": number, **fields}


def _response_events(steps):
    response = {"id": f"resp_{next(_numbers)}", "object": "response", "created_at": 1, "model": "m"}
    yield "created", {"response": {**response, "status": "in_progress", "output": []}}
    output = []
    for index, step in enumerate(steps):
        item_id = f"item_{next(_numbers)}"
        at = {"output_index": index, "item_id": item_id}
        if isinstance(step, Say):
            stem, field, whole = "output_text", "text", step.text
            part = {"type": "output_text", "text": whole, "annotations": []}
            item, empty = {"type": "message", "role": "assistant", "content": [part]}, {"content": []}
            at |= {"content_index": 0}
        elif isinstance(step, Think):
            stem, field, whole = "reasoning_summary_text", "text", step.text
            summary = [{"type": "summary_text", "text": whole}]
            item = {"type": "reasoning", "summary": summary, "encrypted_content": step.signature}
            empty = {"summary": [], "encrypted_content": None}
            at |= {"summary_index": 0}
        else:
            custom = isinstance(step.arguments, str)
            kind, field = ("custom_tool_call", "input") if custom else ("function_call", "arguments")
            stem, whole = f"{kind}_{field}", step.arguments if custom else json.dumps(step.arguments)
            item = {"type": kind, "name": step.name, "call_id": f"call_{item_id}", field: whole}
            empty = {field: ""}
        output.append({"id": item_id, **item})
        yield "output_item.added", {"output_index": index, "item": {**output[-1], **empty}}
        if isinstance(step, Say):
            yield "content_part.added", {**at, "part": {**part, "text": ""}}
        yield from ((f"{stem}.delta", {**at, "delta": piece}) for piece in pieces(whole))
        yield f"{stem}.done", {**at, field: whole}
        yield "output_item.done", {"output_index": index, "item": output[-1]}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    yield "completed", {"response": {**response, "status": "completed", "output": output, "usage": usage}}


def messages(steps):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{next(_numbers)}", "type": "message", "role": "assistant", "model": "m"}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    for index, step in enumerate(steps):
        if isinstance(step, Say):
            block = {"type": "text", "text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(step.text)]
        elif isinstance(step, Think):
            block = {"type": "thinking", "thinking": "", "signature": ""}
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(step.text)]
            deltas.append({"type": "signature_delta", "signature": step.signature})
        else:
            block = {"type": "tool_use", "id": f"toolu_{next(_numbers)}", "name": step.name, "input": {}}
            arguments = pieces(json.dumps(step.arguments))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in arguments]
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    reason = "tool_use" if isinstance(steps[-1], Call) else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason, "stop_sequence": None}, "usage": usage}
    yield {"type": "message_stop"}


def gemini(steps):
    """The last event holds both content and the reason to finish."""
    parts = []
    for step in steps:
        if isinstance(step, Say):
            parts += [{"text": piece} for piece in pieces(step.text)]
        elif isinstance(step, Think):
            parts.append({"text": step.text, "thought": True, "thoughtSignature": step.signature})
        else:
            parts.append({"functionCall": {"name": step.name, "args": step.arguments}})
    for part in parts:
        end = {"finishReason": "STOP"} if part is parts[-1] else {}
        yield {"candidates": [{"content": {"role": "model", "parts": [part]}, **end}]}


ROUTES = {
    "/chat/completions": chat,
    "/responses": responses,
    "/messages": messages,
    ":streamGenerateContent": gemini,
}
