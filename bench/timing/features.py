"""A use of each feature through each interface, for `growth`. Steps build on those before."""

import gzip
import io
import json
import zipfile
from collections.abc import Callable
from typing import Any, NamedTuple

from . import text
from .requests import chat
from .rig import HOST
from .site import Site
from .subjects import grants, people

AGENT = 'capabilities = ["redact_message", "extract_entities", "summarize_message", "verify_redaction"]'
# The usual sizes.
BYTES, SUBJECTS, ITEMS = 100_000, 1000, 50
# How often a call is made whose job stays the same.
CALLS = 20
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"


class Step(NamedTuple):
    name: str
    # How many times larger its job is at ten times the size.
    job: int
    do: Callable[[Site], object]


def settings(port: int) -> str:
    """The rest of the first recipient's table, and all after it."""
    recipients = {
        "echo": ("echo", ""),
        "events": ("events", ""),
        "partner": ("echo", 'persona = "partner"'),
        "source": ("echo", 'mask_replies = "assistant"'),
        "asking": ("v1", 'consent = "required"\naccepts = ["phone"]'),
        "reviewed": ("v1", "review = true"),
    }
    return 'accepts = ["address"]\n[operators.admin]\nkey_env = "ADMIN_KEY"\nrole = "admin"\n' + "".join(
        f'[recipients.{name}]\nurl = "http://{HOST}:{port}/{path}/{name}"\npurposes = ["benchmark"]\n{more}\n'
        for name, (path, more) in recipients.items()
    )


def body(site: Site) -> bytes:
    return chat(BYTES * site.scale, site.random).sample()


