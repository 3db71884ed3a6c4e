"""Base64 is read however it stands in a text, and a text that only quotes a file is not refused."""

import base64
import itertools
import json
import re
from urllib.parse import quote

import pytest

from harness import Reply, refusal
from harness.planted import EMAIL, IBAN, SECRET

LETTER = "dear team, " * 5 + EMAIL + " wrote to us"


def b64(content):
    return base64.b64encode(content if isinstance(content, bytes) else content.encode()).decode()


def wrapped(text, indent=""):
    return "".join(indent + line for line in base64.encodebytes(text.encode()).decode().splitlines(True))


def unpadded(text):
    return re.sub("=|%3D", "", text)


CARRIERS = {
    "indented": "body: |\n" + wrapped(LETTER, "  ") + "next: 1",
    "wrapped, then a word": wrapped("x " * 25 + EMAIL + " ok").strip() + " end",
    "percent-encoded": "https://a.example/?s=" + quote(b64("mail>>> ??? " + EMAIL), safe=""),
    "with zero bytes": "auth " + b64("\0" + EMAIL + "\0and a password"),
    "utf-16": "-EncodedCommand " + b64(f"send {EMAIL}".encode("utf-16-le")),
    "after a prefix": "file_" + b64(f"write to {EMAIL} please"),
    "before binary data": b64(f"write to {EMAIL}".encode() + bytes(range(12))),
    "in a path of ids": "/0b1f-a-b-c-d" * 4 + "/e/" + b64(f"write to {EMAIL} please"),
    "behind a slash of its own": "/files/" + b64(f"Das ist ein Gruß 😿 an {EMAIL} von uns"),
    "in a path": "/a/" + b64(f"write to {EMAIL} please") + "/b",
}


@pytest.mark.parametrize("text", CARRIERS.values(), ids=CARRIERS)
def test_a_value_in_base64_is_masked_and_comes_back(text, gateway, partner):
    reply = gateway.send("/partner", json={"note": text})

    assert [tally["kind"] for tally in gateway.record(reply)["findings"]] == ["email"]
    assert partner.last.json()["note"] != text
    assert unpadded(reply.json()["note"]) == unpadded(text)


@pytest.mark.parametrize(
    "document",
    [
        {"note": 'src="data:image/png;base64,YOUR_BASE64_STRING_HERE"'},
        {"note": "url(data:image/png;base64,AAAAAAAAAAAAAAAAAAAA)"},
        {"note": "map=data:application/json;base64," + b64('{"version":3,"sources":["a.js",') + " and so on"},
        {"note": b64(b"\x89PNG\r\n\x1a\n" + bytes(range(60))) + " [truncated]"},
        {"note": "[" * 200 + " hello"},
        {"data": "/srv/Data/projects/App2/src/main"},
    ],
)
def test_text_that_only_looks_like_a_file_passes(document, gateway, partner):
    assert gateway.send("/partner", json=document).json() == partner.last.json() == document


@pytest.mark.parametrize("prefix", ["", "/files/", "/v1/", "id_"])
def test_each_text_of_a_run_is_read(prefix, gateway, partner):
    for joint, filler in itertools.product(["/", "_", "--", "/files/"], range(1, 40, 4)):
        texts = [f"{'to':{filler}} {value} now" for value in (EMAIL, IBAN)]
        run = prefix + joint.join(unpadded(b64(text)) for text in texts)
        reply = gateway.send("/partner", json={"note": run})

        assert {tally["kind"] for tally in gateway.record(reply)["findings"]} >= {"email", "iban"}, run


def test_a_path_keeps_its_slashes_around_url_safe_base64(gateway, partner):
    text = unpadded(base64.urlsafe_b64encode(f"is it ??? {LETTER}".encode()).decode())
    reply = gateway.send("/partner", json={"note": f"/v1/{text}/b"})

    assert (
        re.fullmatch(r"/v1/[\w=-]+/b", partner.last.json()["note"])
        and text not in partner.last.json()["note"]
    )
    assert unpadded(reply.json()["note"]) == f"/v1/{text}/b"


def test_a_masked_path_keeps_its_first_slash(gateway, partner):
    path = unpadded(b64(b"\xfco " + LETTER.encode()))

    assert gateway.send(f"/partner{path}", "GET").ok
    assert partner.last.target.startswith("/") and partner.last.target != path


def test_a_file_of_an_unknown_type_is_refused_under_any_name(gateway, partner):
    file = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600) + EMAIL.encode()
    assert refusal(gateway.send("/partner", json={"content": b64(file)})) == "unreadable"
    assert not partner.received


def test_a_mask_inside_base64_is_restored_in_streamed_arguments(gateway, partner):
    def in_pieces(request):
        for piece in re.findall(".{1,5}", json.dumps({"file": request.json()["note"]})):
            call = {"index": 0, "function": {"arguments": piece}}
            yield f"data: {json.dumps({'choices': [{'delta': {'tool_calls': [call]}}]})}\n\n".encode()
        yield b"data: [DONE]\n\n"

    partner.answer = lambda request: Reply(in_pieces(request), "text/event-stream")

    stream = gateway.send("/partner", json={"note": b64(LETTER)}).text

    events = [json.loads(line[6:]) for line in stream.split("\n\n") if line.startswith("data: {")]
    calls = [event["choices"][0]["delta"]["tool_calls"][0] for event in events]
    arguments = json.loads("".join(call["function"]["arguments"] for call in calls))
    assert base64.b64decode(arguments["file"] + "==").decode() == LETTER


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        ({"jsonrpc": "2.0", "id": 1, "method": "customer.create", "params": {"name": IBAN}}, {}),
        ({"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {IBAN: 1}}, {}),
        (
            {"jsonrpc": "2.0", "id": 1, "method": "resources/read", "params": {"uri": f"acct:{IBAN}"}},
            {"Mcp-Name": f"acct:{IBAN}"},
        ),
    ],
)
def test_data_beside_a_structural_position_is_masked(body, headers, gateway, partner):
    assert gateway.send("/partner", json=body, headers=headers).ok
    assert not partner.saw(IBAN)


@pytest.mark.parametrize(
    "page", ["<i>key</i><code>{}</code>", "key<code>{}</code>", "<b>no</b><b>{}</b><b>so</b>"]
)
@pytest.mark.parametrize("value", [SECRET, EMAIL])
def test_the_word_before_an_inline_tag_hides_no_value(page, value, gateway, partner):
    assert gateway.send("/partner", data=page.format(value), headers={"Content-Type": "text/html"}).ok
    assert not partner.saw(value[3:])


@pytest.mark.parametrize("tail", ["enter your PHONE", "see ["])
@pytest.mark.parametrize("masked", [0, 1])
def test_text_stays_in_its_own_record(tail, masked, gateway, partner):
    def records(value):
        texts = [f"{value if masked == 0 else 'one'} {tail}", f"{value if masked == 1 else 'two'} next"]
        return "".join(json.dumps({"id": number, "text": text}) + "\n" for number, text in enumerate(texts))

    partner.answer = lambda request: Reply(records(request.json()[0]).encode(), "application/x-ndjson")

    assert gateway.send("/partner", json=[EMAIL]).text == records(EMAIL)
