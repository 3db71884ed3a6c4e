"""restore(mask(x)) = x, and mask(mask(x)) = mask(x), over seeded random documents."""

import json
import random
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from harness import TOKEN, Reply
from harness.planted import BY_KIND

ROUNDS = 120
# Terms, so that what comes back needs escaping too.
AWKWARD = ['zq"vx\\kw', "zq&vx=kw+jj", "zqé/vxß"]
VALUES = [*BY_KIND.values(), *AWKWARD]
ASCII = ["the", "x", '"', "\\", "/", "[", "]", "{", "}", "&", "=", "+", "%", "<b>", "[EMAIL_", "\\n", "%20"]
FILLER = [*ASCII, "\n", "\t", "é", "語", "😀", "\u2028"]


@pytest.fixture
def gateway(gateway_for, partner):
    return gateway_for(partner, f"[terms]\nmask = {{ project = {json.dumps(AWKWARD)} }}")


@pytest.fixture
def rng():
    return random.Random(20270102)


def text(rng, filler=FILLER, values=VALUES):
    def value():
        return rng.choice([*values, f"user{rng.randrange(1000)}@example.test"])

    words = [f"({value()})" if rng.random() < 0.3 else rng.choice(filler) for _ in range(rng.randrange(8))]
    return " ".join(["so", *words, "end"])


def document(rng, depth=4):
    children = range(rng.randrange(4))
    match rng.randrange(6 if depth else 3):
        case 0:
            return rng.choice([None, True, 0, -7, 2**70, 1.5e300, rng.randrange(10**4)])
        case 1 | 2:
            return text(rng)
        case 3:
            return [document(rng, depth - 1) for _ in children]
        case 4:
            return {text(rng): document(rng, depth - 1) for _ in children}
        case _:
            return json.dumps([document(rng, depth - 1)], ensure_ascii=False)


def strings(value):
    """Every string of a document, and of the documents in its strings, which must still parse."""
    if isinstance(value, str):
        return strings(json.loads(value)) if value.startswith("[") else [value]
    parts = [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list) else []
    return [string for part in parts for string in strings(part)]


def pairs(rng):
    return [(text(rng), text(rng)) for _ in range(rng.randrange(1, 4))]


def assert_masked(sent, seen):
    assert [value for value in [*VALUES, "@example.test"] if value in " ".join(seen)] == []
    assert [len(TOKEN.findall(one)) for one in seen] == [one.count("(") for one in sent], (sent, seen)


def assert_masking_again_changes_nothing(gateway, partner, *headers):
    first = partner.last
    kept = {name: first.headers[name] for name in ["Content-Type", *headers]}
    assert gateway.send(f"/partner{first.target}", first.method, data=first.body, headers=kept).ok
    assert (partner.last.target, partner.last.body) == (first.target, first.body)
    assert {name: partner.last.headers[name] for name in kept} == kept


@pytest.mark.parametrize("ensure_ascii", [False, True])
def test_json_comes_back_as_it_was(gateway, partner, rng, ensure_ascii):
    for _ in range(ROUNDS):
        sent = [document(rng), document(rng)]
        body = json.dumps(sent, ensure_ascii=ensure_ascii, indent=rng.choice([None, 1])).encode()
        reply = gateway.send("/partner", data=body, headers={"Content-Type": "application/json"})
        assert reply.json() == sent
        # A value that was written with needless escapes comes back without them.
        assert ensure_ascii or reply.content == body
        assert_masked(strings(sent), strings(partner.last.json()))
        assert_masking_again_changes_nothing(gateway, partner)


def test_text_comes_back_as_it_was(gateway, partner, rng):
    for _ in range(ROUNDS):
        sent = text(rng)
        reply = gateway.send("/partner", data=sent.encode(), headers={"Content-Type": "text/plain"})
        assert reply.content.decode() == sent
        assert_masked([sent], [partner.last.body.decode()])
        assert_masking_again_changes_nothing(gateway, partner)


def test_a_form_comes_back_as_it_was(gateway, partner, rng):
    for _ in range(ROUNDS):
        sent = pairs(rng)
        assert parse_qsl(gateway.send("/partner", data=sent).text) == sent
        assert_masked(sum(sent, ()), sum(parse_qsl(partner.last.body.decode()), ()))
        assert_masking_again_changes_nothing(gateway, partner)


def test_a_query_comes_back_as_it_was(gateway, partner, rng):
    partner.answer = lambda request: Reply(status=201, headers=[("Location", request.target)])
    for _ in range(ROUNDS):
        sent = pairs(rng)
        reply = gateway.send(f"/partner/find?{urlencode(sent)}", "GET")
        assert parse_qsl(urlsplit(reply.headers["Location"]).query) == sent
        assert_masked(sum(sent, ()), sum(parse_qsl(urlsplit(partner.last.target).query), ()))
        assert_masking_again_changes_nothing(gateway, partner)


def test_a_header_comes_back_as_it_was(gateway, partner, rng):
    partner.answer = lambda request: Reply(headers=[("X-Note", request.headers["X-Note"])])
    for _ in range(ROUNDS):
        # Between two quotes a value would come back escaped, so there is at most one outside the values.
        filler = [word for word in ASCII if word != '"']
        sent = rng.choice(["", '5" ']) + text(rng, filler, [value for value in VALUES if value.isascii()])
        assert gateway.send("/partner", "GET", headers={"X-Note": sent}).headers["X-Note"] == sent
        assert_masked([sent], [partner.last.headers["X-Note"]])
        assert_masking_again_changes_nothing(gateway, partner, "X-Note")
