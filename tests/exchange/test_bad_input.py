"""Codings, limits, and bodies that cannot be read."""

import gzip
import hashlib
import json
import socket
import zlib

import brotli
import pytest
import zstandard

from harness import AGENT_KEY, TOKEN, Reply, refusal
from harness.planted import EMAIL
from harness.sockets import ask, connect

MIB = 1 << 20
BODY = json.dumps({"input": EMAIL}).encode()
ENCODERS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": lambda body: brotli.compress(body, quality=1),
    "zstd": zstandard.compress,
}
DECODERS = {
    None: bytes,
    "gzip": gzip.decompress,
    "deflate": zlib.decompress,
    "br": brotli.decompress,
    "zstd": lambda body: zstandard.ZstdDecompressor().decompressobj().decompress(body),
}
each_coding = pytest.mark.parametrize("coding", ENCODERS)


def send(gateway, body, coding=None, label="application/json"):
    return gateway.send("/partner", data=body, headers={"Content-Type": label, "Content-Encoding": coding})


def decoded(request):
    return DECODERS[request.headers["Content-Encoding"]](request.body)


@each_coding
def test_a_coded_request_is_decoded_and_masked(gateway, partner, coding):
    reply = send(gateway, ENCODERS[coding](BODY), coding)
    assert TOKEN.fullmatch(json.loads(decoded(partner.last))["input"])
    assert gateway.record(reply)["sent_sha256"] == hashlib.sha256(partner.last.body).hexdigest()


@each_coding
def test_a_coded_request_without_findings_leaves_byte_for_byte(gateway, partner, coding):
    body = ENCODERS[coding](b'["fine"]')
    send(gateway, body, coding)
    assert (partner.last.body, partner.last.headers["Content-Encoding"]) == (body, coding)


@each_coding
@pytest.mark.parametrize("chunked", [False, True], ids=["whole", "chunked"])
def test_a_coded_reply_is_restored(gateway, partner, coding, chunked):
    def answer(request):
        body = ENCODERS[coding](request.body)
        return Reply(
            [bytes([byte]) for byte in body] if chunked else body, headers=[("Content-Encoding", coding)]
        )

    partner.answer = answer
    assert send(gateway, BODY).content == BODY


def test_stacked_codings_and_second_members_are_read_too(gateway, partner):
    stacked = zstandard.compress(gzip.compress(BODY)), "gzip, zstd"
    members = [(ENCODERS[name](BODY[:14]) + ENCODERS[name](BODY[14:]), name) for name in ["gzip", "zstd"]]
    for body, coding in [stacked, *members, (gzip.compress(BODY), "GZip"), (BODY, "identity")]:
        assert send(gateway, body, coding).ok, coding
        assert TOKEN.search(partner.last.body.decode()), coding


@each_coding
def test_bytes_after_a_coded_body_do_not_leave_unread(gateway, partner, coding):
    reply = send(gateway, ENCODERS[coding](b'["fine"]') + BODY, coding)
    assert refusal(reply) in ("unreadable", None)
    assert not partner.saw(EMAIL)


def test_a_comment_in_a_coded_body_does_not_leave_unread(gateway, partner):
    member = gzip.compress(b'["fine"]')
    named = member[:3] + b"\x08" + member[4:10] + EMAIL.encode() + b"\0" + member[10:]
    skippable = b"\x50\x2a\x4d\x18" + len(BODY).to_bytes(4, "little") + BODY + zstandard.compress(b"[]")
    for body, coding in [(named, "gzip"), (skippable, "zstd")]:
        assert refusal(send(gateway, body, coding)) in ("unreadable", None)
        assert not partner.saw(EMAIL), coding


@each_coding
def test_a_broken_or_cut_coding_is_unreadable(gateway, partner, coding):
    for body in [BODY, ENCODERS[coding](BODY)[:-3]]:
        assert refusal(send(gateway, body, coding)) == "unreadable"
    assert partner.connections == 0


@each_coding
def test_a_small_body_that_expands_past_the_limit_is_too_large(gateway, partner, coding):
    reply = send(gateway, ENCODERS[coding](b" " * (32 * MIB + 1)), coding)
    assert (reply.status_code, refusal(reply)) == (413, "too_large")
    assert "32 MiB" in reply.text
    assert partner.connections == 0


