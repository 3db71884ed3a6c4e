"""What comes back: restored where that is safe, and never made to look better than it was."""

import gzip
import html
import json
import random
import socket
import threading
from itertools import product
from urllib.parse import parse_qsl, quote, unquote

import pytest
import requests

from harness import TOKEN, Reply, refusal
from harness.planted import EMAIL, PHONE

AWKWARD = 'zq "vx" <k&w>'


@pytest.fixture
def gateway(make_gateway, partner):
    return make_gateway(f"""
        [recipients.partner]
        url = "{partner.url}/v2"
        purposes = ["support"]

        [recipients.files]
        url = "{partner.url}/files"
        purposes = ["support"]

        [terms]
        mask = {{ project = ['{AWKWARD}'] }}
    """)


@pytest.fixture
def token_of(gateway, partner):
    def mask(value):
        assert gateway.send("/partner", json=[value]).ok
        return TOKEN.findall(partner.last.body.decode())[0]

    return mask


@pytest.fixture
def reply_to(gateway, partner):
    """What the agent gets when the partner gives this reply."""

    def send(*body, **head):
        partner.answer = lambda _: Reply(*body, **head)
        return gateway.send("/partner/a/b", "GET")

    return send


@pytest.mark.parametrize(
    ("label", "write", "read"),
    [
        ("text/plain", str, str),
        ("application/json", json.dumps, json.loads),
        (
            "application/json",
            lambda t: json.dumps([json.dumps([t])]),
            lambda b: json.loads(json.loads(b)[0])[0],
        ),
        ("application/x-www-form-urlencoded", lambda t: f"a={quote(t)}", lambda b: parse_qsl(b)[0][1]),
    ],
    ids=["text", "json", "json in json", "form"],
)
def test_a_value_returns_with_the_escaping_that_fits_its_place(token_of, reply_to, label, write, read):
    assert read(reply_to(write(token_of(AWKWARD)).encode(), label).text) == AWKWARD


def test_a_value_returns_escaped_in_markup(token_of, reply_to):
    token = token_of(AWKWARD)
    for label in ["text/html", "application/xml"]:
        text = reply_to(f"<p>{token}</p>".encode(), label).text.removeprefix("<p>").removesuffix("</p>")
        assert "<" not in text
        assert html.unescape(text) == AWKWARD


def test_a_value_returns_escaped_in_a_headers_quoted_string(token_of, reply_to):
    reply = reply_to(headers=[("Content-Disposition", f'attachment; filename="{token_of(AWKWARD)}"')])
    assert reply.headers["Content-Disposition"] == r'attachment; filename="zq \"vx\" <k&w>"'


def test_a_line_break_in_a_value_cannot_add_a_header(token_of, reply_to):
    reply = reply_to(headers=[("X-Note", token_of(AWKWARD.replace(" ", "\r\n", 1)))])
    assert reply.ok
    assert "\n" not in reply.headers["X-Note"]


def test_a_partners_error_is_restored_and_keeps_its_status(token_of, reply_to):
    token = token_of(EMAIL)
    for status in [400, 429, 500]:
        reply = reply_to(json.dumps([token]).encode(), status=status, headers=[("Retry-After", "7")])
        assert (reply.status_code, reply.json(), reply.headers["Retry-After"]) == (status, [EMAIL], "7")
        assert refusal(reply) is None


def test_nothing_is_restored_where_it_would_return_uninspected(token_of, reply_to):
    token = token_of(EMAIL)
    kept = {
        "Set-Cookie": f"who={token}",
        "WWW-Authenticate": f'Bearer realm="{token}"',
        "X-Csrf-Token": token,
    }
    reply = reply_to(headers=[*kept.items(), ("X-Note", token)])
    assert all(token in reply.headers[name] for name in kept)
    assert reply.headers["X-Note"] == EMAIL


@pytest.mark.parametrize("cookie", ["id=1", "id=1; Path=/", "id=1; Domain=example.test; Path=/v2; HttpOnly"])
def test_a_cookie_returns_to_its_own_recipient_only(gateway, partner, reply_to, cookie):
    reply_to(headers=[("Set-Cookie", cookie)])
    partner.answer = lambda _: Reply()
    gateway.send("/partner/a/c", "GET")
    gateway.send("/files/a/c", "GET")
    assert [request.headers["Cookie"] for request in partner.received[-2:]] == ["id=1", None]


def test_a_redirect_under_a_recipient_leads_through_the_gateway(gateway, partner, reply_to):
    routes = {
        f"{partner.url}/v2/next?page=2#top": "/partner/next?page=2#top",
        "/v2/next": "/partner/next",
        "next": "/partner/a/next",
        f"//127.0.0.1:{partner.port}/files/x": "/files/x",
    }
    for status, (location, route) in zip([301, 302, 307, 308], routes.items(), strict=True):
        reply = reply_to(status=status, headers=[("Location", location)])
        assert (reply.status_code, reply.headers["Location"]) == (status, gateway.url + route)
    assert len(partner.received) == len(routes)


