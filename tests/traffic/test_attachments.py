"""Text is masked inside any wrapping. Real media is refused or passes unread, and is never masked."""

import base64
import hashlib
import io
import json
import struct
import wave
import zlib
from urllib.parse import quote, unquote

import pytest

from harness import refusal
from harness.attaching import b64, user
from harness.planted import EMAIL

from .planted import tokens, unnumbered

TABLE = f"id,mail\n1,{EMAIL}\n".encode()
PDF = b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n1 0 obj\n<</Filter/FlateDecode>>\nstream\n" + zlib.compress(TABLE)
UNREAD = 'uninspected = ["image/*", "audio/*", "application/pdf"]\n'
KEY_SHAPE = "AKIA" + "Q7MZ2XKD4TNB6WRC"


def png():
    """One valid pixel. A private chunk makes its base64 spell something shaped like a cloud key."""

    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    head = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0))
    private = chunk(b"prVt", b"\0" + base64.b64decode(f"////{KEY_SHAPE}////"))
    image = head + private + chunk(b"IDAT", zlib.compress(b"\0\0")) + chunk(b"IEND", b"")
    assert KEY_SHAPE in b64(image)
    return image


def wav():
    sound = io.BytesIO()
    with wave.open(sound, "wb") as writer:
        writer.setparams((1, 1, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(range(256)))
    return sound.getvalue()


MEDIA = {"image/png": png(), "audio/wav": wav(), "application/pdf": PDF}


def test_text_is_masked_whatever_it_is_labelled(attach, gateway_for, partner):
    gateway = gateway_for(partner, UNREAD)
    for media_type in ["text/csv", "application/octet-stream", *MEDIA]:
        reply, left = attach(gateway, media_type, TABLE)

        assert unnumbered((left or reply.content).decode()) == "id,mail\n1,[EMAIL]\n", media_type
        assert gateway.record(reply)["uninspected"] == []


def test_media_is_refused_with_the_setting_that_would_allow_it(attach, gateway):
    for media_type, data in MEDIA.items():
        reply, left = attach(gateway, media_type, data)

        assert (refusal(reply), left) == ("unreadable", None), media_type
        assert "uninspected" in reply.text


def test_allowed_media_leaves_unchanged_and_is_attested_as_unread(attach, gateway_for, partner):
    gateway = gateway_for(partner, UNREAD)
    for media_type, data in MEDIA.items():
        reply, left = attach(gateway, media_type, data)

        assert left == data, reply.text
        assert gateway.record(reply)["uninspected"] == [media_type]
        assert gateway.record(reply)["findings"] == []


def test_a_label_does_not_make_other_bytes_an_image(attach, gateway_for, partner):
    gateway = gateway_for(partner, 'uninspected = ["image/*"]\n')
    for data in [PDF, zlib.compress(TABLE), b"GIF89a " + TABLE, b"BM " + TABLE]:
        _, left = attach(gateway, "image/png", data)

        assert left != data


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (lambda text: b64(text.encode()), lambda text: base64.b64decode(text, validate=True).decode()),
        (
            lambda text: base64.urlsafe_b64encode(text.encode()).decode().rstrip("="),
            lambda text: base64.urlsafe_b64decode(text + "==").decode(),
        ),
        (
            lambda text: base64.encodebytes(text.encode()).decode(),
            lambda text: base64.b64decode(text).decode(),
        ),
        (lambda text: f"see {b64(text.encode())} here", lambda text: base64.b64decode(text[4:-5]).decode()),
        (
            lambda text: b64(b64(text.encode()).encode()),
            lambda text: base64.b64decode(base64.b64decode(text)).decode(),
        ),
        (lambda text: f"data:text/plain,{quote(text)}", lambda text: unquote(text.partition(",")[2])),
        (lambda text: f"/find?q={quote(text, safe='')}", lambda text: unquote(text.partition("=")[2])),
    ],
    ids=["base64", "url-safe", "wrapped lines", "in prose", "twice", "data url", "percent"],
)
def test_encoded_text_in_a_string_is_masked_in_its_encoding(wrap, unwrap, gateway, partner):
    text = "Is it due??? >>> The reminder for the second invoice goes to {}, today."

    reply = gateway.send("/partner/notes", json={"wrapped": wrap(text.format(EMAIL)), "plain": EMAIL})

    [token] = tokens(partner.last.json()["plain"])
    assert unwrap(partner.last.json()["wrapped"]) == text.format(token)
    assert unwrap(reply.json()["wrapped"]) == text.format(EMAIL)


def test_digests_and_ids_that_look_like_base64_leave_unchanged(gateway, partner):
    digests = [hashlib.sha512(bytes([number])).digest() for number in range(200)]
    body = json.dumps([{"integrity": "sha512-" + b64(one), "etag": b64(one[32:])} for one in digests])

    gateway.send("/partner/notes", data=body, headers={"Content-Type": "application/json"})

    assert partner.last.body.decode() == body


SAMPLES = b64(bytes(range(256)) * 4)


@pytest.mark.parametrize(
    ("route", "body"),
    [
        (
            "/v1/chat/completions",
            {"messages": user({"type": "input_audio", "input_audio": {"data": b64(wav()), "format": "wav"}})},
        ),
        (
            "/v1beta/models/m:generateContent",
            {"contents": [{"parts": [{"inlineData": {"mimeType": "audio/pcm", "data": SAMPLES}}]}]},
        ),
    ],
    ids=["chat", "gemini"],
)
def test_audio_without_a_label_or_a_header_needs_the_same_setting(route, body, gateway_for, partner):
    assert refusal(gateway_for(partner).send(f"/partner{route}", json=body)) == "unreadable"

    gateway = gateway_for(partner, UNREAD)
    reply = gateway.send(f"/partner{route}", json=body)

    assert [request.json() for request in partner.received] == [body], reply.text
    assert [media_type[:6] for media_type in gateway.record(reply)["uninspected"]] == ["audio/"]
