"""What the proxy keeps at home."""

import base64
import gzip
import json

import pytest

from harness import AGENT_KEY, refusal
from harness.household import KEYS, NOTE, REGISTRY, TYPES, Home, config, consent, facet, incident

ALLERGY = facet("household.health.allergies")
CONTEXT = {"holder": "hub", "facets": [], "consents": [], "retention": {"erasureWindowDays": 7}}


def ways(document):
    """Each way that a document might travel in a request."""
    text = json.dumps(document)
    call = {"type": "function", "function": {"name": "order", "arguments": json.dumps({"about": document})}}
    escaped = "".join(f"\\u{ord(c):04x}" if c.isalpha() and c not in "true" else c for c in text)
    return {
        "whole": {"json": document},
        "deep": {"json": {"a": [{"b": [[{"c": document}]]}]}},
        "tool call": {"json": {"model": "m", "messages": [{"role": "assistant", "tool_calls": [call]}]}},
        "prompt": {
            "json": {
                "messages": [{"content": f"It's 5\" wide {{. Use:\n{json.dumps(document, indent=1)} ok"}]
            }
        },
        "printed": {"data": f"context = {document!r}"},
        "escaped": {"data": escaped, "headers": {"Content-Type": "application/json"}},
        "clear field": {"json": {"raw": document}},
        "base64": {"json": {"file": base64.b64encode(text.encode()).decode()}},
        "gzip": {"data": gzip.compress(text.encode()), "headers": {"Content-Encoding": "gzip"}},
        "form": {"data": {"context": text}},
        "file": {"files": {"file": ("home.json", text)}},
        "query": {"params": {"context": text}},
        "header": {"headers": {"X-Context": text}},
    }


@pytest.mark.parametrize(
    ("document", "name"),
    [
        (ALLERGY, "Facet"),
        ({"value": {"a": "}"}, "facet": "x-shop.facet.anything"}, "Facet"),
        (incident(), "LocalIncident"),
        (CONTEXT, "HouseholdContext"),
        ({"kind": "HouseholdContext"}, "HouseholdContext"),
        ({"withheld": [{"facet": "cw.facet.space.layout", "reason": "never_travels"}]}, "withheld"),
        ({"kind": "DerivedConstraint", "type": "spice_level", "value": {}}, "`spice_level`"),
    ],
)
def test_a_document_is_refused_however_it_travels(gateway, partner, document, name):
    for way, options in ways(document).items():
        reply = gateway.send("/llm/v1/chat/completions", **options)
        assert (refusal(reply), name in reply.text) == ("blocked", True), way
    assert partner.connections == 0 and gateway.record(reply)["verdict"] == "refused"


@pytest.mark.parametrize(
    "text",
    [
        "- **facet**: cw.facet.space.layout\n- **value**: two rooms",
        "facet: `cw.facet.space.layout`, value: `two rooms`",
        '{"Facet": "cw.facet.space.layout", "Value": 2}',
        '{"facet"=>"cw.facet.space.layout", "value"=>2}',
        '{"cw.facet.space.layout": {"rooms": 2}}',
        '{"type": "budget_cap", "value": {}, "derived_from": []}',
    ],
)
def test_a_document_is_refused_however_a_program_spells_it(gateway, partner, text):
    assert refusal(gateway.send("/llm", json={"prompt": text})) == "blocked" and not partner.received


def test_what_only_resembles_a_document_leaves_byte_for_byte(gateway, partner):
    for body in [
        {"facets": [{"facet": "colour", "value": "red"}], "kind": "search"},
        {"date": "2026-10-02", "category": "outage", "involved": ["network"], "resolved": True},
        {"question": "What does cw.facet.space.layout mean in a HouseholdContext?", "value": 1},
        {"type": "delivery_window", "value": "evening"},
        {"open": "{" * 5000 + ".facet." + "}" * 9000},
        REGISTRY["entries"][:3],
    ]:
        assert gateway.send("/llm", json=body).ok, body
        assert partner.last.body == json.dumps(body).encode()