@pytest.mark.parametrize(
    ("body", "coding", "label", "cause"),
    [
        (BODY, "compress", "application/json", "coding"),
        (BODY, "gzip, rot13", "application/json", "coding"),
        (gzip.compress(BODY), None, "application/json", "UTF-8"),
        (BODY[:-1], None, "application/json", "JSON"),
        (BODY + b"x", None, "application/json", "JSON"),
        (b'["\\x40"]', None, "application/json", "JSON"),
        (b"\xff" + BODY, None, "text/plain", "UTF-8"),
        (EMAIL.encode("utf-16-le"), None, "application/octet-stream", "UTF-8"),
    ],
    ids=["unknown", "unknown second", "unnamed gzip", "cut", "trailing", "escape", "not utf-8", "utf-16"],
)
def test_an_unreadable_body_is_refused_with_its_cause(gateway, partner, body, coding, label, cause):
    reply = send(gateway, body, coding, label)
    assert refusal(reply) == gateway.record(reply)["refusal"] == "unreadable"
    assert 400 <= reply.status_code < 500
    assert cause in reply.json()["detail"]
    assert EMAIL not in reply.text
    assert partner.connections == 0


def test_the_body_limit_is_exact_with_or_without_a_length(gateway_for, partner):
    gateway, fits = gateway_for(partner, "[limits]\nbody_mib = 1"), BODY.rjust(MIB)
    for body in [fits + b" ", iter([fits, b" "])]:
        assert refusal(send(gateway, body)) == "too_large"
    assert partner.connections == 0
    for body in [fits, iter([fits])]:
        assert send(gateway, body).content == fits
    assert not partner.saw(EMAIL)


def test_a_length_past_the_limit_is_refused_without_waiting_for_the_body(gateway):
    head = ["POST /partner HTTP/1.1", "Host: 127.0.0.1", f"Maskgate-Key: {AGENT_KEY}"]
    with connect(gateway) as connection:
        assert refusal(ask(connection, *head, f"Content-Length: {32 * MIB + 1}")) == "too_large"


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_json_may_nest_128_levels_and_no_more(gateway, partner, opening, closing):
    def nested(depth):
        return f'{opening * depth}"{EMAIL}"{closing * depth}'

    for body in [nested(129), nested(100_000), json.dumps([nested(100_000)])]:
        reply = send(gateway, body)
        assert refusal(reply) == "too_large"
        assert "128" in reply.json()["detail"]
    assert partner.connections == 0
    assert send(gateway, nested(128)).text == nested(128)
    assert not partner.saw(EMAIL)


def test_a_request_that_is_cut_short_does_not_leave(gateway, partner):
    head = f"POST /partner HTTP/1.1\r\nHost: 127.0.0.1\r\nMaskgate-Key: {AGENT_KEY}\r\n"
    with connect(gateway) as connection:
        connection.sendall(f"{head}Content-Length: 99\r\n\r\nqt@example".encode())
        connection.shutdown(socket.SHUT_WR)
        assert not connection.recv(64).startswith(b"HTTP/1.1 2")
    assert gateway.send("/partner").ok
    assert len(partner.received) == 1


def test_trailers_and_chunk_extensions_do_not_leave_unread(gateway, partner):
    head = ["POST /partner HTTP/1.1", "Host: 127.0.0.1", f"Maskgate-Key: {AGENT_KEY}", "Trailer: X-Note"]
    body = f'4;to="{EMAIL}"\r\nfine\r\n0\r\nX-Note: {EMAIL}\r\n\r\n'.encode()
    with connect(gateway) as connection:
        assert ask(connection, *head, "Transfer-Encoding: chunked", body=body).read() == b"fine"
    assert (partner.last.headers["Content-Length"], partner.last.headers["Transfer-Encoding"]) == ("4", None)
    assert not partner.saw(EMAIL)


def test_a_partner_is_offered_only_codings_that_can_be_read(gateway, partner):
    gateway.send("/partner", headers={"Accept-Encoding": f"compress, br, {EMAIL}, *"})
    offered = {
        coding.strip() for coding in partner.last.headers.get("Accept-Encoding", "identity").split(",")
    }
    assert offered <= {"br", "identity"}
