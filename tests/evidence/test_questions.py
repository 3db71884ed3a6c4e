"""`audit consent` and `audit report`."""

import csv
import json
import sqlite3
from datetime import UTC, datetime

import pytest

from harness.auditor import Auditor
from harness.planted import EMAIL, OTHER_EMAIL, PHONE

RECIPIENTS = """
accepts = ["email"]
role = "courier"
fields = {{ "$.note" = "clear" }}
[recipients.bank]
url = "{url}/bank"
purposes = ["payment"]
accepts = ["phone"]
basis = "contract"
[recipients.trial]
url = "{url}/trial"
purposes = ["testing"]
mode = "observe"
[recipients.open]
url = "{url}/open"
purposes = ["testing"]
persona = "open"
[personas.open]
email = "clear"
"""


@pytest.fixture
def gateway(gateway_for, partner):
    return gateway_for(partner, RECIPIENTS.format(url=partner.url))


def send(gateway, recipient, body, subject="quinn"):
    reply = gateway.send(f"/{recipient}", json=body, headers={"Maskgate-Subject": subject})
    assert reply.ok
    return reply.headers["Maskgate-Attestation"]


def answer(auditor, subject, *files):
    done = auditor.run("consent", *(files or [auditor.export()]), "--subject", subject, "--json")
    found = json.loads(done.stdout)
    assert bool(done.returncode) == bool(found["violations"])
    return found


def test_values_that_left_under_a_grant_or_a_basis_are_no_violation(gateway, auditor):
    quinn = gateway.register("quinn", email=EMAIL, phone=PHONE)
    grant = gateway.grant("quinn", "email", recipient=None, role="courier")
    granted = send(gateway, "partner", {"to": [EMAIL, OTHER_EMAIL], "note": "unread"})
    based = send(gateway, "bank", [PHONE, EMAIL])
    gateway.admin("DELETE", f"/v1/grants/{grant}")
    send(gateway, "partner", [EMAIL])
    send(gateway, "partner", {"note": "unread"}, subject="")
    send(gateway, "partner", {"note": "unread"}, subject="another")
    gateway.admin("DELETE", "/v1/subjects/quinn")
    found = answer(auditor, quinn)

    assert (found["exchanges"], found["violations"]) == (3, 0)
    assert [(one["attestation"], one["kind"], one["authority"]) for one in found["in_clear"]] == [
        (granted, "email", {"grant": grant}),
        (based, "phone", {"basis": "contract"}),
    ]
    assert [(one["names_subject"], one["what"], one["exchanges"]) for one in found["uninspected"]] == [
        (True, "$.note", 1),
        (False, "$.note", 1),
    ]


@pytest.mark.parametrize("recipient", ["trial", "open"])
@pytest.mark.parametrize("named", ["quinn", "", "another"])
def test_a_value_that_was_only_observed_or_that_a_persona_leaves_clear_is_one(
    gateway, auditor, recipient, named
):
    quinn, zed = gateway.register("quinn", email=EMAIL), gateway.register("zed", email=OTHER_EMAIL)
    gateway.grant("quinn", "email")
    leaked = send(gateway, recipient, [EMAIL], named)

    assert [(one["attestation"], one["authority"]) for one in answer(auditor, quinn)["in_clear"]] == [
        (leaked, None)
    ]
    assert answer(auditor, zed)["violations"] == 0
    assert f"{leaked}  {recipient}" in auditor.run("consent", auditor.export(), "--subject", quinn).stdout


def test_a_withdrawal_that_the_gateway_did_not_honour_shows(gateway, auditor):
    quinn = gateway.register("quinn", email=EMAIL)
    gateway.admin("DELETE", f"/v1/grants/{gateway.grant('quinn', 'email')}")
    gateway.stop()
    with sqlite3.connect(gateway.state / "maskgate.db") as database:
        database.execute("UPDATE grants SET withdrawn_at = NULL")
    send(gateway.start(), "partner", [EMAIL])

    assert answer(auditor, quinn)["violations"] == 1


def test_no_answer_comes_from_part_of_a_log_or_a_changed_one(gateway, auditor):
    quinn = gateway.register("quinn", email=EMAIL)
    send(gateway, "open", [EMAIL])
    whole, filtered = auditor.export(), auditor.export("--subject", quinn)
    gateway.command("audit", "archive", "--before", "2100-01-01", "--out", str(archive := auditor.file()))
    changed = auditor.file(whole.read_text().replace('"clear"', '"token"'))

    for file, subject, cause in [
        (filtered, quinn, "filtered"),
        (auditor.export(), quinn, "archived"),
        (changed, quinn, "was changed"),
        (whole, "quinn", "no record names"),
    ]:
        done = auditor.run("consent", file, "--subject", subject)
        assert cause in done.stderr and not done.stdout
    assert answer(auditor, quinn, archive, auditor.export())["violations"] == 1


def test_a_report_says_who_received_what_in_a_period(gateway):
    gateway.register("quinn", email=EMAIL)
    gateway.grant("quinn", "email")
    send(gateway, "bank", [EMAIL])
    since = datetime.now(UTC).isoformat()
    for _ in range(2):
        send(gateway, "partner", {"to": [EMAIL, OTHER_EMAIL, OTHER_EMAIL], "note": "unread"})
    send(gateway, "trial", [PHONE])
    gateway.send("/_maskgate/mask?recipient=bank&dry_run", json=[EMAIL])
    gateway.send("/bank", json=[EMAIL], headers={"Maskgate-Purpose": "undeclared"})
    period = "--since", since, "--until", datetime.now(UTC).isoformat()
    send(gateway, "open", [EMAIL])
    auditor = Auditor(gateway)
    expected = [
        "recipient purpose agent kind form exchanges values",
        "partner support support $.note uninspected 2 0",
        "partner support support email clear 2 2",
        "partner support support email masked 2 4",
        "trial testing support phone clear 1 1",
    ]

    def from_store(*options):
        return gateway.command("audit", "report", *period, *options).stdout

    def from_export(*options):
        return auditor.run("report", auditor.export(), *period, *options).stdout

    for report in from_store, from_export:
        assert [" ".join(row) for row in csv.reader(report("--csv").splitlines())] == expected
        assert [" ".join(line.lower().split()) for line in report().splitlines()] == expected
        assert [
            " ".join(map(str, row.values())) for row in json.loads(report("--json"))["items"]
        ] == expected[1:]


def test_a_value_that_several_share_is_each_ones_unless_one_of_them_is_named(gateway, auditor):
    quinn, zed = (gateway.register(name, email=EMAIL) for name in ("quinn", "zed"))
    gateway.grant("zed", "email")
    send(gateway, "partner", [EMAIL], "zed")
    leaked = send(gateway, "trial", [EMAIL], "")

    assert [one["attestation"] for one in answer(auditor, quinn)["in_clear"]] == [leaked]
    assert answer(auditor, zed)["violations"] == 1
    assert quinn not in gateway.admin("GET", "/v1/subjects/zed").text


def test_no_record_tests_a_guess_at_a_value_that_a_persona_leaves_clear(gateway):
    assert "sent_sha256" not in gateway.record(gateway.send("/open", json=[EMAIL]))
