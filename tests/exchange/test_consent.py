"""Grants, and what they do and do not uncover."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from harness import TOKEN, refusal
from harness.planted import CARD, EMAIL, OTHER_EMAIL, PHONE, SECRET

C1, C2 = {"Maskgate-Subject": "c1"}, {"Maskgate-Subject": "c2"}


@pytest.fixture
def shop(make_gateway, partner):
    """Two recipients that accept emails and phones, and two subjects. `more` goes on in `partner`'s table."""

    def make(more=""):
        table = 'purposes = ["support", "billing"]\naccepts = ["email", "phone", "person"]\nrole = "courier"'
        gateway = make_gateway(
            f'[recipients.other]\nurl = "{partner.url}/other"\n{table}\n'
            f'[recipients.partner]\nurl = "{partner.url}"\n{table}\n{more}'
        )
        gateway.session.headers["Maskgate-Purpose"] = "support"
        gateway.register("c1", email=EMAIL, phone=PHONE, card=CARD, person="Quinn Tate")
        gateway.register("c2", email=OTHER_EMAIL)
        return gateway

    return make


@pytest.fixture
def seen(partner):
    """What the partner sees of these values, with each token as `#`."""

    def send(gateway, *values, path="/partner", headers=C1):
        assert gateway.send(path, json=values, headers=headers).json() == list(values)
        return [TOKEN.sub("#", value) for value in partner.last.json()]

    return send


def test_required_consent_needs_a_named_subject_with_a_live_grant(shop, partner, seen):
    gateway = shop('consent = "required"')
    gateway.grant("c1", purpose="billing")
    gateway.grant("c1", recipient="other")
    gateway.grant("c1", granted_at="2020-01-01T00:00:00Z", expires_at="2021-01-01T00:00:00Z")
    gateway.grant("c2")
    for headers in [{}, C1, {"Maskgate-Subject": "unregistered"}]:
        for reply in gateway.send("/partner", headers=headers), gateway.forward(partner.url, headers=headers):
            assert (reply.status_code, refusal(reply)) == (403, "consent_required")
            assert gateway.record(reply)["verdict"] == "refused"
    assert partner.connections == 0
    gateway.grant("c1")
    assert seen(gateway, EMAIL) == ["#"]


def test_an_agent_can_be_made_to_name_a_subject(make_gateway, partner):
    recipient = f'[recipients.partner]\nurl = "{partner.url}"\npurposes = ["support"]'
    gateway = make_gateway(f"require_subject = true\n{recipient}")
    assert refusal(gateway.send("/partner")) == "consent_required"
    assert partner.connections == 0
    assert gateway.send("/partner", headers=C1).ok


def test_a_grant_uncovers_only_kinds_that_are_granted_and_accepted(shop, seen):
    gateway = shop()
    assert seen(gateway, EMAIL, PHONE, CARD) == ["#", "#", "#"]
    gateway.grant("c1", "email", "card")
    assert seen(gateway, EMAIL, PHONE, CARD) == [EMAIL, "#", "#"]


def test_a_grant_uncovers_only_its_own_subjects_values(shop, seen):
    gateway = shop()
    gateway.grant("c1", "email")
    gateway.grant("c2", "email")
    assert seen(gateway, EMAIL, OTHER_EMAIL, "new@example.test") == [EMAIL, "#", "#"]
    assert seen(gateway, EMAIL, OTHER_EMAIL, headers=C2) == ["#", OTHER_EMAIL]
    assert seen(gateway, EMAIL, OTHER_EMAIL, headers={}) == ["#", "#"]


def test_a_grant_does_not_uncover_a_value_that_only_holds_the_subjects(shop, seen):
    gateway = shop()
    gateway.grant("c1", "email")
    assert seen(gateway, f"x{EMAIL}", f"x.{EMAIL}", f"{EMAIL}.example.test") == ["#", "#", "#"]


def test_a_grant_serves_only_its_recipient_and_purpose(shop, seen):
    gateway = shop()
    gateway.grant("c1", "email")
    assert seen(gateway, EMAIL, path="/other") == ["#"]
    assert seen(gateway, EMAIL, headers=C1 | {"Maskgate-Purpose": "billing"}) == ["#"]


def test_a_grant_to_a_role_serves_every_recipient_with_it(shop, seen):
    gateway = shop()
    gateway.grant("c1", "email", recipient=None, role="courier")
    assert seen(gateway, EMAIL) == seen(gateway, EMAIL, path="/other") == [EMAIL]


