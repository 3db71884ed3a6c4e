"""An Office file that is broken or past a limit is refused with its cause, and the gateway goes on."""

import random
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Reply, refusal
from harness.attaching import b64
from harness.planted import EMAIL

from .files import MAKERS, TYPES, parts, zipped

DOCX = TYPES["docx"]
ROOT = '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">'


def package(body="", prolog="", **more):
    named = {"[Content_Types].xml": "<Types/>", "word/document.xml": f"{prolog}{ROOT}{body}</w:document>"}
    return zipped({**named, **more})


def nested(depth):
    return package(**{"word/inner.docx": nested(depth - 1)}) if depth else package()


def patched(file, offset, value):
    """Overwrites a field of the last part's entry in the zip's directory."""
    at = file.rindex(b"PK\x01\x02") + offset
    return file[:at] + value + file[at + len(value) :]


@pytest.mark.parametrize(
    ("make", "code", "cause"),
    [
        (lambda: package(" " * (129 << 20)), "too_large", "128 MiB in inflated"),
        (lambda: patched(package(" " * (9 << 20)), 24, struct.pack("<I", 99)), "unreadable", "damaged"),
        (lambda: package(**{f"word/p{n}.xml": "" for n in range(10_000)}), "too_large", "10000 parts"),
        (lambda: nested(3), "too_large", "inside one another"),
        (lambda: package("<w:a>" * 300 + "</w:a>" * 300), "too_large", "256 levels"),
        (lambda: package(f"<w:p><w:t>{EMAIL}</w:b>"), "unreadable", "well-formed"),
        (lambda: package(prolog='<?xml version="9"?>'), "unreadable", "well-formed"),
        (lambda: package("<w:t>&a;</w:t>", '<!DOCTYPE d [<!ENTITY a "x">]>'), "unreadable", "DOCTYPE"),
        (lambda: patched(package(), 8, b"\x01"), "unreadable", "encrypted"),
        (lambda: package()[:-30], "unreadable", "application/zip"),
    ],
    ids=["size", "false size", "parts", "files", "depth", "tag", "prolog", "entities", "encrypted", "cut"],
)
def test_it_is_refused_with_its_cause(make, code, cause, upload, gateway):
    reply, left = upload(gateway, DOCX, make())

    assert (refusal(reply), left) == (code, None)
    assert cause in reply.text and EMAIL not in reply.text


def test_the_files_of_one_request_share_the_limit(gateway):
    file = b64(package(f'<w:a b="{"0" * (45 << 20)}"/>'))

    assert refusal(gateway.send("/partner/upload", json=[file] * 3)) == "too_large"


def test_a_small_file_that_inflates_holds_up_no_other_request(gateway_for, partner):
    gateway = gateway_for(partner, env={"TOKIO_WORKER_THREADS": "1"})
    file, waits = package("<w:p><w:t>Some Words 12</w:t></w:p>" * 140_000), []
    assert len(file) < 16 << 10
    gateway.send("/partner", json={})

    with ThreadPoolExecutor() as pool:
        start = time.monotonic()
        upload = pool.submit(gateway.send, "/partner", data=file, headers={"Content-Type": DOCX})
        while not upload.done():
            waits.append(gateway.admin("GET", "/healthz").elapsed.total_seconds())

    assert upload.result().status_code == 200
    assert max(waits) < (time.monotonic() - start) / 2


def test_a_broken_file_in_a_reply_reaches_the_agent_as_it_is(gateway, partner):
    file = package("<w:p></w:b>")
    partner.answer = lambda _: Reply(file, DOCX)

    assert gateway.send("/partner/file", "GET").content == file


@pytest.mark.parametrize("kind", MAKERS)
def test_parts_damaged_at_random_never_crash_the_parser(kind, upload, gateway):
    dice, named = random.Random(kind), parts(MAKERS[kind]())
    small = {name: content for name, content in named.items() if len(content) < 20_000}
    junk = ["é", "''", "&quot;", "&amp;K", "[", "_x000D_", "<!--a-->", "<![CDATA[&]]>", "<w:tbl/>", "<row/>"]
    for _ in range(60):
        name = dice.choice([name for name, content in small.items() if b"planted" in content])
        content = bytearray(small[name])
        for _ in range(dice.randrange(1, 4)):
            at = content.find(dice.choice([b">", b'="']), dice.randrange(len(content))) + dice.choice([1, 2])
            content[at:at] = dice.choice(junk).encode()

        reply, _ = upload(gateway, TYPES[kind], zipped({**small, name: bytes(content)}))

        assert refusal(reply) in (None, "unreadable")
    assert "panicked" not in gateway.log.read_text()
