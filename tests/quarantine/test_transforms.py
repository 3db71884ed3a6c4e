"""The only ways out of the quarantine."""

import base64
import io
import json
from concurrent.futures import ThreadPoolExecutor
from random import Random

import docx
import openpyxl
import pytest

from harness import TOKEN, refusal
from harness.auditor import Auditor
from harness.planted import ADDRESS, EMAIL, NAME, PHONE
from harness.quarantine import BARE_KEY, MESSAGE, OTHER_KEY, call, output, put

PUBLIC = "A customer reports a damaged appliance."


def test_redact_message(gateway):
    found = output(gateway, "redact_message", put(gateway, f"\u00e9 {MESSAGE}"))
    text = found["redacted_text"]
    assert text == "\u00e9 " + MESSAGE.replace(NAME, "[PERSON]").replace(EMAIL, "[EMAIL]").replace(
        PHONE, "[PHONE]"
    )
    assert [(one["type"], text.encode()[slice(*one["span"])]) for one in found["redactions"]] == [
        ("person", b"[PERSON]"),
        ("email", b"[EMAIL]"),
        ("phone", b"[PHONE]"),
    ]


def test_an_entity_is_the_agents_own_mask_on_every_route(gateway, partner):
    gateway.register("quinn", email=EMAIL)
    entities = output(gateway, "extract_entities", put(gateway, MESSAGE * 2))["entities"]
    assert [entity["type"] for entity in entities] == ["person", "email", "phone"]
    token, named = entities[1]["value"], {"Maskgate-Subject": "quinn"}

    assert gateway.send("/partner", json=[token], headers=named).json() == [token]
    assert partner.last.json() != [token] and not partner.saw(EMAIL)
    gateway.grant("quinn", "email")
    assert gateway.send("/partner", json=[token], headers=named).json() == [token]
    assert partner.last.json() == [EMAIL]
    for route in "mask", "restore":
        assert (
            EMAIL
            not in gateway.send(f"/_maskgate/{route}?recipient=partner", json=[token], headers=named).text
        )


def test_a_summary_is_sentences_of_the_masked_text(gateway):
    sentences = [
        f"The kettle of {NAME} leaks.",
        "Nice day.",
        "A kettle that leaks needs a refund.",
        "Bye.",
        "Refund the kettle.",
    ]
    found = output(gateway, "summarize_message", put(gateway, " ".join(sentences)))
    assert TOKEN.sub(NAME, found["summary"]) == " ".join(sentences[::2]) and NAME not in found["summary"]
    assert found["topics"][:3] == ["kettle", "leaks", "refund"]


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def test_attachment_text_reads_documents_and_any_charset(gateway):
    letter, book = docx.Document(), openpyxl.Workbook()
    letter.add_paragraph(MESSAGE)
    book.active.append(["item", "count"])
    for row in [["item", "first_name"], ["kettle", "zorvath"]]:
        (book["People"] if "People" in book else book.create_sheet("People")).append(row)
    picture = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(200)).decode()
    for content, label, mime_type in [
        (saved(letter), "application/octet-stream", "wordprocessingml.document"),
        (saved(book), "", "spreadsheetml.sheet"),
        (MESSAGE.encode("utf-16"), "text/plain", "text/plain"),
        (f"caf\u00e9 {MESSAGE}".encode("latin-1"), "text/plain; charset=iso-8859-1", "text/plain"),
        (f"<p>kettle {EMAIL.replace('@', '&#64;')}</p>", "text/html", "text/html"),
        (json.dumps({"first_name": "zorvath", "a": "kettle", "b": picture}), "application/json", "json"),
    ]:
        found = output(gateway, "attachment_text", put(gateway, content, label))
        assert (
            found["mime_type"].endswith(mime_type)
            and "kettle" in found["text"]
            and TOKEN.search(found["text"])
        )
        assert not any(value in found["text"] for value in (NAME, "example.test", "zorvath", picture))
    reply = call(gateway, "attachment_text", put(gateway, base64.b64decode(picture), "image/png"))
    assert refusal(reply) == "unreadable" and "image/png" in reply.text


