"""Agent to agent: dry runs, and two gateways in a row."""

import json
import sqlite3
from pathlib import Path

import jsonschema
import pytest

from harness import AGENT_KEY, TOKEN, refusal
from harness.planted import ADDRESS, CARD, EMAIL, NAME, PHONE

QUINN = {"Maskgate-Subject": "quinn"}
SCHEMA = json.loads((Path(__file__).parents[2] / "schemas/dry-run.schema.json").read_text())


def dry_run(gateway, body, headers=QUINN):
    reply = gateway.send("/_maskgate/mask?recipient=partner&dry_run=true", json=body, headers=headers)
    assert gateway.record(reply)["event"] == "dry_run" and gateway.record(reply)["verdict"] is None
    jsonschema.validate(reply.json(), SCHEMA)
    return reply.json()


def actions(forecast):
    return {finding["kind"]: finding["action"] for finding in forecast["findings"]}


@pytest.mark.parametrize(("required", "code"), [("", "held"), ('consent = "required"', "consent_required")])
def test_a_dry_run_says_what_would_cross_and_what_needs_consent(gateway_for, partner, required, code):
    gateway = gateway_for(partner, f'persona = "partner"\naccepts = ["address"]\n{required}')
    gateway.register("quinn", address=ADDRESS)
    body = {"address": ADDRESS, "email": EMAIL}

    before = dry_run(gateway, body)
    assert (before["refusal"], before["needs_consent"], before["asks_for"]) == (code, True, ["address"])
    gateway.grant("quinn", "address")
    after = dry_run(gateway, body)
    assert (after["verdict"], after["needs_consent"], actions(after)) == (
        "forwarded",
        False,
        {"address": "clear", "email": "alias"},
    )

    with sqlite3.connect(gateway.state / "maskgate.db") as database:
        assert database.execute(
            "SELECT (SELECT count(*) FROM entries) + (SELECT count(*) FROM holds)"
        ).fetchone() == (0,)
    assert not partner.received
    gateway.send("/partner/x", json=body, headers=QUINN)
    assert partner.last.body.decode() == after["body"]


def test_a_dry_run_foretells_a_block(gateway_for, partner):
    forecast = dry_run(gateway_for(partner, 'persona = "own"\n[personas.own]\ncard = "block"'), [CARD, EMAIL])
    assert (forecast["verdict"], forecast["refusal"], forecast["body"]) == ("refused", "blocked", None)
    assert actions(forecast) == {"card": "block", "email": "token"} and "card" in forecast["message"]


def test_a_dry_run_admits_that_an_observed_recipient_gets_everything(gateway_for, partner):
    forecast = dry_run(gateway_for(partner, 'mode = "observe"'), [EMAIL])
    assert (forecast["verdict"], actions(forecast), forecast["body"]) == (
        "observed",
        {"email": "clear"},
        f'["{EMAIL}"]',
    )


def test_a_misspelt_dry_run_is_not_a_real_one(gateway):
    for query in ["dryrun=true", "dry_run=yes", "dry_run=true&dry_run=false"]:
        assert gateway.send(f"/_maskgate/mask?recipient=partner&{query}", json=[EMAIL]).status_code == 404


@pytest.mark.parametrize(
    "personas",
    [("assistant", "assistant"), ("partner", "partner"), ("partner", "assistant"), ("assistant", "partner")],
)
def test_two_gateways_in_a_row(make_gateway, gateway_for, partner, personas):
    theirs = "key-that-the-second-gateway-gave-us"
    second = gateway_for(partner, f'persona = "{personas[1]}"', env={"AGENT_KEY": theirs})
    credential = 'credential = { header = "Maskgate-Key", value_env = "THEIRS" }'
    first = make_gateway(
        f'[recipients.next]\nurl = "{second.url}"\npurposes = ["support"]\n'
        f'persona = "{personas[0]}"\n{credential}',
        {"THEIRS": theirs},
    )
    body = {"full_name": NAME, "email": EMAIL, "phone": PHONE}

    reply = first.send("/next/partner/x", json=body, headers=QUINN)

    assert reply.json() == body
    assert not any(partner.saw(value) for value in [*body.values(), theirs, AGENT_KEY, "quinn"])
    assert bool(TOKEN.search(partner.last.body.decode())) == ("assistant" in personas)
    ids = reply.headers["Maskgate-Attestation"].split(", ")
    assert [
        gateway.admin("GET", f"/v1/attestations/{own}").status_code
        for gateway, own in zip([first, second], ids, strict=True)
    ] == [200, 200]

    refused = first.send("/next/elsewhere/x", json=body)
    assert (
        refusal(refused) == "unknown_recipient"
        and len(refused.headers["Maskgate-Attestation"].split(", ")) == 2
    )
