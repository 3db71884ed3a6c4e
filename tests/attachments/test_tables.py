"""Values that only a title or a number's format gives away, in tables as people lay them out."""

import io

import docx
import openpyxl
import pytest

from .files import MOBILE, SURNAME, append, everything, run, saved
from .test_office import DOCX, XLSX, rows_of, sheet_of

TITLES = ["Surname", "Date of birth", "Mobile"]
VALUES, MASKS = [SURNAME, "03/05/1980", MOBILE], ["[PERSON]", "[DATE_OF_BIRTH]", "[PHONE]"]
LAYOUTS = {
    "a second table": lambda row: [["Item", "Count", "Price"], ["Boots", 2, 3], [], TITLES, row],
    "a caption of two cells": lambda row: [["Report", "March"], [], TITLES, row],
    "groups of columns": lambda row: [["Person", None, "Contact"], TITLES, row],
    "one title in a second table": lambda row: [
        ["Item", "Count"],
        ["Boots", 2],
        ["Team", "Mobile"],
        [1, row[2]],
    ],
    "a form": lambda row: [["Surname", row[0], "Date of birth", row[1]], ["Count", 2, "Mobile", row[2]]],
    "titles down the side": lambda row: [
        ["Field", "Old", "New"],
        *([title, value, value] for title, value in zip(TITLES, row, strict=True)),
    ],
    "a title as a value": lambda row: [
        ["Type", "Surname", "Count"],
        ["Mobile", None, 1],
        ["Desk", row[0], 2],
    ],
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_values_are_masked_and_their_titles_are_not(layout, upload, gateway):
    _, left = upload(gateway, XLSX, sheet_of(*layout(VALUES)))

    assert rows_of(left) == rows_of(sheet_of(*layout(MASKS)))


@pytest.mark.parametrize(
    ("number", "code", "after"),
    [
        (536904399, "000\\-00\\-0000", "[NATIONAL_ID]"),
        (2025550143, "(000) 000-0000", "[PHONE]"),
        (2025550143, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "[PHONE]"),
        (2025550143, "#,##0", 2025550143),
        (42, "000000", 42),
    ],
)
def test_a_number_is_read_as_its_format_shows_it_and_the_format_stays(number, code, after, upload, gateway):
    book = openpyxl.Workbook()
    book.active.cell(1, 1, number).number_format = code

    _, left = upload(gateway, XLSX, saved(book))

    assert rows_of(left) == [[after]]
    assert openpyxl.load_workbook(io.BytesIO(left)).active["A1"].number_format == code


def test_a_merged_cell_does_not_shift_the_columns_after_it(upload, gateway):
    document = docx.Document()
    table = document.add_table(2, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Item"
    table.cell(0, 2).text, table.cell(1, 2).text = "Surname", SURNAME

    _, left = upload(gateway, DOCX, saved(document))

    assert SURNAME not in everything(left)


def test_a_field_of_a_word_form_is_read_under_its_name(upload, gateway):
    document = docx.Document()
    for title, value in [*zip(TITLES, VALUES, strict=True), ("Reply", "planted@example.test")]:
        content = f"<w:sdtContent><w:r><w:t>{value}</w:t></w:r></w:sdtContent>"
        append(
            document.add_paragraph(),
            f'<w:sdt><w:sdtPr><w:alias w:val="{title}"/></w:sdtPr>{content}</w:sdt>{run(" kept")}',
        )

    _, left = upload(gateway, DOCX, saved(document))

    assert [value for value in [*VALUES, "planted"] if str(value) in everything(left)] == []
    assert [paragraph.text for paragraph in docx.Document(io.BytesIO(left)).paragraphs] == [" kept"] * 4