@pytest.mark.parametrize("form", ["prose", "one line", "csv"])
def test_a_long_text_comes_in_pages_and_no_value_is_cut_in_two(gateway, form):
    random = Random(form)
    values = {
        "prose": [EMAIL, PHONE, ADDRESS.replace(", ", ",\n")],
        "one line": [EMAIL, PHONE],
        "csv": ["zorvath"],
    }[form]
    lines = ["k\u00e9ttle " * random.randrange(1, 5) + f", {random.choice(values)} " for _ in range(25_000)]
    if form == "csv":
        lines = [
            "Our people",
            "note,first_name",
            *(f"{line.split(',')[0]},z{''.join(random.choices('aeiklmno', k=7))}" for line in lines),
        ]
    text = {"prose": ".\n", "one line": "and ", "csv": "\n"}[form].join(lines)
    blob, pages, after = put(gateway, text, "text/csv" if form == "csv" else "text/plain"), [], None
    while after or not pages:
        reply = call(gateway, "redact_message", blob, after=after).json()
        pages.append(reply["output"]["redacted_text"])
        after, first = reply["next"], after or reply["next"]

    whole = "".join(pages)
    assert len(pages) > 2 and whole.count("k\u00e9ttle") == text.count("k\u00e9ttle")
    assert not any(part in whole for part in ("qt@", "example", "7946", "0958", "Orchard", "LS6", ",z"))
    assert whole.count("first_name") == text.count("first_name")
    assert "`after`" in call(gateway, "redact_message", put(gateway), after=first).text


def test_an_access_is_attested_with_every_audit_field_and_a_masked_justification(gateway):
    blob = put(gateway, sender_id="quinn")
    reply = call(gateway, "redact_message", blob, justification=f"Asked by {EMAIL}", run_id=f"run of {EMAIL}")
    ingest, access, result = gateway.records()

    assert (access["event"], access["decision"], access["agent"]) == ("quarantine.access", "allow", "support")
    assert access["access"] == {
        "capability": "redact_message",
        "capability_version": 1,
        "input_class": "pii.chat.message",
        "justification": "Asked by [EMAIL]",
        "output_class": "pii.redacted",
        "pointer_id": blob["pointer_id"],
        "rule": "capability",
        "run_id": "run of [EMAIL]",
        "step_id": "step-1",
    }
    assert (access["conversation"], access["sender"]) == (ingest["conversation"], ingest["sender"])
    policy = gateway.admin("GET", f"/v1/policies/{access['policy']}").json()
    assert "redact_message" in policy["agents"]["support"]["capabilities"]
    assert (
        gateway.record(reply) == result
        and result["event"] == "transform.output"
        and len(result["findings"]) == 3
    )


def test_no_record_or_hold_has_an_id_that_the_agent_repeats_in_its_own_words(gateway):
    ids = {"session_id": "talk-zq", "sender_id": "c-zz17", "thread_id": "th_xv"}
    words = {
        "justification": "For C-ZZ17 in th_xv, not c-zz17b",
        "run_id": "run_talk-zq",
        "step_id": "talk-zq",
    }
    reply = call(gateway, "raw_export", put(gateway, **ids), session_id="talk-zq", **words)

    assert [gateway.record(reply)["access"][name] for name in words] == [
        "For [SENDER] in [THREAD], not c-zz17b",
        "run_[SESSION]",
        "[SESSION]",
    ]
    on_disk = b"".join(path.read_bytes() for path in gateway.state.rglob("*") if path.is_file())
    assert not any(value in on_disk for value in (b"talk-zq", b"C-ZZ17", b"th_xv"))


