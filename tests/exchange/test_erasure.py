"""An erased subject's masks never restore again, and their records lead to nobody."""

import json

import pytest

from harness import TOKEN, Reply, echo
from harness.planted import EMAIL, OTHER_EMAIL, PHONE

C1 = {"Maskgate-Subject": "c1"}
SCOPES = [C1, {}, {"Maskgate-Subject": "c2"}, {"Maskgate-Conversation": "t1"}]


@pytest.fixture(params=["api", "command"])
def erase(request, gateway):
    if request.param == "api":
        return lambda subject: gateway.admin("DELETE", f"/v1/subjects/{subject}").raise_for_status()
    return lambda subject: gateway.command("subject", "erase", subject)


def tokens(gateway, partner, values, scope):
    partner.answer = echo
    assert gateway.send("/partner", json=values, headers=scope).json() == values
    assert all(TOKEN.fullmatch(token) for token in partner.last.json())
    return partner.last.json()


def restored(gateway, partner, masks, scope):
    partner.answer = lambda _: Reply(json.dumps(masks).encode())
    return gateway.send("/partner", "GET", headers=scope).json()


def test_present_and_former_values_go_from_every_scope(gateway, partner, erase):
    values = [EMAIL, EMAIL.upper(), PHONE, "020 7946 0958"]
    masks = [tokens(gateway, partner, values, scope) for scope in SCOPES]
    gateway.register("c1", email=EMAIL)
    gateway.register("c1", phone=PHONE)
    erase("c1")
    for _ in range(2):
        for scope, old in zip(SCOPES, masks, strict=True):
            assert restored(gateway, partner, old, scope) == old
            assert set(tokens(gateway, partner, values, scope)).isdisjoint(old)
            assert restored(gateway, partner, old, scope) == old
        gateway.restart()


def test_other_peoples_masks_stay_as_they_are(gateway, partner, erase):
    gateway.register("c1", email=EMAIL)
    _, other = tokens(gateway, partner, [EMAIL, OTHER_EMAIL], {})
    erase("c1")
    assert restored(gateway, partner, [other], {}) == [OTHER_EMAIL]
    assert tokens(gateway, partner, [OTHER_EMAIL], {}) == [other]


def test_a_value_goes_from_a_mask_that_covers_more_than_it(gateway_for, partner):
    gateway = gateway_for(partner, 'fields = { "$[0]" = "account" }')
    gateway.register("c1", email=EMAIL)
    masks = tokens(gateway, partner, [f"write to {EMAIL} today"], {})
    gateway.command("subject", "erase", "c1")
    assert restored(gateway, partner, masks, {}) == masks


def test_what_was_masked_under_the_subjects_name_goes_though_never_registered(gateway, partner, erase):
    masks = tokens(gateway, partner, [EMAIL], C1)
    erase("c1")
    assert restored(gateway, partner, masks, C1) == masks


def test_erasure_takes_the_grants_and_unlinks_the_records(gateway, erase):
    pseudonym = gateway.register("c1", email=EMAIL)
    gateway.grant("c1", "email")
    before = gateway.send("/partner", json=[EMAIL], headers=C1)
    erase("c1")
    assert gateway.admin("GET", "/v1/subjects/c1").status_code == 404
    assert gateway.admin("GET", "/v1/grants").json()["items"] == []
    assert gateway.record(before)["subject"] == pseudonym
    assert gateway.records()[-1]["event"] == "subject.erase"
    assert gateway.register("c1", email=EMAIL) != pseudonym
