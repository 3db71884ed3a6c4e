"""maskgate's CPU per byte in each format, as a ratio to JSON.

Every body holds the same records, as many as make about 256 KiB of JSON. A record has four short fields and
a note (`text`), with three planted values and one letter outside ASCII. Formats spend different numbers of
bytes on them, so both ratios are shown: per byte as sent, which has the target, and per request, which
compares equal content. The check and the load are those of `load`, through four connections.
"""

import base64
import csv
import html
import io
import json
from collections.abc import Callable
from functools import partial
from random import Random
from urllib.parse import unquote_plus, urlencode

from . import proxies, text
from .load import Load
from .report import Figures, Table
from .rig import Rig
from .text import Body
from .upstream import Upstream

JSON_BYTES = 256 << 10
CONNECTIONS = 4
BOUNDARY = "between-fields"

Record = dict[str, str]


def run(rig: Rig, upstream: Upstream) -> Table:
    table = Table("Formats: the same records through maskgate", target={"cpu_ns_per_byte": 3})
    for name, body in bodies().items():
        table.measure(name, partial(measure, rig, upstream, body))
        table.compare(name, "json")
    return table


def measure(rig: Rig, upstream: Upstream, body: Body) -> Figures:
    with proxies.maskgate(rig, upstream.port) as proxy:
        figures = Load(rig, "maskgate", proxy, upstream, [body]).saturated(CONNECTIONS)
    size, cpu_us, counted = len(body.sample()), figures["cpu_us"], figures["counted"]
    return {"bytes": size, "cpu_us": cpu_us, "cpu_ns_per_byte": cpu_us * 1000 / size, "counted": counted}


def bodies() -> dict[str, Body]:
    records, planted = make_records()

    def body(label: str, content: str, charset: str = "utf-8", unescape: Callable[[str], str] = str) -> Body:
        parts = text.cut(content.encode(charset))
        return Body(label, parts, planted, lambda received: unescape(received.decode(charset)))

    fields = [(f"orders[{n}][{key}]", value) for n, row in enumerate(records) for key, value in row.items()]
    plain = "\n".join(each_field(record, "{0}: {1}\n") for record in records)
    document = body("application/json", as_json({"orders": records}))
    return {
        "json": document,
        "ndjson": body("application/x-ndjson", "".join(f"{as_json(record)}\n" for record in records)),
        "form": body("application/x-www-form-urlencoded", urlencode(fields), unescape=unquote_plus),
        "multipart": body(f"multipart/form-data; boundary={BOUNDARY}", as_multipart(fields)),
        "xml": body("application/xml", as_xml(records), unescape=html.unescape),
        "html": body("text/html; charset=utf-8", as_html(records), unescape=html.unescape),
        "csv": body("text/csv; charset=utf-8", as_csv(records)),
        "text": body("text/plain; charset=utf-8", plain),
        "latin-1": body("text/plain; charset=iso-8859-1", plain, "latin-1"),
        "base64": as_attachment(document),
    }


def make_records() -> tuple[list[Record], list[str]]:
    random, records, planted, size = Random(0), [], [], 0
    while size < JSON_BYTES:
        note, value = text.note(random)
        record = {
            "item": random.choice(("café table", "crêpe pan", "piñata", "rosé glasses")),
            "status": random.choice(("open", "shipped", "refunded")),
            "email": text.email(random),
            "phone": text.phone(random),
            "note": note,
        }
        records.append(record)
        planted += [record["email"], record["phone"], value]
        size += len(as_json(record).encode()) + 1
    return records, planted


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def as_multipart(fields: list[tuple[str, str]]) -> str:
    part = f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="{{}}"\r\n\r\n{{}}\r\n'
    return "".join(part.format(*field) for field in fields) + f"--{BOUNDARY}--\r\n"


def as_xml(records: list[Record]) -> str:
    orders = "".join(f"<order>{each_field(row, '<{0}>{1}</{0}>', html.escape)}</order>\n" for row in records)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<orders>\n{orders}</orders>\n'


def as_html(records: list[Record]) -> str:
    cell = '<td class="{0}">{1}</td>'
    rows = "".join(f"<tr>{each_field(record, cell, html.escape)}</tr>\n" for record in records)
    return f"<!DOCTYPE html>\n<html><body><table>\n{rows}</table></body></html>\n"


def as_csv(records: list[Record]) -> str:
    output = io.StringIO()
    csv.writer(output).writerows([list(records[0]), *(record.values() for record in records)])
    return output.getvalue()


def as_attachment(document: Body) -> Body:
    """The document as one base64 string inside JSON."""
    # Pieces of whole three-byte groups can be encoded apart, so the load can still put stamps between them.
    parts = [base64.b64encode(part + b" " * (-len(part) % 3)) for part in document.parts]
    parts[0] = b'{"file":"orders.json","content":"' + parts[0]
    parts[-1] += b'"}'
    return Body(
        "application/json",
        parts,
        document.planted,
        lambda received: base64.b64decode(json.loads(received)["content"]).decode(),
        tuple(map(base64.b64encode, document.stamp_halves)),
    )


def each_field(record: Record, template: str, escape: Callable[[str], str] = str) -> str:
    return "".join(template.format(key, escape(value)) for key, value in record.items())
