"""Personas, field rules and terms do what the configuration says."""

from urllib.parse import parse_qsl, unquote

import pytest

from harness import TOKEN, refusal
from harness.planted import ALL, CARD, EMAIL, IP, PHONE


def shape(body):
    return TOKEN.sub("#", body.decode())


def test_a_persona_gives_each_kind_its_action(gateway_for, partner):
    gateway = gateway_for(partner, 'persona = "own"\n[personas.own]\nemail = "redact"\nip = "clear"')
    reply = gateway.send("/partner", data=f"{EMAIL}, {IP}, {PHONE}")
    assert shape(partner.last.body) == f"[EMAIL], {IP}, #"
    assert reply.text == f"[EMAIL], {IP}, {PHONE}"
    actions = {finding["kind"]: finding["action"] for finding in gateway.record(reply)["findings"]}
    assert actions == {"email": "redact", "ip": "clear", "phone": "token"}


def test_the_public_persona_redacts_every_kind(gateway_for, partner):
    reply = gateway_for(partner, 'persona = "public"').send("/partner", data=ALL)
    assert reply.text == partner.last.body.decode() == "[EMAIL]; [PHONE]; [CARD]; [IBAN]; [IP]; [SECRET]"


def test_a_blocked_kind_is_refused_wherever_it_stands(gateway_for, partner):
    gateway = gateway_for(partner, 'persona = "own"\n[personas.own]\nextends = "public"\ncard = "block"')
    places = [{"json": [CARD]}, {"data": {"n": CARD}}, {"params": {"n": CARD}}, {"headers": {"X-N": CARD}}]
    for reply in [gateway.send(f"/partner/{CARD}"), *(gateway.send("/partner", **place) for place in places)]:
        assert (reply.status_code, refusal(reply)) == (403, "blocked")
        assert "`card`" in reply.text
        assert CARD not in reply.text
    assert partner.connections == 0


@pytest.mark.parametrize("method", ["PUT", "PATCH"])
def test_masks_overwrite_a_partners_records_only_under_a_named_persona(gateway_for, partner, method):
    unnamed, named = gateway_for(partner), gateway_for(partner, 'persona = "assistant"')
    assert refusal(unnamed.send("/partner", method, json=[EMAIL])) == "blocked"
    assert partner.connections == 0
    assert unnamed.send("/partner", method, json=["fine"]).ok
    assert named.send("/partner", method, json=[EMAIL]).json() == [EMAIL]


@pytest.mark.parametrize(
    ("selector", "sent", "seen"),
    [
        ("$.a.ref", '{"a":{"ref":"k1"},"ref":"k2"}', '{"a":{"ref":"#"},"ref":"k2"}'),
        ("$.ref", r'{"r\u0065f":"k1","ref":"k2"}', r'{"r\u0065f":"#","ref":"#"}'),
        ("$.ref", '{"ref":4711}', '{"ref":"#"}'),
        ("$.ref", '{"ref":["k1",["k2"]]}', '{"ref":["#",["#"]]}'),
        ("$.a[*].ref", '{"a":[{"ref":"k1"},{"ref":"k2"}]}', '{"a":[{"ref":"#"},{"ref":"#"}]}'),
        ("$.a[1]", '{"a":["k1","k2"]}', '{"a":["k1","#"]}'),
        ("$..ref", '{"a":[{"b":{"ref":"k1"}}]}', '{"a":[{"b":{"ref":"#"}}]}'),
        ("$['a b']", '{"a b":"k1"}', '{"a b":"#"}'),
    ],
)
def test_a_field_rule_masks_json_that_no_detector_would(gateway_for, partner, selector, sent, seen):
    gateway = gateway_for(partner, f'fields = {{ "{selector}" = "account" }}')
    for label in ["application/json", "application/x-www-form-urlencoded"]:
        assert gateway.send("/partner", data=sent, headers={"Content-Type": label}).ok
        assert shape(partner.last.body) == seen
        assert partner.saw("[ACCOUNT_")


def test_field_rules_reach_forms_queries_and_headers(gateway_for, partner):
    rules = '"form:from[line1]" = "address", "query:ref" = "account", "header:X-Ref" = "account"'
    gateway = gateway_for(partner, f"fields = {{ {rules} }}")
    reply = gateway.send(
        "/partner?ref=k1&n=k2", data={"from[line1]": "k3", "n": "k4"}, headers={"x-ref": "k5"}
    )
    assert TOKEN.sub("#", unquote(partner.last.target)) == "/?ref=#&n=k2"
    assert TOKEN.sub("#", unquote(partner.last.body)) == "from[line1]=#&n=k4"
    assert TOKEN.fullmatch(partner.last.headers["X-Ref"])
    assert parse_qsl(reply.text) == [("from[line1]", "k3"), ("n", "k4")]


def test_a_clear_field_leaves_as_it_is_and_the_record_says_so(gateway_for, partner):
    gateway = gateway_for(partner, 'fields = { "$.from" = "clear" }')
    reply = gateway.send("/partner", json={"from": EMAIL, "to": EMAIL, "in": {"from": EMAIL}})
    assert shape(partner.last.body) == f'{{"from": "{EMAIL}", "to": "#", "in": {{"from": "#"}}}}'
    assert gateway.record(reply)["uninspected"] == ["$.from"]


def test_nothing_is_restored_in_a_clear_field(gateway_for, partner):
    gateway = gateway_for(partner, 'fields = { "$.from" = "clear" }')
    gateway.send("/partner", json=[EMAIL])
    [token] = partner.last.json()
    assert gateway.send("/partner", json={"from": token, "to": token}).json() == {"from": token, "to": EMAIL}


def test_terms_are_masked_as_whole_words_under_their_own_kind(gateway_for, partner):
    gateway = gateway_for(partner, '[terms]\nmask = { project = ["Quorzel Vintrax"] }')
    text = "Quorzel Vintrax, QUORZEL\tvintrax's, xquorzel vintraxes"
    assert gateway.send("/partner", data=text).text == text
    assert shape(partner.last.body) == "#, #'s, xquorzel vintraxes"
    assert partner.last.body.count(b"[PROJECT_") == 2


def test_a_kept_term_is_never_masked_but_a_longer_value_is(gateway_for, partner):
    gateway = gateway_for(partner, '[terms]\nkeep = ["help@example.test"]')
    gateway.send("/partner", data="help@example.test, qt.help@example.test")
    assert shape(partner.last.body) == "help@example.test, #"


def test_a_registered_value_is_found_whomever_the_exchange_names(gateway, partner):
    owner = gateway.register("c1", account="zq-4471-kx")
    for headers in [{}, {"Maskgate-Subject": "c2"}]:
        reply = gateway.send("/partner", data="see ZQ-4471-KX.", headers=headers)
        assert shape(partner.last.body) == "see #."
        assert [finding["owner"] for finding in gateway.record(reply)["findings"]] == [owner]