def test_a_registered_value_counts_in_its_usual_forms(shop, seen):
    gateway = shop()
    forms = [EMAIL.upper(), "+442079460958", "020 7946 0958", "(020) 7946-0958", "QUINN  TATE", "Quinn"]
    assert set(seen(gateway, *forms)) == {"#"}
    gateway.grant("c1", "email", "phone", "person")
    assert seen(gateway, *forms) == forms


def test_a_shared_value_counts_as_the_named_subjects(shop, seen):
    gateway = shop()
    gateway.register("c2", email=EMAIL)
    gateway.grant("c2", "email")
    assert seen(gateway, EMAIL, headers=C2) == [EMAIL]
    assert seen(gateway, EMAIL, headers=C1) == ["#"]


def test_a_replaced_value_is_no_longer_uncovered(shop, seen):
    gateway = shop()
    gateway.grant("c1", "email")
    assert seen(gateway, EMAIL) == [EMAIL]
    gateway.register("c1", email="new@example.test")
    assert seen(gateway, EMAIL, "new@example.test") == ["#", "new@example.test"]


def test_a_basis_is_a_standing_grant_that_the_record_names(shop, seen):
    gateway = shop('basis = "contract"')
    assert seen(gateway, EMAIL, CARD, OTHER_EMAIL) == [EMAIL, "#", "#"]
    assert seen(gateway, EMAIL, headers={}) == ["#"]
    [finding] = gateway.record(gateway.send("/partner", json=[EMAIL], headers=C1))["findings"]
    assert (finding["action"], finding["basis"]) == ("clear", "contract")


def test_no_grant_lifts_a_block_or_uncovers_a_secret(shop, seen):
    gateway = shop('persona = "strict"\n[personas.strict]\ncard = "block"')
    gateway.register("c1", card=CARD, person=SECRET)
    gateway.grant("c1", "card", "person")
    assert refusal(gateway.send("/partner", json=[CARD], headers=C1)) == "blocked"
    assert seen(gateway, SECRET) == ["#"]


@pytest.mark.parametrize("route", ["/{id}", "?subject=c1", "?subject=c1&recipient=partner&purpose=support"])
def test_a_withdrawal_is_final_when_it_returns(shop, seen, route):
    gateway = shop('consent = "required"')
    grant = gateway.grant("c1", "email")
    gateway.grant("c2", "email")
    assert seen(gateway, EMAIL) == [EMAIL]
    assert gateway.admin("DELETE", "/v1/grants" + route.format(id=grant)).ok
    for _ in range(2):
        assert refusal(gateway.send("/partner", json=[EMAIL], headers=C1)) == "consent_required"
        assert seen(gateway, OTHER_EMAIL, headers=C2) == [OTHER_EMAIL]
        gateway.restart()


def test_a_grant_ends_at_its_time_though_nothing_else_changes(shop, seen):
    gateway, end = shop(), time.time() + 3
    gateway.grant("c1", "email", expires_at=datetime.fromtimestamp(end, UTC).isoformat())
    assert seen(gateway, EMAIL) == [EMAIL]
    time.sleep(max(0, end - time.time()) + 0.01)
    assert seen(gateway, EMAIL) == ["#"]


def test_commands_beside_a_running_server_take_effect_at_once(shop, seen):
    gateway, c3, value = shop(), {"Maskgate-Subject": "c3"}, "Zorvath Quillibrand"
    assert seen(gateway, "hello", headers=c3) == ["hello"]
    gateway.command("subject", "add", "c3", f"person={value}")
    assert seen(gateway, value, headers=c3) == ["#"]
    terms = ["--subject", "c3", "--recipient", "partner", "--purpose", "support", "--kind", "person"]
    for _ in range(3):
        grant = gateway.command("grant", "add", *terms).stdout.strip()
        assert seen(gateway, value, headers=c3) == [value]
        gateway.command("grant", "withdraw", grant)
        assert seen(gateway, value, headers=c3) == ["#"]


def test_no_exchange_that_races_a_withdrawal_is_recorded_under_it_afterwards(shop):
    gateway = shop()
    grant = gateway.grant("c1", "email")
    with ThreadPoolExecutor(4) as pool:
        sent = [pool.submit(gateway.send, "/partner", json=[EMAIL], headers=C1) for _ in range(200)]
        sent[10].result()
        gateway.command("grant", "withdraw", grant)
    assert all(one.result().json() == [EMAIL] for one in sent)
    records = gateway.records()
    withdrawal = [record["event"] for record in records].index("grant.withdraw")
    under_it = [at for at, record in enumerate(records) if any("grant" in one for one in record["findings"])]
    assert max(under_it) < withdrawal