def test_no_label_or_error_gives_away_a_value_or_a_position(gateway):
    assert (
        output(gateway, "attachment_text", put(gateway, label=f"text/{EMAIL}"))["mime_type"] == "text/plain"
    )
    reply = call(gateway, "attachment_text", put(gateway, b"x" * 4321 + b" caf\xe9 au lait"))
    assert "names no other charset" in reply.text and "432" not in reply.text


@pytest.mark.parametrize("label", ["message/rfc822", "text/plain", "application/octet-stream"])
@pytest.mark.parametrize("lines", [1, 40_000])
def test_a_mail_whose_encoding_cuts_values_in_two_is_refused_under_any_label(gateway, label, lines):
    head = "Content-Transfer-Encoding: quoted-printable\nMIME-Version: 1.0\n\n"
    mail = head + "Ring +44 20 79=\n46 0958\n" + "Thank you.\n" * lines
    assert "quoted-printable" in call(gateway, "redact_message", put(gateway, mail, label)).json()["detail"]


DENIALS = {
    "no capability": ({"channel": "shared"}, {"key": BARE_KEY}, "capability"),
    "another agent's": ({}, {"key": OTHER_KEY}, "other-agent"),
    "another session's": ({}, {"session_id": "chat-2"}, "other-session"),
    "not its conversation": ({}, {"headers": {"Maskgate-Conversation": "chat-2"}}, "other-session"),
    "a guess": ({}, {"pointer_id": "q_" + "0" * 32}, "unknown-pointer"),
    "no pointer": ({}, {"pointer_id": None}, "unknown-pointer"),
    "no justification": ({}, {"justification": " "}, "incomplete-call"),
    "a long justification": ({}, {"justification": "x" * 1001}, "incomplete-call"),
    "no step": ({}, {"step_id": None}, "incomplete-call"),
    "no class": ({}, {"input_class": None}, "declared-class"),
    "a lower class": ({}, {"input_class": "public"}, "declared-class"),
    "a secret": ({"class": "secret.token"}, {}, "secret"),
    "a malformed call": ({}, {"pointer_id": EMAIL}, "unreadable"),
}


@pytest.mark.parametrize(("query", "fields", "rule"), DENIALS.values(), ids=DENIALS)
def test_a_denial_gives_nothing_and_is_attested_with_its_rule(gateway, query, fields, rule):
    reply = call(gateway, "attachment_text", put(gateway, **query), **fields)
    record = gateway.record(reply)

    assert refusal(reply) and "kettle" not in reply.text and EMAIL not in reply.text + json.dumps(record)
    assert (record["event"], record["decision"], record["access"]["rule"]) == (
        "quarantine.access",
        "deny",
        rule,
    )
    assert [record["event"] for record in gateway.records()] == ["message.ingest", "quarantine.access"]


def test_a_pointer_is_no_authorisation_and_a_refusal_does_not_say_whether_it_exists(gateway):
    own, shared = put(gateway), put(gateway, channel="shared")
    guess = own | {"pointer_id": "q_" + "0" * 32}
    assert len({call(gateway, "redact_message", blob, OTHER_KEY).text for blob in (own, guess)}) == 1
    assert output(gateway, "redact_message", shared, key=OTHER_KEY)

    about = gateway.send("/_maskgate/quarantine", data=MESSAGE, headers={"Maskgate-Subject": "quinn"}).json()
    assert refusal(call(gateway, "redact_message", about, headers={"Maskgate-Subject": "zed"}))


