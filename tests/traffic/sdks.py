"""Each official SDK as an agent would use it: it streams, runs tools, and keeps the history.

A function takes a base URL, a key and the user's messages. It gives the text of each model turn, and the
arguments that the tool received.
"""

import json

import pytest

from harness.planted import CARD

RESULT = f"Sent. Charged to {CARD}."
ABOUT = {"name": "send", "description": "Sends a note."}
SCHEMA = {"type": "object", "properties": {"to": {"type": "string"}, "about": {"type": "string"}}}


def openai_chat(url, key, questions):
    client = pytest.importorskip("openai").OpenAI(base_url=f"{url}/v1", api_key=key)
    tools = [{"type": "function", "function": {**ABOUT, "parameters": SCHEMA}}]
    history, said, called = [], [], []
    for question in questions:
        news = [{"role": "user", "content": question}]
        while news:
            history += news
            with client.chat.completions.stream(model="m", messages=history, tools=tools) as stream:
                message = stream.get_final_completion().choices[0].message
            calls = message.tool_calls or []
            history.append(message.to_dict(exclude_none=True))
            said.append(message.content)
            called += [json.loads(call.function.arguments) for call in calls]
            news = [{"role": "tool", "tool_call_id": call.id, "content": RESULT} for call in calls]
    return said, called


def openai_responses(url, key, questions):
    client = pytest.importorskip("openai").OpenAI(base_url=f"{url}/v1", api_key=key)
    tools = [{"type": "function", **ABOUT, "parameters": SCHEMA}]
    history, said, called = [], [], []
    for question in questions:
        news = [{"role": "user", "content": question}]
        while news:
            history += news
            events = list(client.responses.create(model="m", input=history, tools=tools, stream=True))
            response = events[-1].response
            calls = [item for item in response.output if item.type == "function_call"]
            assert _deltas(events, "output_text") == response.output_text
            assert _deltas(events, "function_call_arguments") == "".join(call.arguments for call in calls)
            history += [item.to_dict() for item in response.output]
            said.append(response.output_text)
            called += [json.loads(call.arguments) for call in calls]
            news = [{"type": "function_call_output", "call_id": c.call_id, "output": RESULT} for c in calls]
    return said, called


def _deltas(events, stem):
    return "".join(event.delta for event in events if event.type == f"response.{stem}.delta")


def anthropic(url, key, questions):
    client = pytest.importorskip("anthropic").Anthropic(base_url=url, api_key=key)
    tools = [{**ABOUT, "input_schema": SCHEMA}]
    history, said, called = [], [], []
    for news in questions:
        while news:
            history.append({"role": "user", "content": news})
            with client.messages.stream(model="m", max_tokens=99, messages=history, tools=tools) as stream:
                said.append("".join(stream.text_stream))
                content = stream.get_final_message().content
            calls = [block for block in content if block.type == "tool_use"]
            history.append({"role": "assistant", "content": content})
            called += [call.input for call in calls]
            news = [{"type": "tool_result", "tool_use_id": call.id, "content": RESULT} for call in calls]
    return said, called


def gemini(url, key, questions):
    genai = pytest.importorskip("google.genai")
    client = genai.Client(api_key=key, http_options={"base_url": url})
    tools = [{"function_declarations": [{**ABOUT, "parameters_json_schema": SCHEMA}]}]
    chat = client.chats.create(model="m", config={"tools": tools})
    result = genai.types.Part.from_function_response(name="send", response={"result": RESULT})
    said, called = [], []
    for news in questions:
        while news:
            parts = [part for chunk in chat.send_message_stream(news) for part in chunk.parts or []]
            calls = [part.function_call for part in parts if part.function_call]
            said.append("".join(part.text or "" for part in parts if not part.thought))
            called += [call.args for call in calls]
            news = [result for _ in calls]
    return said, called