def test_stored_text_of_20_characters_is_refused_in_any_spelling(home, gateway, partner):
    lesson, arabic = "Turn the handles inwards. Lock the knife drawer too!", "المفتاح تحت أصيص الزهور الأزرق"
    home.done("POST", "incidents", incident(lesson=lesson))
    home.put(facet("space.layout", {"keys": [arabic, "twenty characters ok", "nineteen characters"]}))
    for text in [
        NOTE,
        NOTE.upper().replace(" ", " \n"),
        "lock the knife-drawer too",
        arabic,
        "twenty characters ok",
    ]:
        for body in [{"say": f"By the way: {text}."}, {"raw": text}, {"args": json.dumps({"a": text})}]:
            reply = gateway.send("/llm", json=body)
            assert (
                refusal(reply) == refusal(gateway.send("/hub", json=body)) == "blocked"
                and text not in reply.text
            )
    assert partner.connections == 0
    assert gateway.send("/llm", json=["nineteen characters", "2026-10-01T09:00:00Z", "cw.incident.spill"]).ok


def test_derived_constraints_reach_their_role_unchanged_and_no_other(home, gateway, partner):
    long = facet("household.health.allergies", {"allergens": ["sulphur dioxide and sulphites"]}, id="long")
    home.put(*map(facet, TYPES), long)
    for role, types in REGISTRY["recipientRoles"].items():
        constraints = home.derive(role, role)["constraints"]
        reply = gateway.send(f"/{role}", json=constraints)
        assert reply.ok and partner.last.json() == constraints
        if types:
            record = gateway.record(reply)
            assert record["household"]["constraints"] == len(constraints) and "sent_sha256" not in record
            assert {refusal(gateway.send(f"/{to}", json=constraints)) for to in ("dataset", "llm")} == {
                "blocked"
            }
    [cap] = [one for one in home.derive("grocer")["constraints"] if one["type"] == "budget_cap"]
    unmarked = {"type": "budget_cap", "value": {}, "derivedFrom": []}
    for wrong in [cap, unmarked, cap | {"type": "raw"}]:
        assert refusal(gateway.send("/delivery", json={"order": [wrong]})) == "blocked"


@pytest.mark.parametrize("name", ["household.people.schedule", "household.health.pregnancy"])
def test_a_constraint_for_the_home_does_not_reach_the_same_role_outside(home, gateway, name):
    home.put(facet(name))
    constraints = home.derive("planner", "hub")["constraints"]
    assert gateway.send("/hub", json=constraints).ok
    assert "in the home" in gateway.send("/planner", json=constraints).json()["detail"]


def test_a_disclosure_leaves_only_while_its_grant_lives(home, gateway, partner):
    home.put(facet("self.firmware"), facet("self.maintenance", {"done": "replaced the left wrist bearing"}))
    home.done("POST", "consents", consent(recipient="device_maker"))
    for _ in range(20):
        disclosed = home.derive("device_maker", "device_maker")["disclosed"]
        reply = gateway.send("/device_maker", json=disclosed)
        assert reply.ok and partner.last.json() == disclosed
    assert gateway.record(reply)["household"]["grants"] == ["cg-1"]
    assert refusal(gateway.send("/rival", json=disclosed[0])) == "blocked"
    assert gateway.send("/_maskgate/conversations/c1/controls", json={"control": "switch_to_private"}).ok
    assert (
        "private"
        in gateway.send("/device_maker", json=disclosed, headers={"Maskgate-Conversation": "c1"}).text
    )
    gateway.command("grant", "withdraw", "cg-1")
    for body in [disclosed[0], disclosed[1]["disclosure"]]:
        assert refusal(gateway.send("/device_maker", json=body)) == "blocked"


def test_an_observed_recipient_gets_it_and_the_record_says_so(gateway_for, partner):
    gateway = gateway_for(partner, 'mode = "observe"')
    record = gateway.record(gateway.send("/partner", json=ALLERGY))
    assert (record["verdict"], record["refusal"], partner.last.json()) == ("observed", "blocked", ALLERGY)


@pytest.mark.parametrize("message", [json.dumps({"args": json.dumps([ALLERGY])}), NOTE])
def test_a_websocket_message_is_checked_too(make_gateway, message):
    client = pytest.importorskip("websockets.sync.client")
    from traffic.socket_partner import SocketPartner

    partner = SocketPartner(lambda message: [message], None)
    gateway = make_gateway(config(partner.url), env=KEYS)
    Home(gateway).done("POST", "incidents", incident())
    url = gateway.url.replace("http", "ws") + "/llm"
    with client.connect(url, proxy=None, additional_headers={"Maskgate-Key": AGENT_KEY}) as socket:
        socket.send("hello")
        assert socket.recv(30) == "hello"
        socket.send(message)
        assert "never leaves the home" in socket.recv(30)
    partner.server.shutdown()
    assert partner.messages == ["hello"]
