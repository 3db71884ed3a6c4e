"""A value is found wherever it stands in a request, and the rest is left alone."""

import json
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import pytest

from harness import TOKEN, refusal
from harness.planted import ALL, BY_KIND, CARD, EMAIL, OTHER_EMAIL, PHONE, SECRET

JSON = {"Content-Type": "application/json"}


def shape(text):
    """The text with each token as `#`."""
    return TOKEN.sub("#", text if isinstance(text, str) else text.decode())


def test_each_kind_leaves_as_a_token_of_that_kind(gateway, partner):
    for kind, value in BY_KIND.items():
        reply = gateway.send("/partner", data=f"see {value}, then stop")
        assert shape(partner.last.body) == "see #, then stop"
        assert f"[{kind.upper()}_".encode() in partner.last.body
        assert reply.text == f"see {value}, then stop"


def test_tool_arguments_get_the_token_of_the_message_text(gateway, partner):
    call = {"function": {"name": "send", "arguments": json.dumps({"to": EMAIL})}}
    use = {"type": "tool_use", "name": "send", "input": {"to": EMAIL}}
    body = {"messages": [{"content": EMAIL}, {"tool_calls": [call]}, {"content": [use]}]}
    assert gateway.send("/partner/v1/chat/completions", json=body).json() == body
    text, calls, uses = partner.last.json()["messages"]
    assert TOKEN.fullmatch(text["content"])
    assert json.loads(calls["tool_calls"][0]["function"]["arguments"]) == {"to": text["content"]}
    assert uses["content"][0]["input"] == {"to": text["content"]}


def test_every_role_on_every_route_is_masked_and_attested(gateway, partner):
    roles = ["system", "developer", "user", "assistant", "tool", "invented"]
    messages = [{"role": role, "content": EMAIL} for role in roles]
    body = {"messages": messages, "blob": {"x": [EMAIL]}, "input": EMAIL, "instructions": EMAIL}
    for route in ["v1/chat/completions", "v1/messages", "v1/responses", "v1/embeddings", "v9/unknown", ""]:
        reply = gateway.send(f"/partner/{route}", json=body)
        assert shape(partner.last.body) == json.dumps(body).replace(EMAIL, "#")
        assert sum(one["count"] for one in gateway.record(reply)["findings"] if one["kind"] == "email") == 9
        assert reply.json() == body


@pytest.mark.parametrize(
    ("sent", "seen"),
    [
        (r'{"t":"hi\nqt@example.test \u003cqt\u0040example.test\u003e"}', r'{"t":"hi\n# \u003c#\u003e"}'),
        (r'["\tqt@example.test\\","\u0071\u0074@example\u002etest"]', r'["\t#\\","#"]'),
        (r'["\ud83d\ude00 qt@example.test \/ \u00e9"]', r'["\ud83d\ude00 # \/ \u00e9"]'),
        ('{"note":"qt@example.test","note":"fine"}', '{"note":"#","note":"fine"}'),
        ('{"note":"fine","note":"qt@example.test"}', '{"note":"fine","note":"#"}'),
        ('{"qt@example.test":{"qt@example.test":1}}', '{"#":{"#":1}}'),
        ('{ "a" : 1.50E+3 ,\r\n\t"b":"qt@example.test" }\n', '{ "a" : 1.50E+3 ,\r\n\t"b":"#" }\n'),
        ('"qt@example.test"', '"#"'),
        (r'{"a":"{\"b\":\"x\\nqt\\u0040example.test\"}"}', r'{"a":"{\"b\":\"x\\n#\"}"}'),
        (r'{"a":"{\"cut\":\"x\\nqt@example.test"}', r'{"a":"{\"cut\":\"x\\n#"}'),
    ],
)
def test_json_is_read_unescaped_and_only_findings_change(gateway, partner, sent, seen):
    reply = gateway.send("/partner", data=sent, headers=JSON)
    assert shape(partner.last.body) == seen
    assert reply.text == seen.replace("#", EMAIL)


