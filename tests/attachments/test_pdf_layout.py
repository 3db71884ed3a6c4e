"""A PDF's glyphs are put together so that its values are found, however a program has drawn them."""

import datetime
import zlib

import docx
import pytest

from harness.planted import CARD, EMAIL

from .files import MOBILE, SURNAME, append, saved
from .test_pdf import LINE, MASKED, ask, pdf, text_seen

DIGITS = CARD.replace(" ", "")


def drawn(operators, **more):
    return pdf(zlib.compress(f"BT/F 10 Tf 12 TL 50 700 Td {operators} ET".encode()), **more)


def stream(about, content):
    return b"<<%s/Length %d>>\nstream\n%s\nendstream" % (about, len(content), content)


def table(*rows):
    cells = [(50 + 90 * x, 700 - 20 * y, cell) for y, row in enumerate(rows) for x, cell in enumerate(row)]
    return " ".join(f"1 0 0 1 {x} {y} Tm({cell})Tj" for x, y, cell in cells)


CASES = {
    "spaced letters": ("[" + "-200".join(f"({letter})" for letter in LINE) + "]TJ", MASKED),
    "words without spaces": ("[" + "-330".join(f"({word})" for word in LINE.split()) + "]TJ", MASKED),
    "shorthand operators": (f"(Dear all)Tj ({LINE})' 0 0 (Bye)\"", f"Dear all\n{MASKED}\nBye"),
    "wrapped at hyphens": (
        "(To anna-)Tj (li@some-)' (example.test or 202-)' (555-0143)'",
        "To [EMAIL] or [PHONE]",
    ),
    "wrapped at spaces": (
        f"(Please pay {CARD[:9]})Tj ({CARD[10:]} or +44 20 7946)' (0958 today)'",
        "Please pay [CARD] or [PHONE] today",
    ),
    "a footnote": (f"({DIGITS})Tj/F 6 Tf 4 Ts(2)Tj", "[CARD] 2"),
    "cells from the right": (f"200 0 Td(99)Tj -200 0 Td({DIGITS})Tj", "99\n[CARD]"),
    "a turned page": (f"0 1 -1 0 90 90 Tm({EMAIL})Tj T*(today)Tj", "[EMAIL]\ntoday"),
    "a table with an empty cell": (
        table(["Item", "Surname", "Mobile"], ["Boots", "", MOBILE], ["Socks", SURNAME, ""]),
        "Item\tSurname\tMobile\nBoots\t\t[PHONE]\nSocks\t[PERSON]\t",
    ),
}


@pytest.mark.parametrize(("operators", "text"), CASES.values(), ids=CASES)
def test_values_are_found(operators, text, gateway, partner):
    ask(gateway, drawn(operators))

    assert text_seen(partner) == text


def test_numbers_stay_apart_in_a_font_with_one_width_for_a_range(gateway, partner):
    def glyphs(text):
        return f"<{text.encode('utf-16-be').hex()}>Tj"

    letters = stream(
        b"",
        b"1 begincodespacerange <0000> <ffff> endcodespacerange "
        b"1 beginbfrange <0030> <0039> <0030> endbfrange",
    )
    inner = b"<</Type/Font/Subtype/CIDFontType2/CIDSystemInfo<<>>/FontDescriptor<<>>/W[48 57 500]>>"
    font = "/Subtype/Type0/BaseFont/A/Encoding/Identity-H/ToUnicode 6 0 R/DescendantFonts[7 0 R]"

    ask(gateway, drawn(f"{glyphs(DIGITS)} 84 0 Td {glyphs('12')}", font=font, more=[letters, inner]))

    assert text_seen(partner).split() == ["[CARD]", "12"]


def test_a_picture_is_not_run_as_operators(gateway, partner):
    picture = stream(b"/Subtype/Image/Width 4/Height 1/BitsPerComponent 8/ColorSpace/DeviceGray", b"Tf w")

    ask(gateway, drawn(f"({LINE})Tj /X0 Do", more=[picture]))

    assert text_seen(partner) == MASKED


def test_narrow_cells_and_spaced_letters_from_libreoffice_are_masked(convert, gateway, partner):
    document, born = docx.Document(), f"{datetime.date(1980, 5, 3):%d/%m/%Y}"
    append(document.add_paragraph(), f'<w:r><w:rPr><w:spacing w:val="40"/></w:rPr><w:t>{LINE}</w:t></w:r>')
    header = ["Surname", "Date of birth", "Mobile", "Paid with", "Count", "Reply"]
    values = [SURNAME, born, str(MOBILE), DIGITS, "12", "planted.cell@example.test"]
    for cell, text in zip(document.add_table(2, 6)._cells, header + values, strict=True):
        cell.text = text
    document.add_paragraph("That is all that we have to say about this order and its delivery for now.")

    ask(gateway, convert(saved(document), "docx", "pdf"))

    masked = ["[PERSON]", "[DATE_OF_BIRTH]", "[PHONE]", "[CARD]", "12", "[EMAIL]"]
    assert text_seen(partner).splitlines()[:3] == [MASKED, "\t".join(header), "\t".join(masked)]
