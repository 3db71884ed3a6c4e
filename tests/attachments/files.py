"""Office files with values planted wherever text can hide, and a search of all their parts."""

import datetime
import html
import io
import re
import zipfile
from urllib.parse import unquote

import docx
import openpyxl
import pptx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.table import Table
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from harness.planted import CARD, IBAN, NAME, PHONE

OFFICE = "application/vnd.openxmlformats-officedocument."
TYPES = {
    "docx": OFFICE + "wordprocessingml.document",
    "xlsx": OFFICE + "spreadsheetml.sheet",
    "pptx": OFFICE + "presentationml.presentation",
}
AUTHOR = "Oyelaran Vantongeren"
# These are personal only under their column's header.
SURNAME, MOBILE, BORN = "okwuosa", 2079460123, datetime.date(1980, 5, 3)
SHORT_CARD = 378282246310005
# Every planted address has this domain.
PLANTED = ["example.test", "planted", *NAME.split(), *AUTHOR.split(), IBAN, SURNAME, "7946 0958", "5555 4444"]
PLANTED += [str(MOBILE), str(SHORT_CARD), "3.78282", ">29344<", "1980-05-03"]


def mail(place):
    """An address of its own for each place, so that no finding elsewhere gives it away."""
    return f"planted.{place}@example.test"


def saved(document):
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def parts(file):
    with zipfile.ZipFile(io.BytesIO(file)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(named, comment=b"", extra=b""):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.comment = comment
        for name, content in named.items():
            entry = zipfile.ZipInfo(name)
            entry.extra = extra
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def everything(file):
    """All names and content, with and without markup, and those of the files inside."""
    found = [file.decode("latin-1")]
    for name, content in parts(file).items():
        text = everything(content) if content.startswith(b"PK") else content.decode(errors="replace")
        found += [name, unquote(html.unescape(text)), re.sub("<[^>]*>", "", text)]
    return "\n".join(found)


def survivors(file):
    text = everything(file)
    return [text[max(at - 80, 0) : at + 40] for value in PLANTED if (at := text.find(value)) >= 0]


def append(paragraph, xml):
    paragraph._p.extend(parse_xml(f"<w:p {nsdecls('w', 'r')}>{xml}</w:p>"))


def run(text, tag="t"):
    return f'<w:r><w:{tag} xml:space="preserve">{text}</w:{tag}></w:r>'


def field(*code):
    begin, end = (f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>' for kind in ("begin", "end"))
    return begin + "".join(run(piece, "instrText") for piece in code) + end


def letter():
    document = docx.Document()
    properties = document.core_properties
    properties.author, properties.last_modified_by, properties.title = AUTHOR, NAME, f"For {mail('title')}"
    document.sections[0].header.paragraphs[0].text = f"Call {PHONE}"
    document.sections[0].footer.paragraphs[0].text = f"Pay into {IBAN}"
    paragraph = document.add_paragraph("Write to ")
    for index, piece in enumerate(["plan", "ted.runs@exa", "mple.test today", f", and charge {CARD}."]):
        paragraph.add_run(piece).bold = index % 2 == 0
    document.add_comment(paragraph.runs[0], f"Ask {mail('comment')}", author=AUTHOR, initials="OV")

    change = f'w:author="{AUTHOR}" w:date="2024-01-01T00:00:00Z"'
    deleted = f'<w:del w:id="90" {change}>{run("old@example.test", "delText")}</w:del>'
    inserted = f'<w:ins w:id="91" {change}>{run("new@example.test")}</w:ins>'
    append(document.add_paragraph("Changed: planted."), deleted + inserted)
    link = document.part.relate_to(
        f"mailto:{mail('link')}", docx.opc.constants.RELATIONSHIP_TYPE.HYPERLINK, True
    )
    tip = f'w:tooltip="{mail("tip")}"'
    append(document.add_paragraph(), f'<w:hyperlink r:id="{link}" {tip}>{run("a link")}</w:hyperlink>')
    append(document.add_paragraph(), field(' HYPERLINK "mailto:planted.fi', 'eld@example.test" '))
    bookmark = '<w:bookmarkStart w:id="7" w:name="Quinn_Tate"/><w:bookmarkEnd w:id="7"/>'
    append(document.add_paragraph(), bookmark + field(" REF Quinn_Tate "))

    table = document.add_table(2, 3)
    for cell, text in zip(table._cells, ["Item", "Surname", "Count", "Boots", SURNAME, "2"], strict=True):
        cell.text = text
    return saved(document)


def workbook():
    book = openpyxl.Workbook()
    book.properties.creator = AUTHOR
    sheet = book.active
    sheet.title = NAME
    sheet.append(["Open orders"])
    sheet.append(["Item", "Surname", "Mobile", "Date of birth", "Paid with", "Count"])
    sheet.append(["Boots", SURNAME, MOBILE, BORN, SHORT_CARD, 21])
    sheet.add_table(Table(displayName="Orders", ref="A2:F3"))
    sheet["A3"].comment = Comment(f"Ask {mail('comment')}", AUTHOR)
    sheet["A3"].hyperlink = f"https://shop.invalid/find?to={mail('link').replace('@', '%40')}"
    sheet.oddHeader.left.text, sheet.oddHeader.right.text = mail("header"), PHONE
    sheet.add_data_validation(
        DataValidation("list", f'"{mail("list")},none"', sqref="H1", prompt=mail("tip"))
    )
    chart = BarChart()
    chart.title = f"Orders of {mail('chart')}"
    chart.add_data(Reference(sheet, min_col=6, min_row=2, max_row=3), titles_from_data=True)
    sheet.add_chart(chart, "H5")
    book.defined_names["Quinn_Tate"] = DefinedName("Quinn_Tate", attr_text=f"'{NAME}'!$F$3")
    sums = book.create_sheet("Sums")
    sums.append(
        [f"='{NAME}'!F3*2", "=Quinn_Tate+1", '="planted.joi"&"ned@example.test"', "=SUM(Orders[Count])"]
    )
    return saved(book)


def deck():
    slides = pptx.Presentation()
    slides.core_properties.author = AUTHOR
    slide = slides.slides.add_slide(slides.slide_layouts[1])
    slide.shapes.title.text = f"Review with {NAME}"
    slide.shapes.title._element.nvSpPr.cNvPr.set("descr", f"Made by {mail('alt')}")
    paragraph = slide.placeholders[1].text_frame.paragraphs[0]
    for piece in ["Write to plan", "ted.runs@exa", "mple.test today"]:
        paragraph.add_run().text = piece
    paragraph.runs[0].hyperlink.address = f"mailto:{mail('link')}"
    slide.notes_slide.notes_text_frame.text = f"Call {PHONE}"
    data = CategoryChartData()
    data.categories = [mail("category"), "Others"]
    data.add_series("Orders", (1.5, 2))
    slide.shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, 0, 0, 3000000, 3000000, data)
    table = slide.shapes.add_table(2, 1, 0, 4000000, 3000000, 900000).table
    table.cell(0, 0).text, table.cell(1, 0).text = "Surname", SURNAME
    return saved(slides)


MAKERS = {"docx": letter, "xlsx": workbook, "pptx": deck}


def note(*lines):
    """A DOCX with only these paragraphs."""
    document = docx.Document()
    for line in lines:
        document.add_paragraph(line)
    return saved(document)


def text_of(file):
    return "\n".join(paragraph.text for paragraph in docx.Document(io.BytesIO(file)).paragraphs)
