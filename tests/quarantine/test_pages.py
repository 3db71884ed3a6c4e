"""A long text gives away no more than a short one."""

import io
import itertools
import json

import openpyxl
import pytest

from harness import Reply, refusal
from harness.quarantine import call, put

PAD = "the kettle is broken and the lid is loose " * 4
# Only its column's title or its field's name gives each of these away.
NAMES = ["zq" + "".join(letters) for letters in itertools.product("aeiou", "klmnprst", "aeiou", "klmnprstvz")]


def pages(gateway, blob):
    texts, after = [], None
    while after or not texts:
        reply = call(gateway, "redact_message", blob, after=after)
        assert reply.status_code == 200, reply.text
        texts.append(reply.json()["output"]["redacted_text"])
        after = reply.json()["next"]
    return texts


def rows(top, row):
    return top + "".join(row.format(name, PAD) for name in NAMES)


TABLES = {
    "unlabelled": ("text/plain", rows("first_name,note\n", "{},{}\n")),
    "below a sentence": ("text/plain", rows("Hello there, see below\nfirst_name,note\n", "{},{}\n")),
    "markdown": ("text/markdown", rows("Staff\n\n| first_name | note |\n|---|---|\n", "| {} | {} |\n")),
    "below a title": ("text/csv", rows("Staff, 2026\nfirst_name,note,more\n", "{},{},x\n")),
    "a stray quote": ("text/csv", rows('note,first_name\na 5" disk,\n', "{1},{0}\n")),
    "quoted lines": ("text/csv", rows("note,first_name\r\n", '"a ""b""\n{1}",{0}\r\n')),
    "carriage returns": ("text/csv", rows("first_name,note\r", "{},{}\r")),
}


@pytest.mark.parametrize(("label", "text"), TABLES.values(), ids=TABLES)
def test_a_table_keeps_its_header_on_every_page(gateway, label, text):
    found = pages(gateway, put(gateway, text, label))
    for name in NAMES:
        text = text.replace(name, "[PERSON]")
    assert len(found) == 2 and "".join(found).splitlines() == text.splitlines()


@pytest.mark.parametrize("count", [30, len(NAMES)])
def test_a_sheet_keeps_its_header_though_most_rows_end_early(gateway, count):
    book = openpyxl.Workbook()
    book.active.append(["item", "count"])
    sheet = book.create_sheet()
    for row in ["Staff, 2026"], ["note", "first_name", "remark"]:
        sheet.append(row)
    for index, name in enumerate(NAMES[:count]):
        sheet.append([f"{PAD}, too", name] + ["late"] * (index % 3 == 0))
    book.save(file := io.BytesIO())

    whole = "".join(pages(gateway, put(gateway, file.getvalue(), "")))
    assert whole.count("\t[PERSON]") == count and whole.count("first_name") == 1 and "\t\n" not in whole


PART = '--b\r\nContent-Disposition: form-data; name="{}"\r\n\r\n{}\r\n'
DOCUMENTS = {
    "html": ("text/html", rows("", "<p>{1}, {0}@<b>mailbox</b>.org</p>\n")),
    "xml": (
        "",
        rows('<?xml version="1.0"?><all>', "<p>{1}<first_name><![CDATA[{0}]]></first_name></p>") + "</all>",
    ),
    "sql": ("text/plain", rows("-- Staff\nINSERT INTO t (first_name, note) VALUES\n", "('{}', '{}'),\n")),
    "multipart": (
        "multipart/form-data; boundary=b",
        rows("", PART.format("note", "{1}") + PART.format("first_name", "{0}")) + "--b--\r\n",
    ),
    "a long row": ("text/csv", f'note,first_name\n"{PAD * len(NAMES)}",{NAMES[0]}\n'),
}


@pytest.mark.parametrize(("label", "text"), DOCUMENTS.values(), ids=DOCUMENTS)
def test_what_cannot_be_cut_is_read_whole(gateway, label, text):
    whole = "".join(pages(gateway, put(gateway, text, label)))
    assert whole.count("kettle") == text.count("kettle") and "zq" not in whole


@pytest.mark.parametrize("label", ["application/json", "text/plain", "application/x-ndjson"])
def test_field_rules_reach_all_of_a_long_reply_or_it_is_refused(make_gateway, make_partner, label):
    def answer(request):
        records = [json.dumps({"ref": name, "note": PAD}) for name in NAMES]
        if request.target == "/more":
            return Reply(json.dumps([PAD] * 7000).encode(), label)
        lines = label.endswith("ndjson")
        return Reply(("\n".join(records) if lines else f"[{','.join(records)}]").encode(), label)

    gateway = make_gateway(f"""
        capabilities = ["redact_message"]
        [limits]
        body_mib = 1
        [recipients.store]
        url = "{make_partner(answer).url}"
        purposes = ["filing"]
        quarantine = true
        fields = {{ "$.ref" = "account", "$[*].ref" = "account" }}""")
    whole = "".join(pages(gateway, gateway.send("/store/all", "GET").json()))
    assert whole.count("[ACCOUNT]") == len(NAMES) and "zq" not in whole
    reply = call(gateway, "redact_message", gateway.send("/store/more", "GET").json())
    assert refusal(reply) == "too_large" and "limits.body_mib" in reply.text


def test_a_text_may_show_its_charset_only_after_the_first_page(gateway):
    text = f"{PAD}\n" * 2000 + "caf\u00e9\n"
    blob = put(gateway, text.encode("latin-1"), "text/plain; charset=iso-8859-1")
    assert "".join(pages(gateway, blob)) == text