def test_a_followed_redirect_is_masked_again(gateway, partner):
    moved = Reply(status=307, headers=[("Location", f"{partner.url}/v2/new")])
    partner.answer = lambda request: moved if request.target == "/v2/old" else Reply(request.body)
    assert gateway.send("/partner/old", json=[EMAIL], allow_redirects=True).json() == [EMAIL]
    assert len(partner.received) == 2
    assert not partner.saw(EMAIL)


def test_any_other_redirect_fails_and_is_not_followed(gateway, partner, make_partner, reply_to):
    stranger = make_partner()
    for location in [stranger.url, f"//127.0.0.1:{stranger.port}/v2", "/admin", "/v2/../admin", "/v2x"]:
        reply = reply_to(status=307, headers=[("Location", location)])
        assert (reply.status_code, refusal(reply)) == (502, "upstream_failed"), location
        assert "Location" not in reply.headers
    assert stranger.connections == 0


def test_the_forward_proxy_leaves_a_redirect_to_the_client(gateway, partner, make_partner):
    stranger = make_partner()
    partner.answer = lambda _: Reply(status=307, headers=[("Location", stranger.url)])
    reply = gateway.forward(f"{partner.url}/v2", json=[EMAIL], allow_redirects=True)
    assert ([step.status_code for step in reply.history], refusal(reply)) == ([307], "unknown_recipient")
    assert stranger.connections == 0


def test_links_lead_through_the_gateway_and_only_those_are_restored(gateway, partner, token_of, reply_to):
    token = quote(token_of(PHONE))
    foreign = f"https://docs.example.test/?q={token}"
    links = reply_to(
        headers=[("Link", f'<{partner.url}/v2/p?q={token}>; rel="next", <{foreign}>; rel="help"')]
    ).links
    base, _, query = links["next"]["url"].partition("?")
    assert (base, unquote(query)) == (f"{gateway.url}/partner/p", f"q={PHONE}")
    assert links["help"]["url"] == foreign


def test_a_text_reply_past_the_body_limit_is_still_restored(gateway_for, partner):
    gateway, padding = gateway_for(partner, "[limits]\nbody_mib = 1"), "fine " * 500_000
    partner.answer = lambda request: Reply(json.dumps([padding, *request.json()]).encode())
    assert gateway.send("/partner", json=[EMAIL]).json() == [padding, EMAIL]


def test_a_partner_cannot_speak_as_the_gateway(gateway, reply_to):
    reply = reply_to(headers=[("Maskgate-Attestation", "invented"), ("Alt-Svc", 'h2=":1"')])
    own = reply.raw.headers.getlist("Maskgate-Attestation")[0]
    assert own == gateway.records()[-1]["id"]
    assert "Alt-Svc" not in reply.headers


def test_a_binary_reply_passes_unchanged_past_the_body_limit(token_of, reply_to):
    body = token_of(EMAIL).encode() + random.Random(1).randbytes(1 << 20) * 33
    assert reply_to(body, "application/octet-stream").content == body


@pytest.mark.parametrize(
    ("label", "framing"),
    [
        *product(["application/json", "text/plain", "text/event-stream"], ["length", "chunks", "gzip"]),
        # A binary reply passes still coded, so its coding is the client's to check.
        *product(["image/png"], ["length", "chunks"]),
    ],
)
def test_a_cut_reply_never_looks_complete(make_gateway, label, framing):
    body = b'data: ["a", "b"]\n\n'
    cut = {
        "length": b"Content-Length: 99\r\n\r\n" + body,
        "chunks": b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n" % (len(body), body),
        "gzip": b"Content-Encoding: gzip\r\nConnection: close\r\n\r\n" + gzip.compress(body)[:-6],
    }[framing]

    def answer(server):
        with server.accept()[0] as connection:
            connection.recv(65536)
            connection.sendall(f"HTTP/1.1 200 OK\r\nContent-Type: {label}\r\n".encode() + cut)

    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        gateway = make_gateway(f'[recipients.partner]\nurl = "{url}"\npurposes = ["support"]')
        threading.Thread(target=answer, args=(server,), daemon=True).start()
        try:
            outcome = refusal(gateway.send("/partner", "GET"))
        except (requests.exceptions.ChunkedEncodingError, requests.ConnectionError):
            outcome = "cut"
    assert outcome in ("cut", "upstream_failed")
    assert gateway.admin("GET", "/healthz").ok


def test_a_partner_that_is_down_fails_the_exchange_on_record(gateway, partner):
    partner.close()
    reply = gateway.send(f"/partner/{EMAIL}", json=[EMAIL])
    assert (reply.status_code, refusal(reply)) == (502, "upstream_failed")
    assert EMAIL not in reply.text
    assert gateway.records()[-1]["exchange"] == reply.headers["Maskgate-Attestation"]
