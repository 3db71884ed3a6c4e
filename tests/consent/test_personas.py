"""Pseudonyms, generalising, and users' own personas."""

import json

import pytest

from harness import TOKEN
from harness.planted import ADDRESS, CARD, EMAIL, IBAN, NAME, PHONE, SECRET


@pytest.mark.parametrize(
    ("field", "value", "less"),
    [
        ("dob", "1979-07-14", "1979"),
        ("dob", "14 July 1979", "1979"),
        ("dob", "19790714", "1979"),
        ("dob", "19071985", "1985"),
        ("dob", "7/14/79", "[DATE_OF_BIRTH]"),
        ("address", ADDRESS, "LS6"),
        ("address", "10250 Maple Avenue, Springfield, IL 62704", "627**"),
        ("address", "10250 Maple Avenue", "[ADDRESS]"),
        ("address", "Lindenstraße 5, 10115 Berlin", "101**"),
        ("address", "Apt 4, 10250 Maple Avenue", "[ADDRESS]"),
        ("address", "PO Box 12345, Springfield", "[ADDRESS]"),
        ("network", "81.2.69.0/24", "81.2.69.0/24"),
        ("zip", "94107-1234", "941**"),
        ("card", CARD, "****4444"),
        ("ip", "81.2.69.160", "81.2.69.0/24"),
        ("ip", "2a02:8108:13c0:1f00::7", "2a02:8108:13c0::/48"),
        ("position", "53.81142, -1.56213", "53.8, -1.6"),
        ("key", SECRET, "[SECRET]"),
    ],
)
def test_a_dataset_says_less_and_nothing_comes_back(gateway_for, partner, field, value, less):
    gateway = gateway_for(partner, 'persona = "dataset"')
    reply = gateway.send("/partner/x", json={field: value})

    assert partner.last.json() == reply.json() == {field: less}
    assert gateway.record(reply)["findings"][0]["action"] == (
        "redact" if less.startswith("[") else "generalize"
    )


def test_a_pseudonym_is_stable_and_never_restored(gateway_for, partner):
    gateway = gateway_for(partner, 'persona = "dataset"')
    first = gateway.send("/partner/x", json=[EMAIL, PHONE, EMAIL]).json()
    assert all(map(TOKEN.fullmatch, first)) and first[0] == first[2]

    gateway.restart()
    assert gateway.send("/partner/x", json=[EMAIL, *first]).json() == [first[0], *first]
    gateway.command("recipient", "update", "partner", "--persona", "assistant")
    assert gateway.send("/partner/x", json=[EMAIL, first[0]]).json() == [EMAIL, first[0]]


def test_a_users_persona_extends_a_built_in_one(gateway_for, partner):
    own = '[personas.own]\nextends = "partner"\ncard = "generalize"\niban = "pseudonym"\n'
    own += 'phone = "token"\nperson = "generalize"'
    gateway = gateway_for(partner, f'persona = "own"\n{own}')
    body = {"email": EMAIL, "phone": PHONE, "card": CARD, "iban": IBAN, "full_name": NAME}
    reply = gateway.send("/partner/x", json=body)

    got = partner.last.json()
    assert reply.json() == {**got, "email": EMAIL, "phone": PHONE}
    assert {finding["kind"]: finding["action"] for finding in gateway.record(reply)["findings"]} == {
        "email": "alias",
        "phone": "token",
        "card": "generalize",
        "iban": "pseudonym",
        "person": "redact",
    }


def test_scan_shows_each_persona(make_gateway):
    gateway = make_gateway("", start=False)
    scanned = {
        persona: json.loads(
            gateway.command("scan", "--persona", persona, input=json.dumps([EMAIL, CARD])).stdout
        )
        for persona in ["partner", "dataset"]
    }

    assert scanned["partner"][0].endswith("@example.net") and scanned["partner"][1].startswith("5555 55")
    assert TOKEN.fullmatch(scanned["dataset"][0]) and scanned["dataset"][1] == "****4444"
