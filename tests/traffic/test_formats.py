"""Each text format leaves masked and still valid, however it was saved."""

import codecs
import csv
import email
import email.policy
import html
import io
import json
from xml.etree import ElementTree

import pytest

from harness import Reply, refusal
from harness.planted import CARD, EMAIL

from .planted import ACCENTED, AWKWARD, PASSWORD, TERMS, token_for, unnumbered

ROWS = [
    ["id", "mail", "note", "password"],
    ["1", EMAIL, AWKWARD, PASSWORD],
    ["2", "", f"é\n{CARD}", ""],
    ["3", "", ACCENTED, ""],
]
MASKED_ROWS = [
    ROWS[0],
    ["1", "[EMAIL]", "[PROJECT]", "[SECRET]"],
    ["2", "", "é\n[CARD]", ""],
    ["3", "", "[PROJECT]", ""],
]
# How a file was saved: its mark, its codec, and the charset that its media type declares.
ENCODINGS = {
    "utf-8": (b"", "utf-8", ""),
    "utf-8 with a mark": (codecs.BOM_UTF8, "utf-8", ""),
    "utf-16le with a mark": (codecs.BOM_UTF16_LE, "utf-16-le", ""),
    "utf-16be with a mark": (codecs.BOM_UTF16_BE, "utf-16-be", "; charset=utf-16"),
    "declared utf-16le": (b"", "utf-16-le", "; charset=UTF-16LE"),
    "declared latin-1": (b"", "latin-1", "; charset=ISO-8859-1"),
    "declared windows-1252": (b"", "cp1252", '; charset="windows-1252"'),
}


@pytest.fixture
def gateway(gateway_for, partner):
    return gateway_for(partner, TERMS)


@pytest.fixture
def send(gateway, partner):
    """Gives the body as it left, and as its echo came back."""

    def send(body, content_type):
        reply = gateway.send("/partner/upload", data=body, headers={"Content-Type": content_type})
        assert "Maskgate-Refusal" not in reply.headers, reply.text
        return partner.last.body, reply.content

    return send


@pytest.fixture(params=ENCODINGS)
def send_saved(request, send):
    mark, codec, charset = ENCODINGS[request.param]

    def send_saved(text, media_type):
        bodies = send(mark + text.encode(codec), media_type + charset)
        assert all(body.startswith(mark) for body in bodies)
        left, back = (body.removeprefix(mark).decode(codec) for body in bodies)
        return unnumbered(left), back

    return send_saved


@pytest.mark.parametrize(
    ("media_type", "dialect"),
    [
        ("text/csv", {}),
        ("text/csv", {"lineterminator": "\n", "quoting": csv.QUOTE_ALL}),
        ("text/csv", {"delimiter": ";"}),
        ("text/tab-separated-values", {"delimiter": "\t"}),
    ],
    ids=["crlf", "all quoted", "semicolons", "tabs"],
)
def test_a_table_masks_alike_however_it_was_saved(media_type, dialect, send_saved):
    table = io.StringIO(newline="")
    csv.writer(table, **dialect).writerows(ROWS)

    left, back = send_saved(table.getvalue().rstrip("\r\n"), media_type)

    assert list(csv.reader(io.StringIO(left, newline=""), strict=True, **dialect)) == MASKED_ROWS
    assert list(csv.reader(io.StringIO(back, newline=""), strict=True, **dialect)) == ROWS


def records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


@pytest.mark.parametrize("style", [{}, {"indent": "\t", "ensure_ascii": False}], ids=["escaped", "indented"])
def test_json_masks_alike_however_it_was_saved(style, send_saved):
    text = json.dumps(records(ROWS), **style).replace("\n", "\r\n") + "\r\n"

    left, back = send_saved(text, "application/json")

    assert (json.loads(left), json.loads(back)) == (records(MASKED_ROWS), records(ROWS))


@pytest.mark.parametrize("media_type", ["application/x-ndjson", "application/jsonl"])
def test_each_line_of_ndjson_is_masked(media_type, send):
    left, back = send("\r\n\n".join(map(json.dumps, records(ROWS))).encode(), media_type)

    assert list(map(json.loads, unnumbered(left.decode()).split("\r\n\n"))) == records(MASKED_ROWS)
    assert list(map(json.loads, back.split(b"\r\n\n"))) == records(ROWS)


