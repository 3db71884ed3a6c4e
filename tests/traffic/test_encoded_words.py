"""The encoded words of mail headers hide nothing, and read the same after a round trip."""

import json
from email.header import decode_header, make_header

import pytest

from harness import TOKEN, Reply
from harness.attaching import b64
from harness.planted import EMAIL
from harness.quarantine import output, put
from harness.streams import chat_events, chat_text, cut

NAME = "Zofia Quarnström"
BYTES = NAME.encode()
WHOLE = [
    "=?utf-8?q?Zofia_Quarnstr=C3=B6m?=",
    "=?ISO-8859-1?Q?Zofia_Quarnstr=F6m?=",
    f"=?UTF-8?B?{b64(BYTES)}?=",
]
NAMES = [
    *WHOLE,
    "Zofia =?utf-8?q?Quarnstr=C3=B6m?=",
    f"Zofia =?utf-8?b?{b64(BYTES[6:])}?=",
    "=?utf-8?q?Zofia?= =?iso-8859-1?q?_Quarnstr=f6m?=",
    f"=?utf-8?b?{b64(BYTES[:-2])}?=\r\n =?utf-8?b?{b64(BYTES[-2:])}?=",
]


def shown(header):
    return str(make_header(decode_header(header)))


@pytest.mark.parametrize("name", NAMES)
def test_a_name_is_masked_whole_and_restored(name, gateway, partner):
    reply = gateway.send("/partner", json={"mail": f"From: {name} <{EMAIL}>"})

    assert TOKEN.sub("X", shown(partner.last.json()["mail"])) == "From: X <X>"
    assert shown(reply.json()["mail"]) == f"From: {NAME} <{EMAIL}>"


@pytest.mark.parametrize("name", WHOLE)
def test_a_word_comes_back_as_it_was_in_a_stream_and_in_a_header(name, gateway, partner):
    def answer(request):
        events = chat_events(cut(request.json()["mail"], 3))
        return Reply(events, "text/event-stream", headers=[("X-Mail", request.headers["X-Mail"])])

    partner.answer, line = answer, f"From: {name}"

    reply = gateway.send("/partner", json={"mail": f"{line}\nHello"}, headers={"X-Mail": line})

    assert TOKEN.sub("X", shown(partner.last.headers["X-Mail"])) == "From: X"
    assert (chat_text(reply.text), reply.headers["X-Mail"]) == (f"{line}\nHello", line)


def test_only_the_values_in_a_subject_change(gateway, partner):
    word = b64(f"Grüße an {EMAIL}, bis bald".encode())
    subject = f"Subject: =?utf-8?q?f=c3=bcr?= zz@example.test =?utf-8?b?{word}?="

    reply = gateway.send("/partner", json=[subject])

    assert TOKEN.sub("X", shown(partner.last.json()[0])) == "Subject: für X Grüße an X, bis bald"
    assert reply.json() == [subject]


def test_words_without_a_finding_and_broken_ones_leave_as_they_are(gateway, partner):
    body = [
        "=?utf-8?q?Caf=c3=a9?=",
        "a =? b ?= c ? d",
        "=?utf-8?q??= =?utf-8?b?*?= =?é?q?é=?=",
        "x" * 12 + "=?",
    ]

    gateway.send("/partner", json=body)

    assert partner.last.body.decode() == json.dumps(body)


def test_a_charset_is_no_hiding_place(gateway, partner):
    gateway.send("/partner", json=["=?4111111111111111?q?a?=", "=?utf-8*4111111111111111?q?a?="])

    assert partner.received and not partner.saw("41111111")


@pytest.mark.parametrize("label", ["message/rfc822", "text/plain"])
def test_a_transform_shows_its_masks_decoded(label, make_gateway):
    gateway = make_gateway('capabilities = ["redact_message"]')
    for name in NAMES:
        redacted = output(gateway, "redact_message", put(gateway, f"From: {name}\r\n\r\nHello", label))

        assert redacted["redacted_text"] == "From: [PERSON]\r\n\r\nHello"
        assert redacted["redactions"] == [{"span": [6, 14], "type": "person"}]