def test_a_masked_number_leaves_as_a_string(gateway, partner):
    number = int(CARD.replace(" ", ""))
    reply = gateway.send("/partner", json={"card": number, "inner": json.dumps({"card": number})})
    seen = partner.last.json()
    assert TOKEN.fullmatch(seen["card"])
    assert json.loads(seen["inner"]) == {"card": seen["card"]}
    assert int(reply.json()["card"]) == number


def test_forms_are_masked_in_names_and_values(gateway, partner):
    fields = [("to", EMAIL), ("to", OTHER_EMAIL), (EMAIL, "1"), ("call", PHONE), ("doc", json.dumps([EMAIL]))]
    reply = gateway.send("/partner", data=fields)
    seen = [(shape(name), shape(value)) for name, value in parse_qsl(partner.last.body.decode())]
    assert seen == [("to", "#"), ("to", "#"), ("#", "1"), ("call", "#"), ("doc", '["#"]')]
    assert parse_qsl(reply.text) == fields


@pytest.mark.parametrize("written", [EMAIL, quote(EMAIL), quote(quote(EMAIL)), quote(PHONE)])
def test_path_and_query_are_masked(gateway, partner, written):
    assert gateway.send(f"/partner/users/{written}/notes?keep=%7C+x&to={written}&{written}", "GET").ok
    target = urlsplit(partner.last.target)
    assert shape(unquote(unquote(target.path))) == "/users/#/notes"
    assert shape(unquote(unquote(target.query))) == "keep=|+x&to=#&#"


def test_headers_are_masked_but_the_recipients_credentials_are_not(gateway, partner):
    inspected = {
        "From": EMAIL,
        "User-Agent": f"bot ({EMAIL})",
        "X-Note": ALL,
        "Referer": f"/?to={quote(EMAIL)}",
    }
    credentials = {"Authorization": f"Bearer {SECRET}", "X-Api-Key": SECRET, "Cookie": f"session={SECRET}"}
    assert gateway.send("/partner", headers=inspected | credentials).ok
    seen = [shape(unquote(partner.last.headers[name])) for name in inspected]
    assert seen == ["#", "bot (#)", "#; #; #; #; #; #", "/?to=#"]
    assert {name: partner.last.headers[name] for name in credentials} == credentials


def test_a_value_in_a_headers_name_is_refused(gateway, partner):
    assert refusal(gateway.send("/partner", headers={SECRET: "1"})) == "blocked"
    assert partner.connections == 0


def test_wrongly_labelled_json_is_still_masked_and_still_valid(gateway, partner):
    body = r'{"to":"qt\u0040example.test","sum":"1+1=2&b=100%","card":5555555555554444}'
    labels = ["application/x-www-form-urlencoded", "text/html", "image/png", "application/octet-stream", "?"]
    for label in [*labels, "application/vnd.api+json; charset=utf-8", None]:
        assert gateway.send("/partner", data=body, headers={"Content-Type": label}).ok, label
        assert shape(partner.last.body) == '{"to":"#","sum":"1+1=2&b=100%","card":"#"}', label


def test_wrongly_labelled_text_is_still_masked(gateway, partner):
    for label in ["application/json", "application/x-www-form-urlencoded", "application/pdf"]:
        gateway.send("/partner", data=f"call {PHONE} or {EMAIL}", headers={"Content-Type": label})
        assert shape(partner.last.body) == "call # or #", label


def test_a_wrongly_labelled_form_is_still_masked(gateway, partner):
    for label in ["application/json", "text/plain", None]:
        gateway.send("/partner", data=f"to={quote(EMAIL)}&n=1", headers={"Content-Type": label})
        assert shape(unquote(partner.last.body)) == "to=#&n=1", label


def test_a_value_cut_across_chunks_is_masked(gateway, partner):
    assert gateway.send("/partner", data=(bytes([byte]) for byte in EMAIL.encode())).text == EMAIL
    assert shape(partner.last.body) == "#"


def test_every_valid_json_file_leaves_and_returns_byte_for_byte(gateway, partner, outside_data):
    files = sorted((outside_data / "json-valid").glob("*.json"))
    assert files
    for file in files:
        reply = gateway.send("/partner", data=file.read_bytes(), headers=JSON)
        assert reply.content == partner.last.body == file.read_bytes(), file.name
