"""Every exchange and act leaves a signed record, and no record, log or file holds a value."""

import base64
import hashlib
import hmac
import json
from pathlib import Path
from urllib.parse import quote

import jsonschema
import pytest
import rfc8785

from harness import AGENT_KEY, OPERATOR_KEY, Reply, echo
from harness.planted import ALL, EMAIL

SCHEMA = json.loads((Path(__file__).parents[2] / "schemas/attestation.schema.json").read_text())
C1 = {"Maskgate-Subject": "c1"}
BAD_HEADERS = ["Maskgate-Key", "Maskgate-Purpose", "Content-Encoding"]


@pytest.fixture
def gateway(gateway_for, partner):
    return gateway_for(partner, 'accepts = ["email"]')


def listed(gateway, **query):
    page = gateway.admin("GET", "/v1/attestations", params=query).json()
    return [attestation["record"]["id"] for attestation in page["items"]], page["next"]


def test_every_record_checks_with_an_independent_verifier(gateway):
    gateway.register("c1", email=EMAIL)
    grant = gateway.grant("c1", "email")
    gateway.send("/partner", json=[ALL], headers=C1)
    gateway.send("/nobody")
    gateway.command("grant", "withdraw", grant)
    gateway.command("subject", "erase", "c1")

    key = bytes.fromhex(gateway.command("audit", "key").stdout)
    attestations = gateway.admin("GET", "/v1/attestations").json()["items"]
    for attestation in attestations:
        jsonschema.validate(attestation, SCHEMA)
        assert (
            attestation["hmac"] == hmac.new(key, rfc8785.dumps(attestation["record"]), "sha256").hexdigest()
        )
    asides = ("policy.change", "privacy.notice", "outcomes")
    events = [one["record"]["event"] for one in attestations if one["record"]["event"] not in asides]
    assert events == [
        "subject.register",
        "grant.give",
        "exchange",
        "exchange",
        "grant.withdraw",
        "subject.erase",
    ]


@pytest.mark.parametrize("body", ["", "fine", ALL], ids=["empty", "unchanged", "masked"])
def test_sent_sha256_is_that_of_what_the_partner_received(gateway, partner, body):
    record = gateway.record(gateway.send("/partner", data=body))
    assert record["sent_sha256"] == hashlib.sha256(partner.last.body).hexdigest()
    named = [record[name] for name in ["schema", "agent", "recipient", "purpose", "verdict"]]
    assert named == ["maskgate.attestation.v1", "support", "partner", "support", "forwarded"]


def test_no_digest_lets_a_reader_test_a_guess(gateway):
    owner, grant = gateway.register("c1", email=EMAIL), gateway.grant("c1", "email")
    granted = gateway.record(gateway.send("/partner", json=[EMAIL, EMAIL], headers=C1))
    [finding] = granted["findings"]
    assert finding.items() >= {"action": "clear", "count": 2, "grant": grant, "owner": owner}.items()
    assert granted.keys() & {"sent_sha256", "sent_hmac"} == {"sent_hmac"}
    refused = gateway.record(gateway.send("/partner", "PUT", json=[EMAIL]))
    assert (refused["verdict"], refused.keys() & {"sent_sha256", "sent_hmac"}) == ("refused", set())


def test_the_record_and_its_masks_survive_a_crash_as_the_first_byte_leaves(gateway, partner):
    def crash(request):
        gateway.process.kill()
        return echo(request)

    partner.answer = crash
    with pytest.raises(OSError):
        gateway.send("/partner", json=[EMAIL])
    sent = partner.last.body
    gateway.restart()
    assert hashlib.sha256(sent).hexdigest() in [record.get("sent_sha256") for record in gateway.records()]
    partner.answer = lambda _: Reply(sent)
    assert gateway.send("/partner", "GET").json() == [EMAIL]


def test_the_policy_digest_changes_with_the_configuration_alone(gateway):
    def policy():
        return gateway.record(gateway.send("/partner"))["policy"]

    first = policy()
    gateway.restart()
    assert policy() == first
    gateway.command("agent", "add", "second")
    assert policy() != first


def test_records_are_listed_by_time_agent_recipient_and_verdict(gateway):
    second = {"Maskgate-Key": gateway.command("agent", "add", "second").stdout.strip()}
    replies = [gateway.send("/partner"), gateway.send("/nobody"), gateway.send("/partner", headers=second)]
    a, b, c = (gateway.record(reply) for reply in replies)
    for query, expected in [
        ({"agent": "support"}, [a, b]),
        ({"recipient": "partner"}, [a, c]),
        ({"verdict": "refused"}, [b]),
        ({"agent": "second", "verdict": "refused"}, []),
        ({"since": b["time"]}, [b, c]),
        ({"since": a["time"], "until": c["time"]}, [a, b]),
    ]:
        query["event"] = "exchange"
        assert listed(gateway, **query) == ([record["id"] for record in expected], None), query
        options = [f"--{name}={value}" for name, value in query.items()]
        items = json.loads(gateway.command("audit", "list", "--json", *options).stdout)["items"]
        assert [item["record"] for item in items] == expected, query


def test_pages_hold_each_record_once(gateway):
    sent = [gateway.send("/partner").headers["Maskgate-Attestation"] for _ in range(7)]
    ids, after = listed(gateway, agent="support", event="exchange", limit=3)
    assert len(ids) == 3
    while after:
        more, after = listed(gateway, agent="support", event="exchange", limit=3, after=after)
        ids += more
    assert ids == sent


def test_no_log_metric_record_error_or_state_file_holds_a_value(gateway_for, make_partner):
    marker, partner = "marker7q2x9", make_partner(tls=True)
    value = f"{marker}@example.test"
    gateway = gateway_for(partner, env={"RUST_LOG": "trace"})
    gateway.register(f"id-{marker}", email=value)
    gateway.grant(f"id-{marker}", "email")
    headers = {"X-Note": value, "Maskgate-Subject": f"id-{marker}", "Maskgate-Conversation": value}
    everywhere = {"json": {value: value}, "params": {"to": value}, "headers": headers}
    assert gateway.send(f"/partner/{quote(value)}", **everywhere).ok
    assert gateway.forward(f"{partner.url}/{value}", **everywhere).ok
    refusals = [
        gateway.send(f"/{value}", **everywhere),
        gateway.send("/partner", "PUT", **everywhere),
        gateway.send("/partner", data=f'["{value}', headers={"Content-Type": "application/json"}),
        *(gateway.send("/partner", data="x", headers={name: marker}) for name in BAD_HEADERS),
        gateway.admin("PUT", "/v1/subjects/c2", json={"values": {"email": value}}),
        gateway.admin("GET", f"/v1/attestations?since={value}"),
    ]
    assert not any(reply.ok for reply in refusals)

    places = {
        file.name: file.read_bytes() for file in [gateway.log, *gateway.state.rglob("*")] if file.is_file()
    }
    places |= {route: gateway.admin("GET", route).content for route in ["/metrics", "/v1/attestations"]}
    places |= {f"refusal {number}": reply.content for number, reply in enumerate(refusals)}
    assert places["log"]
    spellings = [marker.encode(), marker.encode().hex().encode(), base64.b64encode(marker[:9].encode())]
    for secret in [*spellings, AGENT_KEY.encode(), OPERATOR_KEY.encode()]:
        assert [name for name, content in places.items() if secret in content] == [], secret