@pytest.mark.parametrize(
    "cell",
    [
        lambda name, value: f"<{name}>{html.escape(value)}</{name}>",
        lambda name, value: f"\r\n  <x:{name}><![CDATA[{value}]]></x:{name}>",
        lambda name, value: f"<cell {name}='{''.join(f'&#{ord(letter)};' for letter in value)}'/>",
    ],
    ids=["elements", "cdata", "attributes"],
)
def test_xml_masks_alike_however_it_was_saved(cell, send_saved):
    def rows(text):
        tree = ElementTree.fromstring(text)
        return [["".join(node.attrib.values()) or node.text or "" for node in row] for row in tree]

    body = "".join(f"<row>{''.join(map(cell, ROWS[0], row))}</row>" for row in ROWS[1:])

    left, back = send_saved(f'<?xml version="1.0"?>\r\n<rows xmlns:x="urn:x">{body}</rows>', "text/xml")

    assert (rows(left), rows(back)) == (MASKED_ROWS[1:], ROWS[1:])


def test_xml_is_read_in_the_encoding_that_it_declares(send):
    body = f'<?xml version="1.0" encoding="ISO-8859-1"?><a><!-- {EMAIL} -->é {ACCENTED}</a>'

    left, _ = send(body.encode("latin-1"), "application/soap+xml")

    masked = body.replace(EMAIL, "[EMAIL]").replace(ACCENTED, "[PROJECT]")
    assert unnumbered(left.decode("latin-1")) == masked


def test_html_is_masked_in_text_attributes_comments_and_scripts(send):
    page = (
        "<!DOCTYPE html><p title={0}>{1}<br>{2}&nbsp;1 < 2<a href='mailto:{0}'>{3}</a>"
        '<!-- {0} --><script>if (a < b) to = "{0}";</script>'
    )
    values = EMAIL, html.escape(AWKWARD), "Z&eacute;phyr &Ouml;st", "qt&#64;example.test"

    left, back = send(page.format(*values).encode(), "text/html; charset=utf-8")

    assert unnumbered(left.decode()) == page.format("[EMAIL]", "[PROJECT]", "[PROJECT]", "[EMAIL]")
    assert html.unescape(back.decode()) == html.unescape(page.format(*values))
    assert b"<R&D>" not in back


@pytest.mark.parametrize("codec", ["shift_jis", "euc-kr", "gbk", "koi8-r"])
def test_text_in_another_charset_stays_in_it(codec, send):
    body = f"привет {EMAIL} привет".encode(codec)

    left, back = send(body, f"text/plain; charset={codec}")

    assert (unnumbered(left.decode(codec)), back) == ("привет [EMAIL] привет", body)


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("text/plain; charset=made-up", EMAIL.encode()),
        ("text/plain; charset=utf-7", b"qt+AEA-example.test"),
        ("text/plain; charset=utf-8", EMAIL.encode("utf-16")),
        ("text/plain", EMAIL.encode("utf-16-le")),
        ("text/csv", f"é,{EMAIL}".encode("cp1252")),
        ("text/csv", f'a,"b\n{EMAIL}'.encode()),
        ("text/xml", f"<a><b c='{EMAIL}".encode()),
        ("text/xml", f'<!DOCTYPE a [<!ENTITY e "{EMAIL}">]><a>&e;</a>'.encode()),
        ("application/x-ndjson", f'{{"a":1}}\n{EMAIL}\n'.encode()),
        ("multipart/form-data; boundary=b", f"--b\r\n\r\n{EMAIL}".encode()),
        ("multipart/form-data; boundary=b", f"{EMAIL}\r\n--b\r\n\r\nx\r\n--b--\r\n{EMAIL}".encode()),
        ("multipart/form-data", EMAIL.encode()),
    ],
)
def test_a_malformed_body_is_masked_or_refused(content_type, body, gateway, partner):
    reply = gateway.send("/partner/upload", data=body, headers={"Content-Type": content_type})

    assert refusal(reply) == (None if partner.received else "unreadable")
    assert not any(b"example.test" in request.body.replace(b"\0", b"") for request in partner.received)


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("text/csv", b'\xef\xbb\xbfa;"b"\r\n\r\n"x""y" ; 2\n'),
        ("text/xml", b"<?xml version='1.0'?>\r\n<a  b = 'c&#x20;'><![CDATA[<]]>&amp;<d /></a>"),
        ("text/html", b"<P CLASS=a>1 < 2 &copy &nope; <br/>"),
        ("text/plain; charset=utf-16", "é".encode("utf-16")),
        ("multipart/mixed; boundary=b", b"hello\r\n--b \r\nx-a:  1\r\n\r\ntext\r\n--b--\r\nbye"),
    ],
)
def test_a_body_without_findings_leaves_byte_for_byte(content_type, body, send):
    assert send(body, content_type) == (body, body)


