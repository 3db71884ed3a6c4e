"""Nothing undoes a withdrawal, an erasure or a removal, and none of them reaches further than it should."""

import json
import shlex

import pytest

from harness import Reply, echo, refusal
from harness.planted import CARD, EMAIL

ACCEPTS = 'accepts = ["email", "phone", "account"]\n'
OLD_GRANT = {
    "subject": "c1",
    "recipient": "partner",
    "purpose": "support",
    "kinds": ["email"],
    "granted_at": "2026-01-01T00:00:00Z",
}


def naming(subject):
    return {"headers": {"Maskgate-Subject": subject}}


def restored(gateway, partner, masks, **options):
    partner.answer = lambda _: Reply(json.dumps(masks).encode())
    answer = gateway.send("/partner", "GET", **options).json()
    partner.answer = echo
    return answer


def test_an_erased_grant_cannot_be_replayed(gateway):
    assert gateway.admin("PUT", "/v1/grants/g1", json=OLD_GRANT).status_code == 201
    gateway.command("subject", "erase", "c1")

    assert gateway.admin("PUT", "/v1/grants/g1", json=OLD_GRANT).status_code == 409
    assert gateway.admin("GET", "/v1/subjects/c1").status_code == 404


def test_a_grant_that_arrives_after_its_withdrawal_is_withdrawn(gateway_for, partner):
    gateway = gateway_for(partner, ACCEPTS)
    gateway.register("c1", email=EMAIL)
    assert gateway.admin("DELETE", "/v1/grants?subject=c1").ok

    assert gateway.admin("PUT", "/v1/grants/g1", json=OLD_GRANT).json()["withdrawn_at"]
    gateway.send("/partner", json=[EMAIL], **naming("c1"))
    assert not partner.saw(EMAIL)


@pytest.mark.parametrize("query", ["subject=c11", "subject=c1&purpose=suport", "subject=c1&recipient=partnr"])
def test_a_misspelt_withdrawal_is_an_error(query, gateway):
    gateway.grant("c1")
    assert gateway.admin("DELETE", f"/v1/grants?{query}").status_code in (404, 422)


def test_a_grant_does_not_pass_to_the_next_recipient_of_its_name(gateway_for, partner):
    gateway = gateway_for(partner, ACCEPTS)
    gateway.register("c1", email=EMAIL)
    gateway.grant("c1", "email")
    gateway.command("recipient", "remove", "partner")
    gateway.command(
        "recipient", "add", "partner", "--url", partner.url, "--purpose=support", "--accepts=email"
    )

    assert gateway.send("/partner", json=[EMAIL], **naming("c1")).ok
    assert not partner.saw(EMAIL)


def test_a_grant_does_not_uncover_anothers_value_of_the_same_digits(gateway_for, partner):
    gateway = gateway_for(partner, ACCEPTS)
    gateway.register("c1", phone="020 7946 0958", account="AB-123456")
    gateway.register("c2", phone="+1 207 946 0958", account="A-B123456")
    gateway.grant("c1", "phone", "account")

    gateway.send("/partner", json=["+1 207 946 0958", "A-B123456", "AB-123456"], **naming("c1"))

    assert [value.startswith("[") for value in partner.last.json()] == [True, True, False]


def test_erasure_reaches_the_parts_of_a_name_and_spares_a_number_abroad(gateway, partner):
    gateway.register("c1", person="Quillon Tatterby", phone="020 7946 0958")
    gateway.register("c2", phone="+1 207 946 0958")
    gateway.send("/partner", json={"last": "Tatterby"}, **naming("c1"))
    gateway.send("/partner", json=["Tatterby"])
    surname = partner.last.json()
    gateway.send("/partner", json=["+1 207 946 0958"], **naming("c2"))
    number = partner.last.json()

    gateway.command("subject", "erase", "c1")

    assert restored(gateway, partner, surname) == surname != ["Tatterby"]
    assert restored(gateway, partner, number, **naming("c2")) == ["+1 207 946 0958"]


def test_a_name_given_as_the_grantor_stays_out_of_the_log(gateway):
    gateway.grant("c1", granted_by="ann.lee")
    assert "ann.lee" not in json.dumps(gateway.records())


def test_an_edit_that_the_gateway_cannot_load_refuses_until_it_is_mended(gateway):
    without_keys = {name: value for name, value in gateway.env.items() if not name.endswith("_KEY")}
    gateway.command("agent", "add", "twin", "--key-env", "AGENT_KEY", env=without_keys)

    assert refusal(gateway.send("/partner")) == "store_unavailable"
    assert gateway.admin("GET", "/readyz").status_code == 503
    gateway.command("agent", "remove", "twin", env=without_keys)
    assert gateway.send("/partner").ok


@pytest.mark.parametrize("secret", ["Kx8!@#$%Lm29", "Ab3" + "0f9c" * 100])
def test_a_masked_value_is_found_again_however_it_is_spelt(secret, gateway, partner):
    for body in ({"password": secret, "note": f"it is {secret}"}, [f"still {secret}"]):
        assert gateway.send("/partner", json=body).json() == body
    assert not partner.saw(secret)


@pytest.mark.parametrize("text", [rf"CORP\{EMAIL}", rf"C:\Users\{EMAIL}\x", r"\\203.0.113.77\share"])
def test_a_backslash_before_a_value_comes_back(text, gateway):
    assert gateway.send("/partner", json=[text]).json() == [text]


@pytest.mark.parametrize(
    ("more", "sent"),
    [
        ("", {"method": "PUT", "json": [EMAIL]}),
        ("", {"data": b"%PDF-1.7\n\xe2\xe3"}),
        ('persona = "strict"\n[personas.strict]\ncard = "block"\n', {"json": [CARD]}),
    ],
    ids=["overwrite", "file", "blocked"],
)
def test_the_command_in_a_refusal_allows_the_exchange(more, sent, gateway_for, partner):
    gateway = gateway_for(partner, more)

    command = gateway.send("/partner", **sent).json()["detail"].split("`maskgate ")[-1].rstrip("`")
    gateway.command(*shlex.split(command))

    assert gateway.send("/partner", **sent).ok
