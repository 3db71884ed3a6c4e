"""In a model protocol a PDF leaves as masked text. Any other is refused."""

import json
import subprocess
import zlib
from pathlib import Path

import pytest

from harness import BINARY, refusal
from harness.attaching import b64, rpc, send_file, user
from harness.planted import CARD, EMAIL, PHONE
from traffic.planted import unnumbered

from .files import MAKERS, TYPES, mail, note

PDF = "application/pdf"
LINE, MASKED = f"Write to {EMAIL} today", "Write to [EMAIL] today"


def pdf(*pages, font="/Subtype/Type1/BaseFont/Helvetica", more=()):
    """Each page is a line of text, or a deflated stream of operators. `more` are /X0, /X1 and so on."""
    named = "".join(f"/X{index} {4 + 2 * len(pages) + index} 0 R" for index in range(len(more))).encode()
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>".encode()]
    objects.append(f"<</Type/Font{font}>>".encode())
    for page in pages:
        stream = (
            page if isinstance(page, bytes) else zlib.compress(f"BT/F 12 Tf 9 700 Td({page})Tj ET".encode())
        )
        about = b"/Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]"
        about += b"/Resources<</Font<</F 3 0 R>>/XObject<<%s>>>>" % named
        objects.append(b"<<%s/Contents %d 0 R>>" % (about, len(objects) + 2))
        objects.append(b"<</Filter/FlateDecode/Length %d>>\nstream\n%s\nendstream" % (len(stream), stream))
    objects += more
    file, table = b"%PDF-1.4\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, content in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    return (
        file
        + table
        + b"trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (len(objects) + 1, len(file))
    )


DATA = b64(pdf(LINE))
URL = f"data:{PDF};base64,{DATA}"
DOCUMENT = {"type": "document", "source": {"type": "base64", "media_type": PDF, "data": DATA}}
TEXT = {"type": "text", "text": MASKED}
CACHED, CITED = {"cache_control": {"type": "ephemeral"}}, {"citations": {"enabled": True}}


def messages(part):
    return {"model": "m", "messages": user(part)}


def a2a(part):
    return rpc("SendMessage", {"message": {"parts": [part]}})


# A route, a body around a part, and that part before and after.
PARTS = {
    "chat": (
        "/v1/chat/completions",
        messages,
        {"type": "file", "file": {"filename": f"{EMAIL} 1.pdf", "file_data": URL}},
        {"type": "text", "text": f"[EMAIL] 1.pdf\n\n{MASKED}"},
    ),
    "responses": (
        "/v1/responses",
        lambda part: {"input": user(part)},
        {"type": "input_file", "file_data": URL},
        {"type": "input_text", "text": MASKED},
    ),
    "responses, tool output": (
        "/v1/responses",
        lambda part: {"input": [{"type": "function_call_output", "call_id": "c", "output": [part]}]},
        {"type": "input_file", "file_data": DATA},
        {"type": "input_text", "text": MASKED},
    ),
    "anthropic": ("/v1/messages", messages, DOCUMENT | CACHED, TEXT | CACHED),
    "anthropic, tool result": (
        "/v1/messages",
        lambda part: messages({"type": "tool_result", "tool_use_id": "t", "content": [part]}),
        DOCUMENT,
        TEXT,
    ),
    "anthropic, cited": (
        "/v1/messages",
        messages,
        DOCUMENT | CITED,
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": MASKED}} | CITED,
    ),
    "gemini": (
        "/v1beta/models/m:generateContent",
        lambda part: {"contents": [{"parts": [{"text": "Read this"}, part]}]},
        {"inline_data": {"mime_type": PDF, "data": DATA}},
        {"text": MASKED},
    ),
    "mcp": (
        "/mcp",
        lambda part: {"jsonrpc": "2.0", "id": 1, "result": {"content": [part]}},
        {"type": "resource", "resource": {"uri": "file:///a", "mimeType": PDF, "blob": DATA}},
        TEXT,
    ),
    "a2a": ("/rpc", a2a, {"raw": DATA, "mediaType": PDF}, {"text": MASKED}),
    "a2a 0.3": ("/rpc", a2a, {"kind": "file", "file": {"bytes": DATA}}, {"kind": "text", "text": MASKED}),
}


def ask(gateway, file, **options):
    part = {"type": "file", "file": {"file_data": f"data:{PDF};base64,{b64(file)}"}}
    return gateway.send("/partner/v1/chat/completions", json=messages(part), **options)


def text_seen(partner):
    return unnumbered(partner.last.json()["messages"][0]["content"][0]["text"])


