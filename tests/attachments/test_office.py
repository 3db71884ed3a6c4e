"""DOCX, XLSX and PPTX are masked in place, and still open."""

import base64
import io
import random
import re
import struct
import xml.dom.minidom

import docx
import openpyxl
import pptx
import pytest
from PIL import Image

from harness import Reply, refusal
from harness.attaching import b64
from harness.planted import BY_KIND, EMAIL, NAME
from traffic.planted import AWKWARD, TERMS, tokens, unnumbered

from .files import MAKERS, TYPES, everything, mail, note, parts, saved, survivors, text_of, workbook, zipped

DOCX, XLSX = TYPES["docx"], TYPES["xlsx"]
FLAT = {"docx": "fodt", "xlsx": "fods", "pptx": "fodp"}
OPENERS = {"docx": docx.Document, "xlsx": openpyxl.load_workbook, "pptx": pptx.Presentation}
WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def sheet_of(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return saved(book)


def rows_of(file):
    rows = openpyxl.load_workbook(io.BytesIO(file)).worksheets[0].values
    return [[unnumbered(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]


@pytest.mark.parametrize("persona", ["assistant", "partner", "public"])
@pytest.mark.parametrize("kind", MAKERS)
def test_no_planted_value_is_in_any_part(kind, persona, upload, gateway_for, partner):
    file = MAKERS[kind]()

    reply, left = upload(gateway_for(partner, f'persona = "{persona}"\n'), TYPES[kind], file)

    assert survivors(file)
    assert survivors(left or pytest.fail(reply.text)) == []
    for name, content in parts(left).items():
        if name.endswith((".xml", ".rels")):
            xml.dom.minidom.parseString(content)
    OPENERS[kind](io.BytesIO(left))


@pytest.mark.parametrize("maker", ["python", "libreoffice"])
@pytest.mark.parametrize("kind", MAKERS)
def test_masked_files_open_in_libreoffice(kind, maker, convert, upload, gateway):
    file = MAKERS[kind]() if maker == "python" else convert(MAKERS[kind](), kind, kind)

    reply, left = upload(gateway, TYPES[kind], file)

    assert survivors(left or pytest.fail(reply.text)) == []
    opened = convert(left, kind, FLAT[kind]).decode()
    assert tokens(opened, "EMAIL") and tokens(opened, "PHONE")
    assert "example.test" not in opened


def test_notes_text_boxes_and_shapes_from_libreoffice_are_masked_and_nothing_else(convert, upload, gateway):
    def split(place):
        return f'<text:p>To planted.<text:span text:style-name="b">{place}@exa</text:span>mple.test</text:p>'

    spaces = {"svg": "svg-compatible", "fo": "xsl-fo-compatible", "draw": "drawing"}
    spaces |= {name: name for name in ["office", "text", "style"]}
    declared = " ".join(
        f'xmlns:{k}="urn:oasis:names:tc:opendocument:xmlns:{v}:1.0"' for k, v in spaces.items()
    )
    size = 'text:anchor-type="paragraph" svg:width="6cm" svg:height="2cm"'
    notes = "".join(
        f'<text:note text:note-class="{kind}"><text:note-body>{split(kind)}</text:note-body></text:note>'
        for kind in ["footnote", "endnote"]
    )
    source = f"""<?xml version="1.0"?>
    <office:document {declared} office:mimetype="application/vnd.oasis.opendocument.text">
    <office:automatic-styles><style:style style:name="b" style:family="text">
    <style:text-properties fo:font-weight="bold"/></style:style></office:automatic-styles>
    <office:body><office:text><text:p>See{notes}
    <draw:frame {size}><draw:text-box>{split("box")}</draw:text-box></draw:frame>
    <draw:custom-shape {size}>{split("shape")}<draw:enhanced-geometry draw:type="smiley"/></draw:custom-shape>
    </text:p></office:text></office:body></office:document>"""

    reply, left = upload(gateway, DOCX, convert(source.encode(), "fodt", "docx"))

    assert survivors(left) == []
    assert {tally["kind"] for tally in gateway.record(reply)["findings"]} == {"email"}
    assert len(tokens(convert(left, "docx", "fodt"))) == 4


def test_formulas_still_work_after_a_sheet_and_a_range_are_renamed(convert, upload, gateway):
    _, left = upload(gateway, XLSX, workbook())

    computed = openpyxl.load_workbook(io.BytesIO(convert(left, "xlsx", "xlsx")), data_only=True)

    twice, plus_one, joined, total = next(computed["Sums"].values)
    assert (twice, plus_one, unnumbered(joined), total) == (42, 22, "[EMAIL]", 21)
    assert computed.sheetnames[0].startswith("PERSON_")


def test_cells_are_read_under_their_headers_and_masked_numbers_become_text(upload, gateway):
    _, left = upload(gateway, XLSX, workbook())

    assert rows_of(left)[1:3] == [
        ["Item", "Surname", "Mobile", "Date of birth", "Paid with", "Count"],
        ["Boots", "[PERSON]", "[PHONE]", "[DATE_OF_BIRTH]", "[CARD]", 21],
    ]


def test_a_cell_is_read_under_the_label_before_it(upload, gateway):
    _, left = upload(gateway, XLSX, sheet_of(["Order", "A7"], ["Surname", "okwuosa"], ["Item", "boots"]))

    assert rows_of(left) == [["Order", "A7"], ["Surname", "[PERSON]"], ["Item", "boots"]]


@pytest.mark.parametrize("header", [["First name", "Last name"], ["Surname", "Department"]])
def test_a_header_of_two_columns_is_no_label_and_value(header, upload, gateway):
    _, left = upload(gateway, XLSX, sheet_of(header, ["mei", "7"]))

    assert rows_of(left) == [header, ["[PERSON]", "7"]]


def test_sheets_that_redaction_would_give_one_name_stay_apart(upload, gateway_for, partner):
    book = openpyxl.Workbook()
    for title in ["a@example.test", "b@example.test"]:
        book.create_sheet(title)

    _, left = upload(gateway_for(partner, 'persona = "public"\n'), XLSX, saved(book))

    names = re.findall(' name="(EMAIL.*?)"', parts(left)["xl/workbook.xml"].decode())
    assert len(set(names)) == 2 and "example" not in everything(left)


def test_a_file_is_masked_and_restored_however_it_is_attached(attach, gateway):
    _, left = attach(gateway, DOCX, note(f"Write to {EMAIL} today"))

    assert unnumbered(text_of(left)) == "Write to [EMAIL] today"


@pytest.mark.parametrize("seed", range(4))
def test_values_split_at_random_across_runs_never_survive(seed, upload, gateway_for, partner):
    dice, document, lines = random.Random(seed), docx.Document(), []
    for _ in range(100):
        kind, value = dice.choice([*BY_KIND.items(), ("project", AWKWARD)])
        line, paragraph = f"We noted {value} on Monday", document.add_paragraph()
        cuts = sorted(dice.choices(range(len(line)), k=dice.randrange(1, 30)))
        for start, end in zip([0, *cuts], [*cuts, len(line)], strict=True):
            paragraph.add_run(line[start:end]).italic = dice.random() < 0.5
        lines.append((line, f"We noted [{kind.upper()}] on Monday"))

    reply, left = upload(gateway_for(partner, TERMS), DOCX, saved(document))

    assert unnumbered(text_of(left)).splitlines() == [masked for _, masked in lines]
    assert text_of(reply.content).splitlines() == [line for line, _ in lines]


@pytest.mark.parametrize("kind", MAKERS)
def test_an_echo_comes_back_with_its_values(kind, upload, gateway):
    reply, _ = upload(gateway, TYPES[kind], MAKERS[kind]())

    assert tokens(everything(reply.content)) == []
    assert mail("link") in everything(reply.content) and NAME in everything(reply.content)
    OPENERS[kind](io.BytesIO(reply.content))


def test_a_file_in_a_json_reply_or_in_chunks_is_restored(upload, gateway, partner):
    _, left = upload(gateway, DOCX, note(EMAIL))

    partner.answer = lambda _: Reply(f'{{"file": "{b64(left)}"}}'.encode())
    assert text_of(base64.b64decode(gateway.send("/partner/f", "GET").json()["file"])) == EMAIL
    partner.answer = lambda _: Reply([left[:999], left[999:]], DOCX)
    assert text_of(gateway.send("/partner/f", "GET").content) == EMAIL


@pytest.mark.parametrize("kind", MAKERS)
def test_a_sources_file_is_masked_in_its_reply(kind, gateway_for, partner):
    partner.answer = lambda _: Reply(MAKERS[kind](), TYPES[kind])

    reply = gateway_for(partner, 'mask_replies = "assistant"\n').send("/partner/file", "GET")

    assert reply.ok and survivors(reply.content) == []
    assert not [name for name in parts(reply.content) if "thumbnail" in name]


@pytest.mark.parametrize("kind", MAKERS)
def test_the_output_is_deterministic_and_masking_it_again_changes_nothing(kind, upload, gateway):
    file = MAKERS[kind]()

    _, left = upload(gateway, TYPES[kind], file)

    assert upload(gateway, TYPES[kind], file)[1] == left
    assert upload(gateway, TYPES[kind], left)[1] == left


def test_a_file_with_no_finding_leaves_byte_for_byte(convert, upload, gateway):
    dice = random.Random(1)
    sheet = sheet_of(["Item", "Price", "Share"], *[["Boots", n * 1.07, dice.random()] for n in range(500)])
    slides = pptx.Presentation()
    slides.core_properties.last_modified_by = ""
    for layout in list(slides.slide_layouts)[:6]:
        slides.slides.add_slide(layout)
    plain = {"docx": note("The boots are in stock."), "xlsx": sheet, "pptx": saved(slides)}

    for kind, file in [("xlsx", sheet), *((kind, convert(file, kind, kind)) for kind, file in plain.items())]:
        reply, left = upload(gateway, TYPES[kind], file)

        assert gateway.record(reply)["findings"] == [], kind
        assert left == file, kind


def test_a_thumbnail_and_printer_settings_are_dropped_and_nothing_else_changes(upload, gateway):
    slides = pptx.Presentation()
    slides.core_properties.last_modified_by = ""
    before = parts(saved(slides))

    reply, left = upload(gateway, TYPES["pptx"], saved(slides))

    after = parts(left)
    dropped = {"docProps/thumbnail.jpeg", "ppt/printerSettings/printerSettings1.bin"}
    relinked = {"_rels/.rels", "ppt/_rels/presentation.xml.rels"}
    assert {name for name in before if after.get(name) != before[name]} == dropped | relinked
    assert "thumbnail" not in everything(left) and "printerSettings1" not in everything(left)
    assert gateway.record(reply)["uninspected"] == []


def test_what_the_zip_holds_beside_its_parts_does_not_leave(upload, gateway):
    named, secret = parts(sheet_of(["Boots"])), EMAIL.encode()
    extra = struct.pack("<HH", 0x7A7A, len(secret)) + secret
    for file in [zipped(named, comment=secret), zipped(named, extra=extra), zipped(named) + secret]:
        _, left = upload(gateway, XLSX, file)

        assert secret not in left and parts(left) == named


def test_other_parts_and_their_names_are_masked(upload, gateway):
    named = parts(note("Hello"))
    footnote = "<w:p><w:r><w:t>planted.foot</w:t></w:r><w:r><w:t>note@example.test</w:t></w:r></w:p>"
    named["word/footnotes.xml"] = f"<w:footnotes {WORD}><w:footnote>{footnote}</w:footnote></w:footnotes>"
    named["customXml/item1.xml"] = '<order mobile="2079460123"><surname>okwuosa</surname></order>'.encode(
        "utf-16"
    )
    named[f"word/embeddings/{NAME}.xlsx"] = workbook()
    link = '<Relationship Id="x" Type="package" Target="embeddings/Quinn%20Tate.xlsx"/></Relationships>'
    named["word/_rels/document.xml.rels"] = named["word/_rels/document.xml.rels"].replace(
        b"</Relationships>", link.encode()
    )

    _, left = upload(gateway, DOCX, zipped(named))

    after = parts(left)
    [embedded] = [name.removeprefix("word/") for name in after if name.endswith(".xlsx")]
    assert survivors(left) == [] and f'Target="{embedded}"' in everything(left)
    assert unnumbered(after["customXml/item1.xml"].decode("utf-16")).count("[P") == 2


def test_an_image_inside_needs_its_type_listed_and_loses_its_metadata(upload, gateway_for, partner):
    photo, document = io.BytesIO(), docx.Document()
    Image.new("RGB", (8, 8)).save(photo, "JPEG", comment=mail("photo"))
    document.add_picture(photo)

    reply, left = upload(gateway_for(partner), DOCX, saved(document))
    assert (refusal(reply), left) == ("unreadable", None) and "image/jpeg" in reply.text

    gateway = gateway_for(partner, 'uninspected = ["image/*"]\n')
    reply, left = upload(gateway, DOCX, saved(document))
    assert survivors(left) == [] and gateway.record(reply)["uninspected"] == ["image/jpeg"]
    assert [name for name in parts(left) if name.endswith((".jpg", ".jpeg"))] == ["word/media/image1.jpg"]


def test_macros_are_refused(upload, gateway):
    named = {**parts(note("Hello")), "word/vbaProject.bin": bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600)}

    reply, left = upload(gateway, DOCX, zipped(named))

    assert (refusal(reply), left) == ("unreadable", None)


def test_a_recipient_that_lists_the_type_gets_it_unread(attach, gateway_for, partner):
    gateway, file = gateway_for(partner, f'uninspected = ["{XLSX}"]\n'), workbook()

    reply, left = attach(gateway, XLSX, file)

    assert left == file and gateway.record(reply)["uninspected"] == [XLSX]