def notes(site: Site, size: int = BYTES) -> list[str]:
    return [text.note(site.random)[0] for _ in range(size * site.scale // 340)]


def items(site: Site) -> range:
    return range(ITEMS * site.scale)


def events(site: Site) -> bytes:
    chunks = ({"choices": [{"index": 0, "delta": {"content": note}}]} for note in notes(site))
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks).encode()


def docx(site: Site) -> bytes:
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    paragraphs = "".join(f"<w:p><w:r><w:t>{note}</w:t></w:r></w:p>" for note in notes(site))
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
        document = f'<w:document xmlns:w="{space}"><w:body>{paragraphs}</w:body></w:document>'
        archive.writestr("word/document.xml", document)
    return file.getvalue()


def converse(site: Site) -> None:
    for _ in items(site):
        turn = f"Ask Dr. Will Young about my mortgage. {text.note(site.random)[0]}"
        site.send("/echo/x", {"text": turn}, {"Maskgate-Conversation": "long", "Maskgate-Subject": "s0"})


def round_trip(site: Site) -> None:
    site.send("/_maskgate/restore?recipient=v1", site.send("/_maskgate/mask?recipient=v1", body(site)))


def plan(site: Site) -> None:
    requests = [{"method": "POST", "url": "/v1/x", "json": [text.email(site.random)]} for _ in items(site)]
    site.kept["plan"] = site.send("/_maskgate/holds", {"items": requests})["id"]


def store_blob(site: Site) -> None:
    content = "\n".join(notes(site)).encode()
    site.kept["blob"] = site.send("/_maskgate/quarantine", content, {"Content-Type": "text/plain"})


def transform(name: str, **more: str) -> Step:
    def every_page(site: Site) -> None:
        call = dict.fromkeys(["justification", "session_id", "run_id", "step_id"], "benchmark") | more
        call |= {"pointer_id": site.kept["blob"]["pointer_id"], "input_class": site.kept["blob"]["class"]}
        while after := site.send(f"/_maskgate/quarantine/{name}", call).get("next"):
            call["after"] = after

    return Step(f"proxy: {name}", 10, every_page)


def facets(site: Site) -> list[dict[str, Any]]:
    usual = {"facet": "cw.facet.household.health.allergies", "value": {"allergens": ["peanuts"]}}
    usual |= {"source": {"kind": "declared"}, "observedAt": "2026-10-01T09:00:00Z", "privacy": "sensitive"}
    own = (
        {"id": f"facet-{n}", "subject": f"person:p{n}", "summary": f"Guest {n} has a rash"}
        for n in items(site)
    )
    return [usual | one for one in own]


def grow_configuration(site: Site) -> None:
    terms = [row.split(",")[1] for row in people(SUBJECTS * site.scale)]
    with (site.folder / "maskgate.toml").open("a") as file:
        file.write(f"[terms.mask]\nproject = {json.dumps(terms)}\n")
        for n in items(site):
            file.write(f'[recipients.r{n}]\nurl = "https://r{n}.invalid"\npurposes = ["benchmark"]\n')
    site.admin("POST /v1/reload")


def proxy(name: str, path: str, make: Callable[[Site], Any] = body, **headers: str) -> Step:
    named = {header.replace("_", "-"): value for header, value in headers.items()}
    return Step(f"proxy: {name}", 10, lambda site: site.send(path, make(site), named))


def admin(route: str, job: int, make: Callable[[Site], Any] = lambda _: None) -> Step:
    calls = CALLS if job == 1 and route.startswith("GET") else 1
    return Step(
        route, job, lambda site: [site.admin(route.format(**site.kept), make(site)) for _ in range(calls)]
    )


def command(line: str, job: int, make: Callable[[Site], str] | None = None) -> Step:
    """What `make` returns is in the file that the line names last."""

    def do(site: Site) -> None:
        if make:
            site.file(line.split()[-1], make(site))
        site.run(*line.format(**site.kept).split())

    return Step(line.split(" --public-key")[0], job, do)


def learnt(step: Step) -> Step:
    """The gateway learns what a command has stored at its next write, which is a part of that step's cost."""
    return step._replace(do=lambda site: (step.do(site), site.send("/v1/x", text.SENTENCES)))


def small_requests(name: str) -> Step:
    return Step(
        f"proxy: {name}", 1, lambda site: [site.send("/v1/x", text.SENTENCES) for _ in range(5 * CALLS)]
    )


def each(name: str, do: Callable[[Site, int], object]) -> Step:
    return Step(name, 10, lambda site: [do(site, number) for number in items(site)])


def keep_record(site: Site) -> None:
    listed = site.admin("GET /v1/attestations?event=exchange&limit=1000")["items"]
    record = next(item["record"] for item in listed if item["record"].get("subject"))
    site.kept |= {"id": record["id"], "pseudonym": record["subject"], "key": site.run("audit", "public-key")}


STEPS = (
    small_requests("first requests"),
    learnt(command("subject import people.csv", 10, lambda site: "\n".join(people(SUBJECTS * site.scale)))),
    command("grant import grants.csv", 10, lambda site: "\n".join(grants(SUBJECTS * site.scale))),
    admin(
        "PUT /v1/subjects/big",
        10,
        lambda site: {"values": {"ip": [text.ip(site.random) for _ in items(site)]}},
    ),
    proxy("a conversation's body", "/echo/x", Maskgate_Conversation="long", Maskgate_Subject="s0"),
    Step("proxy: a conversation's turns", 10, converse),
    proxy("gzip", "/echo/x", lambda site: gzip.compress(body(site)), Content_Encoding="gzip"),
    proxy("a streamed reply", "/events/x", events, Content_Type="text/plain"),
    proxy("DOCX", "/v1/x", docx, Content_Type=DOCX),
    proxy("aliases", "/partner/x"),
    proxy("a dry run", "/_maskgate/mask?recipient=v1&dry_run=true"),
    Step("proxy: mask and restore", 10, round_trip),
    Step(
        "proxy: a query",
        10,
        lambda site: site.send("/v1/x?" + "&".join(f"a={text.email(site.random)}" for _ in items(site)), {}),
    ),
    each(
        "proxy: opening holds",
        lambda site, n: site.send("/asking/x", {}, {"Maskgate-Subject": f"s{n}"}, "consent_required"),
    ),
    each("proxy: opening reviews", lambda site, n: site.send("/reviewed/x", [n], refusal="held")),
    Step("proxy: a plan", 10, plan),
    admin("GET /v1/holds/{plan}", 10),
    admin("POST /v1/holds/{plan}/approve", 10, lambda _: {}),
    admin("POST /v1/holds/{plan}/apply", 10),
    each("proxy: small blobs", lambda site, n: site.send("/_maskgate/quarantine?session_id=s", [n])),
    Step("proxy: a blob", 10, store_blob),
    transform("redact_message"),
    transform("extract_entities"),
    transform("summarize_message"),
    transform("verify_redaction", text="Somebody asks about a late parcel."),
    proxy("a masked reply", "/source/x"),
    admin("PUT /household/facets", 10, facets),
    admin("POST /household/constraints", 10, lambda _: {"recipientRole": "grocer", "purpose": "benchmark"}),
    admin("GET /household/context", 10),
    small_requests("requests on a full state"),
    Step("finding a record", 10, keep_record),
    *(admin(f"GET /v1/{listing}?limit=20", 1) for listing in ("subjects", "grants", "holds", "quarantine")),
    *(admin(f"GET /v1/attestations{rest}", 1) for rest in ("?limit=20", "/{id}/check", "/{id}/proof")),
    *(admin(f"GET {route}", 1) for route in ("/v1/checkpoint", "/v1/retention", "/metrics", "/readyz")),
    admin("GET /v1/activity?span=week", 10),
    admin("POST /v1/trials", 10, lambda site: {"text": " ".join(notes(site, 6000))}),
    admin("GET /v1/subjects/s0", 10),
    admin("GET /v1/subjects/s999", 1),
    *(command(f"{group} list --json", 10) for group in ("subject", "grant", "hold", "quarantine")),
    command("scan chat.json", 10, lambda site: body(site).decode()),
    command(
        "scan --jsonl lines",
        10,
        lambda site: "\n".join(json.dumps({"id": "a", "text": note}) for note in notes(site)),
    ),
    command("store backup backup", 10),
    command("audit export --out log", 10),
    command("audit verify log --public-key {key}", 10),
    command("audit consent log --subject {pseudonym} --public-key {key}", 10),
    command("audit report", 10),
    command("retention run", 10),
    Step(
        "store restore", 10, lambda site: site.run("store", "restore", "backup", "--log", "log", state="new")
    ),
    command("key rotate", 1),
    admin("DELETE /v1/grants?subject=s998", 1),
    admin("DELETE /v1/subjects/s999", 1),
    admin("POST /v1/erasures", 1, lambda _: {"value": "nobody@larkpost.net"}),
    admin("DELETE /v1/subjects/big", 10),
    command("subject erase s0", 10),
    admin("DELETE /v1/quarantine?session_id=s", 10),
    admin("POST /household/erase", 10, lambda _: {"scope": "facets"}),
    command("audit archive --before 0s --out archive", 10),
    Step("POST /v1/reload", 10, grow_configuration),
    small_requests("requests under a long policy"),
    *(admin(f"GET /v1/{route}", 10) for route in ("boundary", "catalog")),
    *(command(line, 10) for line in ("check", "recipient list", "boundary export", "agent add another")),
)
