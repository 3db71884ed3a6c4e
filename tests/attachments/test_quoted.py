"""A file that a tool's result quotes leaves as tokens, and the agent can write it back with nothing lost."""

import json
import random
import re
import textwrap

import pytest

from harness import TOKEN, Reply, refusal
from harness.attaching import b64, user
from harness.planted import EMAIL
from harness.streams import chat_events, chat_text, cut

from .files import MAKERS, parts, zipped


def picture(size):
    return b64(b"\x89PNG\r\n\x1a\n" + random.Random(size).randbytes(size))


def notebook(image):
    output = {"data": {"image/png": image, "text/plain": ["<Figure>"]}, "output_type": "display_data"}
    return json.dumps({"cells": [{"source": [f"# by {EMAIL}"], "outputs": [output]}]}, indent=1)


def numbered(text):
    return "".join(f"{number:6}\t{line}\n" for number, line in enumerate(text.splitlines(), 1))


def result(content):
    return {"model": "m", "messages": user({"type": "tool_result", "tool_use_id": "t", "content": content})}


IMAGE = picture(3000)
LINES = textwrap.wrap(IMAGE, 76)
WRAPPED = "\n".join(LINES) + "\n"
CSS = f"/* {EMAIL} */ a {{ background: url(data:image/png;base64,{IMAGE}); color: red }}"
DRAWING = f'<svg><image href="data:image/png;base64,{IMAGE}"/></svg>'
SOURCES = {
    "css": CSS,
    "html": numbered(f'<p>{EMAIL}</p>\n<img alt="logo" src="data:image/png;base64,{IMAGE}">'),
    "notebook": notebook(IMAGE + "\n"),
    "wrapped notebook": notebook(WRAPPED),
    "numbered notebook": numbered(notebook(WRAPPED)),
    "list of lines": notebook(WRAPPED.splitlines(keepends=True)),
    "numbered lines": numbered(WRAPPED),
    "search results": "".join(f"src/Assets/generatedLogo.py:{n}:    '{s}'\n" for n, s in enumerate(LINES)),
    "cut short": CSS[:2000] + "... [truncated]",
    "bare": IMAGE,
    "a file's field": json.dumps({"data": IMAGE}),
    "percent-encoded": f"url(data:image/png;base64,{IMAGE.replace('+', '%2B').replace('/', '%2F')})",
    "in a drawing": f"url(data:image/svg+xml;base64,{b64(DRAWING.encode())})",
}


@pytest.mark.parametrize("name", SOURCES)
def test_none_of_it_leaves_and_all_of_it_comes_back(name, gateway, partner):
    reply = gateway.send("/partner/v1/messages", json=result(SOURCES[name]))

    left = partner.last.body.decode()
    assert reply.json() == result(SOURCES[name])
    assert not any(piece in left for piece in cut(IMAGE, 16)) and EMAIL not in left
    assert ("file", "token") in {(one["kind"], one["action"]) for one in gateway.record(reply)["findings"]}
    assert not gateway.record(reply).get("uninspected")


def test_the_text_around_it_stays_and_its_token_is_the_same_each_turn(gateway, partner):
    for _ in range(2):
        gateway.send("/partner/v1/messages", json=result(CSS))
        gateway.restart()

    first, second = (request.json() for request in partner.received)
    assert first == second
    assert TOKEN.sub("X", json.dumps(first)) == json.dumps(
        result(CSS.replace(IMAGE, "X").replace(EMAIL, "X"))
    )


@pytest.mark.parametrize("name", ["css", "wrapped notebook"])
def test_a_streamed_edit_keeps_the_image(name, gateway, partner):
    def edit(request):
        arguments = json.dumps({"content": request.json()["messages"][0]["content"] + " "})
        return Reply(chat_events(cut(arguments, 7)), "text/event-stream")

    partner.answer = edit
    body = {"model": "m", "messages": [{"role": "tool", "tool_call_id": "t", "content": SOURCES[name]}]}

    reply = gateway.send("/partner/v1/chat/completions", json=body)

    assert json.loads(chat_text(reply.text)) == {"content": SOURCES[name] + " "}


def test_the_same_image_as_a_part_still_gets_its_note(gateway_for, partner):
    body = result(CSS)
    source = {"type": "base64", "media_type": "image/png", "data": IMAGE}
    body["messages"][0]["content"].append({"type": "image", "source": source})

    gateway_for(partner, 'unreadable = "replace"').send("/partner/v1/messages", json=body)

    assert partner.saw("withheld a file") and partner.saw("base64,[FILE_") and not partner.saw(IMAGE[:40])


def test_an_office_file_that_fails_halfway_leaves_no_mask_out_of_place(gateway, partner):
    file = b64(zipped({**parts(MAKERS["docx"]()), "word/vbaProject.bin": bytes(range(256))}))
    body = result(f'href="data:application/zip;base64,{file}" for {EMAIL}')

    assert gateway.send("/partner/v1/messages", json=body).json() == body
    assert re.search(r'base64,\[FILE_\w+]\\" for \[EMAIL_\w+]"', partner.last.body.decode())


@pytest.mark.parametrize(
    ("route", "setting"),
    [
        ("/files", ""),
        ("/v1/messages", 'persona = "public"'),
        ("/v1/messages", 'persona = "own"\n[personas.own]\nfile = "clear"'),
    ],
)
def test_it_is_refused_where_no_token_would_come_back(route, setting, gateway_for, partner):
    body = result(CSS) if route != "/files" else {"content": CSS}

    reply = gateway_for(partner, f'unreadable = "replace"\n{setting}').send(f"/partner{route}", json=body)

    assert (refusal(reply), partner.received) == ("unreadable", [])


def test_a_request_may_quote_eight_mebibytes(gateway, partner):
    within, past = (result(f"url(data:image/png;base64,{picture(size)})") for size in (6_200_000, 6_300_000))

    assert gateway.send("/partner/v1/messages", json=within).json() == within
    reply = gateway.send("/partner/v1/messages", json=past)

    assert refusal(reply) == "too_large" and "8 MiB" in reply.text and len(partner.received) == 1


def test_a_reply_cannot_fill_the_memory_by_repeating_a_token(gateway, partner):
    partner.answer = lambda request: Reply(json.dumps(TOKEN.findall(request.body.decode()) * 500).encode())

    reply = gateway.send("/partner/v1/messages", json=result(picture(3_000_000)))

    assert reply.json()[0] == picture(3_000_000) and len(reply.content) < 33 << 20