@pytest.mark.parametrize(
    ("text", "issues"),
    [
        (PUBLIC, []),
        ("[PERSON] reports a damaged appliance.", []),
        ("x " * 141, ["too_long"]),
        ("A customer at zz@example.test reports damage.", ["identifier"]),
        ("It seems that tate has a damaged appliance.", ["identifier"]),
        ("Reach them as q t at example test or qt.example.test", ["identifier"]),
        ("Their number ends in 7946 095.", ["identifier"]),
        ("It cost 1,250,000 in 2026.", []),
        ("[EMAIL_04nsr1080161] reports damage.", ["identifier"]),
        ("They say: the KETTLE arrived, broken on monday.", ["verbatim_quote"]),
        ("hello my name is [PERSON] the end", ["verbatim_quote"]),
    ],
)
def test_the_verifier_compares_with_the_source(gateway, text, issues):
    assert output(gateway, "verify_redaction", put(gateway), text=text) == {
        "ok": not issues,
        "issues": issues,
    }


def apply(gateway, hold, **options):
    return gateway.send(f"/_maskgate/holds/{hold['id']}/apply", **options)


def test_going_public_needs_both_the_verifier_and_an_approver(gateway):
    blob = put(gateway)
    flawed = call(gateway, "declassify", blob, text=f"{NAME} complains.")
    assert gateway.record(flawed)["access"]["rule"] == "verifier"
    assert gateway.admin("GET", "/v1/holds").json()["items"] == []

    hold = call(gateway, "declassify", blob, text=PUBLIC).json()
    assert refusal(apply(gateway, hold)) == "held"
    shown = gateway.admin("GET", f"/v1/holds/{hold['id']}").json()
    assert (shown["items"][0]["text"], shown["justification"]) == (PUBLIC, "To route the complaint")
    gateway.admin("POST", f"/v1/holds/{hold['id']}/approve")
    assert apply(gateway, hold).json() == {"class": "public", "output": {"text": PUBLIC}, "next": None}
    assert {"approval.request", "approval.decision"} <= {record["event"] for record in gateway.records()}


def test_a_raw_export_needs_an_exception_and_an_approver_and_works_once(gateway):
    content = Random(1).randbytes(700_000)
    blob = put(gateway, content, "image/png", channel="shared", sender_id="quinn")
    assert (
        gateway.record(call(gateway, "raw_export", blob, OTHER_KEY))["access"]["rule"]
        == "raw-export-exception"
    )
    hold = call(gateway, "raw_export", blob).json()
    assert refusal(apply(gateway, hold)) == "held"
    gateway.command("hold", "approve", hold["id"])
    assert apply(gateway, hold, headers={"Maskgate-Key": OTHER_KEY}).status_code == 404
    assert "only its agent" in gateway.command("hold", "apply", hold["id"], check=False).stderr

    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: apply(gateway, hold), range(4)))
    assert [reply.content for reply in replies if reply.ok] == [content]
    auditor = Auditor(gateway)
    asked = auditor.run("consent", auditor.export(), "--subject", gateway.records()[0]["sender"], "--json")
    assert [one["what"] for one in json.loads(asked.stdout)["uninspected"]] == ["raw_export"]


@pytest.mark.parametrize("meanwhile", ["denied", "exception removed", "purged"])
def test_a_raw_export_is_checked_again_when_it_is_applied(gateway, meanwhile):
    hold = call(gateway, "raw_export", put(gateway)).json()
    gateway.command("hold", "approve", hold["id"])
    if meanwhile == "denied":
        gateway.command("hold", "deny", hold["id"])
    elif meanwhile == "purged":
        gateway.command("quarantine", "purge", "--session", "chat-1")
    else:
        gateway.config.write_text(gateway.config.read_text().replace("raw_export =", "#"))
        gateway.restart()
    assert refusal(apply(gateway, hold)) == "blocked"


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ('capabilities = ["raw_export"]', "needs an exception"),
        ('capabilities = ["review"]', "only an approver"),
        ('capabilities = ["redact_mesage"]', "did you mean"),
        ('raw_export = ""', "say why"),
        ('[quarantine]\nttl = "soon"', "a span"),
    ],
)
def test_a_wrong_setting_stops_the_start(make_gateway, setting, cause):
    assert cause in make_gateway(setting, start=False).command("check", check=False).stderr