def test_each_part_of_a_form_is_masked_in_its_own_format(gateway, partner):
    files = {
        "table": (f"for {EMAIL}", f"id,mail\n1,{EMAIL}\n", "text/csv"),
        "batch": ("batch.jsonl", json.dumps({"note": AWKWARD}) + "\n", "application/octet-stream"),
        "wide": ("wide.txt", EMAIL.encode("utf-16"), "text/plain; charset=utf-16"),
    }

    gateway.send("/partner/v1/files", data={"password": PASSWORD, "purpose": "batch"}, files=files)

    head = f"Content-Type: {partner.last.headers['Content-Type']}\r\n\r\n".encode()
    parts = list(email.message_from_bytes(head + partner.last.body, policy=email.policy.HTTP).iter_parts())
    texts = [part.get_payload(decode=True).decode(part.get_content_charset("utf-8")) for part in parts]
    masked = ["[SECRET]", "batch", "id,mail\n1,[EMAIL]\n", '{"note": "[PROJECT]"}\n', "[EMAIL]"]
    assert list(map(unnumbered, texts)) == masked
    assert unnumbered(parts[2].get_filename()) == "for [EMAIL]"


@pytest.mark.parametrize(
    ("encoding", "content"),
    [("base64", "cXRAZXhhbXBsZS50ZXN0"), ("quoted-printable", "qt=40exam=\r\nple.test")],
)
def test_a_part_in_a_transfer_encoding_is_masked_or_refused(encoding, content, gateway, partner):
    body = f"--b\r\nContent-Transfer-Encoding: {encoding}\r\n\r\n{content}\r\n--b--\r\n"

    reply = gateway.send("/partner/mail", data=body, headers={"Content-Type": "multipart/mixed; boundary=b"})

    assert refusal(reply) == (None if partner.received else "unreadable")
    assert not partner.saw(content)


def test_a_value_restored_into_a_bare_cell_stays_one_cell(gateway, partner):
    token = token_for(gateway, partner, AWKWARD)
    partner.answer = lambda request: Reply(f"1,see {token} now,3\r\n".encode(), "text/csv")

    reply = gateway.send("/partner/export", "GET")

    assert list(csv.reader(io.StringIO(reply.text))) == [["1", f"see {AWKWARD} now", "3"]]


@pytest.mark.parametrize(
    ("content_type", "body", "read"),
    [
        ("text/xml", "<a b='{}'/>", lambda text: ElementTree.fromstring(text).get("b")),
        ("text/html", "<p>{}", lambda text: html.unescape(text[3:].partition("<")[0])),
        ("text/csv", '1,"{}"\r\n', lambda text: next(csv.reader([text]))[1]),
    ],
    ids=["xml", "html", "csv"],
)
def test_a_chunked_reply_is_restored_with_the_escaping_of_its_format(
    content_type, body, read, gateway, partner
):
    chunks = [letter.encode() for letter in body.format(token_for(gateway, partner, AWKWARD))]
    partner.answer = lambda request: Reply(chunks, content_type)

    assert read(gateway.send("/partner/export", "GET").text) == AWKWARD
