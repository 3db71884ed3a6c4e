"""Inputs far past each limit, under a cap on memory, and peers that never end what they began."""

import gzip
import itertools
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPResponse
from urllib.parse import urlsplit

import brotli
import pytest
import requests
import zstandard

from attachments.test_limits import DOCX, nested, package
from harness import AGENT_KEY, Reply, refusal
from harness.planted import EMAIL

from .peers import head, sent
from .usage import MIB, capped, mebibytes, peak

JSON, XML = "application/json", "application/xml"
SPACES = b" " * MIB


def zstd_bomb():
    return zstandard.compress(SPACES * 16) * 1024


def brotli_bomb():
    packer = brotli.Compressor(quality=2, lgwin=24)
    return b"".join(packer.process(SPACES) for _ in range(512)) + packer.finish()


# The path, the label, the coding and the body.
INPUTS = {
    "length": ("/partner", JSON, None, lambda: SPACES * 100),
    "chunks": ("/partner", JSON, None, lambda: itertools.repeat(SPACES, 100)),
    "gzip": ("/partner", JSON, "gzip", lambda: gzip.compress(SPACES) * 4096),
    "br": ("/partner", JSON, "br", brotli_bomb),
    "zstd": ("/partner", JSON, "zstd", zstd_bomb),
    "two codings": ("/partner", JSON, "zstd, gzip", lambda: gzip.compress(zstd_bomb())),
    "JSON depth": ("/partner", JSON, None, lambda: b"[" * 30 * MIB),
    "XML depth": ("/partner", XML, None, lambda: b"<a>" * 10 * MIB),
    "Office size": ("/partner", DOCX, None, lambda: package(" " * 130 * MIB)),
    "Office depth": ("/partner", DOCX, None, lambda: package("<w:a>" * 4 * MIB)),
    "Office parts": ("/partner", DOCX, None, lambda: package(**{f"{n}.xml": "" for n in range(12_000)})),
    "Office nesting": ("/partner", DOCX, None, lambda: nested(30)),
    "blob": ("/_maskgate/quarantine", "text/plain", "zstd", zstd_bomb),
    "plan": ("/_maskgate/holds", JSON, "zstd", zstd_bomb),
}


@pytest.fixture
def gateway(gateway, partner, measured):
    idle = mebibytes(capped(gateway))
    yield gateway
    measured(idle_mib=idle, peak_mib=peak(gateway))
    assert peak(gateway) - idle < 400


@pytest.mark.parametrize("name", INPUTS)
def test_a_request_is_refused_and_the_next_is_served(gateway, partner, name, measured):
    path, label, coding, body = INPUTS[name]
    reply = gateway.send(path, data=body(), headers={"Content-Type": label, "Content-Encoding": coding})
    assert (refusal(reply), partner.connections) == ("too_large", 0)
    assert gateway.send("/partner", json=[EMAIL]).json() == [EMAIL]
    measured(seconds=reply.elapsed.total_seconds())


@pytest.mark.parametrize("path", ["/partner", "/_maskgate/quarantine"])
def test_a_client_that_sends_all_before_it_reads_sees_the_refusal(gateway, path):
    headers = {"Maskgate-Key": AGENT_KEY, "Content-Type": "text/plain"}
    with closing(HTTPConnection(urlsplit(gateway.url).netloc, timeout=60)) as connection:
        connection.request("POST", path, itertools.repeat(SPACES, 100), headers)
        assert refusal(connection.getresponse()) == "too_large"


def test_an_endless_head(gateway):
    with sent(gateway, b"GET /partner HTTP/1.1\r\nX-Long: ") as connection, pytest.raises(ConnectionError):
        for _ in range(1024):
            connection.sendall(b"a" * MIB)
    assert gateway.send("/partner").ok


def test_a_document_for_the_admin_api(gateway):
    with suppress(requests.ConnectionError):
        assert gateway.admin("PUT", "/v1/subjects/c1", data=itertools.repeat(SPACES, 1024)).status_code == 413
    assert gateway.admin("PUT", "/v1/subjects/c1", data=SPACES * 2 + b"{}").status_code == 413


@pytest.mark.parametrize("label", ["text/event-stream", XML])
def test_a_reply_that_is_one_huge_piece_streams_through(gateway, partner, label, is_long):
    assert gateway.send("/partner", json=[EMAIL]).ok
    size = 600 if is_long else 48
    partner.answer = lambda _: Reply(itertools.repeat(SPACES, size), label)
    assert sum(map(len, gateway.send("/partner", stream=True).iter_content(MIB))) == size * MIB


def test_a_huge_reply_that_must_be_masked_is_refused(gateway_for, partner):
    gateway = capped(gateway_for(partner, 'mask_replies = "assistant"'))
    partner.answer = lambda _: Reply(zstd_bomb(), headers=[("Content-Encoding", "zstd")])
    reply = gateway.send("/partner")
    assert refusal(reply) == "upstream_failed" and "larger than the limit" in reply.text


def test_a_request_that_trickles_is_served(gateway):
    body = f'["{EMAIL}"]'.encode()
    with sent(gateway, b"") as connection:
        for byte in head("/partner", len(body)) + body:
            connection.sendall(bytes([byte]))
            time.sleep(0.002)
        (reply := HTTPResponse(connection)).begin()
        assert reply.read() == body


def test_a_head_or_a_body_that_stalls_is_given_up(gateway_for, partner, faketime):
    """The gateway's clock runs fast, since these time-outs are fixed."""
    gateway = gateway_for(partner, env=faketime | {"FAKETIME": "+0 x60"})
    with (
        sent(gateway, head("/partner", 9)[:-4]) as in_head,
        sent(gateway, head("/partner", 9) + b"[") as in_body,
    ):
        (reply := HTTPResponse(in_body)).begin()
        assert refusal(reply) == "unreadable" and b"stopped coming" in reply.read()
        with suppress(ConnectionResetError):
            assert not in_head.recv(99).startswith(b"HTTP/1.1 2")
    assert partner.connections == 0