@pytest.mark.parametrize(("route", "around", "before", "after"), PARTS.values(), ids=PARTS)
def test_a_pdf_part_leaves_as_a_masked_text_part(route, around, before, after, gateway, partner):
    reply = gateway.send(f"/partner{route}", json=around(before))

    assert reply.ok, reply.text
    assert json.loads(unnumbered(partner.last.body.decode())) == around(after)
    assert LINE in reply.text and gateway.record(reply)["uninspected"] == []


def test_a_pdf_with_no_finding_leaves_as_text_too_with_its_pages_apart(gateway, partner):
    ask(gateway, pdf("Boots", "Socks"))

    assert text_seen(partner) == "Boots\n\nSocks"


def test_a_pdf_from_libreoffice_is_read(convert, gateway, partner):
    ask(gateway, convert(note(LINE, f"Call {PHONE} about the office card {CARD}."), "docx", "pdf"))

    assert text_seen(partner) == f"{MASKED}\nCall [PHONE] about the office card [CARD]."


@pytest.mark.parametrize("way", ["body", "form", "mcp", "unknown route"])
def test_a_pdf_that_is_no_part_of_a_turn_is_refused(way, gateway, partner):
    reply, left = send_file(way, partner, gateway, PDF, pdf(LINE))

    assert (refusal(reply), left) == ("unreadable", None)


def endless():
    """Two gibibytes of spaces, from one deflated block that is repeated."""
    deflater = zlib.compressobj()
    first, block = (
        deflater.compress(b" " * (16 << 20)) + deflater.flush(zlib.Z_FULL_FLUSH) for _ in range(2)
    )
    return first + block * 127 + deflater.flush()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: pdf(zlib.compress(b"0 0 9 9 re f")), "no text"),
        (lambda: pdf(LINE)[:60], "damaged"),
        (lambda: pdf(LINE, font="/Subtype/Type0"), "crashed"),
        (lambda: pdf(endless()), "1280 MiB of memory"),
    ],
    ids=["scan", "cut", "crash", "memory"],
)
def test_a_pdf_that_cannot_be_read_is_refused_with_its_cause(make, cause, gateway, partner):
    reply = ask(gateway, make())

    assert (refusal(reply), partner.received) == ("unreadable", []) and cause in reply.text
    assert ask(gateway, pdf(LINE)).ok


@pytest.mark.parametrize("option", ["EncryptFile", "RestrictPermissions"])
def test_an_encrypted_pdf_is_refused(option, convert, gateway):
    password = "DocumentOpenPassword" if option == "EncryptFile" else "PermissionPassword"
    options = {option: {"type": "boolean", "value": "true"}, password: {"type": "string", "value": "made-up"}}

    reply = ask(gateway, convert(note(LINE), "docx", f"pdf:writer_pdf_Export:{json.dumps(options)}"))

    assert refusal(reply) == "unreadable" and "encrypted" in reply.text


def test_a_pdf_is_read_once_until_an_erasure(gateway):
    stat = Path(f"/proc/{gateway.process.pid}/stat")
    if not stat.exists():
        pytest.skip("this system does not show a process's children")

    def starts_a_child():
        def page_faults_of_children():
            return stat.read_text().rpartition(")")[2].split()[8]

        before = page_faults_of_children()
        assert ask(gateway, pdf(LINE)).ok
        return page_faults_of_children() != before

    gateway.register("c1", phone=PHONE)
    assert [starts_a_child(), starts_a_child()] == [True, False]
    assert gateway.admin("DELETE", "/v1/subjects/c1").ok
    assert [starts_a_child(), starts_a_child()] == [True, False]


def extracted(content_type, file):
    done = subprocess.run(
        [BINARY, "extract-text"], input=f"{content_type}\n".encode() + file, capture_output=True
    )
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        ("docx", "Item\tSurname\tCount"),
        ("xlsx", "Boots\tokwuosa\t2079460123\t1980-05-03\t378282246310005\t21"),
        ("pptx", f"Write to {mail('runs')} today"),
    ],
)
def test_the_child_gives_the_text_and_type_of_an_office_file(kind, line):
    answer = extracted("application/octet-stream", MAKERS[kind]())["Ok"]

    assert answer["media_type"] == TYPES[kind] and line in answer["text"].splitlines()


def test_the_child_decodes_text_and_names_what_it_cannot_read():
    assert extracted("text/csv; charset=latin1", b"Zo\xeb") == {
        "Ok": {"text": "Zoë", "media_type": "text/csv"}
    }
    assert extracted("text/plain", b"\x89PNG\r\n\x1a\n\0\0") == {"Err": {"Type": "image/png"}}
