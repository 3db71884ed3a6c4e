"""An image that a recipient may have loses its metadata, and keeps its pixels and orientation."""

import io
import random

import pytest
from PIL import Image, ImageSequence, PngImagePlugin

from harness import Reply, refusal
from harness.planted import EMAIL

IMAGES = 'uninspected = ["image/*"]\n'
ARTIST, ORIENTATION, GPS = 0x013B, 0x0112, 0x8825
SECRET = EMAIL.encode()
XMP = b"<x:xmpmeta>" + SECRET + b"</x:xmpmeta>"


def image(form, **options):
    file = io.BytesIO()
    Image.frombytes("RGB", (48, 32), random.Random(1).randbytes(48 * 32 * 3)).save(file, form, **options)
    return file.getvalue()


def exif(orientation=6, endian="<"):
    data = Image.Exif()
    data.endian, data[ARTIST], data[ORIENTATION], data[GPS] = endian, EMAIL, orientation, {1: "N"}
    return data


def png_text():
    text = PngImagePlugin.PngInfo()
    text.add_text("Author", EMAIL)
    text.add_text("Comment", EMAIL, zip=True)
    text.add_itxt("XML:com.adobe.xmp", XMP.decode())
    return text


def segment(marker, content):
    return bytes([0xFF, marker]) + (len(content) + 2).to_bytes(2) + content


def late_metadata():
    """IPTC before the last scan, and a second photo after the end."""
    head, scan, tail = image("JPEG", progressive=True, exif=exif()).rpartition(b"\xff\xda")
    return head + segment(0xED, b"Photoshop 3.0\08BIM" + SECRET) + scan + tail + image("JPEG", exif=exif())


def pixels(file):
    return [frame.convert("RGB").tobytes() for frame in ImageSequence.Iterator(Image.open(io.BytesIO(file)))]


TAGGED = {
    "jpeg": lambda: image("JPEG", exif=exif(), xmp=XMP, comment=EMAIL),
    "jpeg, late": late_metadata,
    "png": lambda: image("PNG", exif=exif(endian=">"), pnginfo=png_text()) + SECRET,
    "webp": lambda: image("WEBP", exif=exif(), xmp=XMP),
}


@pytest.fixture
def gateway(gateway_for, partner):
    return gateway_for(partner, IMAGES)


@pytest.mark.parametrize("make", TAGGED.values(), ids=TAGGED)
def test_only_the_orientation_stays(make, upload, gateway):
    _, left = upload(gateway, "image/jpeg", make())

    opened = Image.open(io.BytesIO(left))
    assert SECRET not in left and b"zTXt" not in left
    assert dict(opened.getexif()) == {ORIENTATION: 6}
    assert pixels(left) == pixels(make())
    assert upload(gateway, "image/jpeg", left)[1] == left


def test_metadata_goes_wherever_the_image_stands(attach, gateway):
    reply, left = attach(gateway, "image/jpeg", image("JPEG", exif=exif(orientation=1), comment=EMAIL))

    assert left == image("JPEG")
    assert gateway.record(reply)["uninspected"] == ["image/jpeg"]


def test_an_animation_loses_its_comment_and_keeps_its_frames(upload, gateway):
    frames = {"save_all": True, "append_images": [Image.new("RGB", (48, 32))], "loop": 0, "duration": 50}

    _, left = upload(gateway, "image/gif", image("GIF", comment=EMAIL, **frames))

    assert left == image("GIF", **frames)


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "GIF", "BMP"])
def test_an_image_without_metadata_leaves_byte_for_byte(form, upload, gateway):
    file = image(form, icc_profile=b"a colour profile")

    assert upload(gateway, "image/png", file)[1] == file


def test_a_damaged_image_leaves_only_if_it_shows_no_metadata(upload, gateway):
    cut, tagged = image("PNG")[:200], image("WEBP", exif=exif())[:-1]

    assert upload(gateway, "image/png", cut)[1] == cut
    assert refusal(upload(gateway, "image/webp", tagged)[0]) == "unreadable"


def test_a_type_that_cannot_be_cleaned_must_be_named(upload, gateway, gateway_for, partner):
    file = image("TIFF", description=EMAIL)

    reply, left = upload(gateway, "image/tiff", file)

    assert (refusal(reply), left) == ("unreadable", None) and "--uninspected image/tiff" in reply.text
    assert upload(gateway_for(partner, 'uninspected = ["image/tiff"]\n'), "image/tiff", file)[1] == file


@pytest.mark.parametrize("more", ["", 'mask_replies = "assistant"\n'])
def test_an_image_in_a_reply_is_not_touched(more, gateway_for, partner):
    body = b"--b\r\nContent-Type: image/jpeg\r\n\r\n" + TAGGED["jpeg"]() + b"\r\n--b--\r\n"
    partner.answer = lambda _: Reply(body, "multipart/mixed; boundary=b")

    assert gateway_for(partner, IMAGES + more).send("/partner/photo", "GET").content == body
