"""The local API: who may call it, what it stores, and what it refuses."""

import json

import jsonschema
import pytest

from harness import AGENT_KEY
from harness.household import KEYS, NOTE, ROLES, ROOT, Home, config, consent, facet, incident, validate

OPENAPI = json.loads((ROOT / "schemas/openapi.json").read_text())
ADULTS = {"owner", "adult_member"}
MEMBERS = ADULTS | {"guardian"}
ALL = MEMBERS | {"device"}
ALLERGY = facet("household.health.allergies")
# Who may call each route, a body or an id for it, and its status.
ROUTES = {
    ("get", "context"): (ADULTS, None, 200),
    ("put", "facets"): (ALL, [ALLERGY], 204),
    ("delete", "facets/{id}"): (MEMBERS, ALLERGY["id"], 204),
    ("post", "incidents"): (ALL, incident(), 201),
    ("delete", "incidents/{id}"): (MEMBERS, "inc-1", 204),
    ("post", "consents"): (MEMBERS, consent(id="cg-2", grantedBy="guardian"), 201),
    ("delete", "consents/{id}"): (MEMBERS, "cg-1", 204),
    ("post", "constraints"): (ALL, {"recipientRole": "grocer", "purpose": "service"}, 200),
    ("post", "erase"): (ADULTS, {"scope": "incidents"}, 202),
}


@pytest.mark.parametrize(
    ("method", "path"),
    [
        (m, path)
        for path, methods in OPENAPI["paths"].items()
        for m in methods
        if path.startswith("/household")
    ],
)
def test_a_route_serves_its_roles_at_home_and_answers_as_described(home, method, path):
    operation, path = OPENAPI["paths"][path][method], path.removeprefix("/household/")
    allowed, given, status = ROUTES[method, path]
    call = (method, path.format(id=given), None if method == "delete" else given)
    home.done("POST", "consents", consent())
    for role in ROLES:
        home.put(ALLERGY)
        home.done("POST", "incidents", incident())
        reply = home.call(*call, role=role, **{"Content-Type": "application/vnd.cookwala+json"})
        assert reply.status_code == (status if role in allowed else 403), (role, reply.text)
        if reply.ok and status != 204:
            schema = operation["responses"][str(status)]["content"]["application/json"]["schema"]
            jsonschema.validate(reply.json(), {"allOf": [schema], "components": OPENAPI["components"]})
    assert home.call(*call, Authorization=f"Bearer {AGENT_KEY}").status_code == 401
    assert home.call(*call, Forwarded='for="[2001:db8::1]:443"').status_code == 403
    if "requestBody" in operation:
        for key in [None, "short", "k" * 129]:
            assert home.call(*call, **{"Idempotency-Key": key}).status_code == 400


def test_a_client_that_a_proxy_names_must_be_at_home_too(home):
    clients = ["192.168.1.7", "10.0.0.2, 203.0.113.7", "unknown"]
    assert [home.call("GET", "context", **{"X-Forwarded-For": c}).status_code for c in clients] == [
        200,
        403,
        403,
    ]


def test_a_household_role_opens_nothing_else(gateway):
    for path in ["/v1/subjects", "/v1/grants", "/v1/attestations", "/v1/holds"]:
        assert {gateway.admin("GET", path, f"key-of-the-{role}").status_code for role in ALL} == {403}


def test_documents_come_back_as_written_and_outlive_a_restart(home, gateway):
    more = {"summary": "حساسية", "validFor": "P99Y", "confidence": 0.5, "consent": "cg-1", "x-by": {"a": 1}}
    written = ALLERGY | more | {"source": {"kind": "declared", "actor": "owner", "evidence": ["letter"]}}
    home.put(ALLERGY, facet("space.layout"))
    home.put(written)
    validate(home.done("POST", "incidents", incident(escalatedTo="none")), "LocalIncident")
    validate(home.done("POST", "consents", consent(**{"x-form": 7})), "ConsentGrant")
    gateway.restart()
    context = home.context()
    assert context["facets"] == [written, facet("space.layout")]
    assert (context["incidents"], context["consents"]) == (
        [incident(escalatedTo="none")],
        [consent(**{"x-form": 7})],
    )
    assert context["retention"] == {"incidentsDays": 365, "erasureWindowDays": 7}


def test_facets_without_an_id_replace_only_their_own_copy(home):
    both = [facet("household.health.allergies", {"allergens": [name]}, id=None) for name in ("egg", "soy")]
    home.put(*both)
    home.put(*both)
    assert len(home.ids()) == 2 and home.values("grocer")["allergen_block"] == {"allergens": ["egg", "soy"]}


def test_a_wrong_facet_names_its_cause_and_nothing_is_stored(home):
    home.put(facet("space.garden", privacy="secret"))
    wrong = [
        (ALLERGY | {"facet": "x-shop.facet.canary"}, 422, "facet 2: its type is not in the registry"),
        (facet("household.health.allergies", source="inferred"), 422, "only these sources: declared"),
        (facet("household.economics.budget_posture", source="inferred"), 422, "only these sources: declared"),
        (ALLERGY | {"privacy": "household"}, 422, "at least `sensitive`"),
        (facet("space.garden"), 422, "at least `secret`"),
        (ALLERGY | {"id": "space.garden"}, 422, "another type"),
        (facet("self.battery"), 422, "same id"),
        (facet("household.behavior.pace", {"by": [{"tidinessScore": 3}]}), 422, "score"),
        (facet("space.layout", subject="person:adult-1", **{"x-rank": 1}), 422, "score"),
        (ALLERGY | {"value": {"allergen": "canary"}}, 422, 'write it like {"allergens"'),
        (ALLERGY | {"value": {"allergens": [{"canary": 1}]}}, 422, "`allergens` must be a list"),
        (facet("commerce.receiving_rules", {"window": {"from": "25:00", "to": "canary"}}), 422, "`window`"),
        (ALLERGY | {"confidence": 2}, 422, "from 0 to 1"),
        (ALLERGY | {"summary": "canary " * 3000}, 422, "16 KiB"),
        (ALLERGY | {"subject": "Canary Tate"}, 400, "never a name"),
        (ALLERGY | {"privacy": "canary 1"}, 400, "unknown variant"),
        (ALLERGY | {"validFor": "canary"}, 400, "ISO 8601"),
        (ALLERGY | {"colour": "canary"}, 400, "unknown field `colour`"),
    ]
    for one, status, cause in wrong:
        reply = home.call("PUT", "facets", [facet("self.battery"), one])
        assert (reply.status_code, cause in reply.json()["detail"]) == (status, True), reply.text
        assert "canary" not in reply.text.lower()
    assert home.ids() == ["space.garden"]
    home.put(facet("self.health", {"score": 3}), facet("household.behavior.feedback", {"rating": 4}))


def test_wrong_incidents_and_grants_are_refused(home):
    for path, wrong in [
        ("incidents", incident(category="cw.incident.nothing")),
        ("incidents", incident(**{"x-blame-score": 1})),
        ("consents", consent(scope={})),
        ("consents", consent(scope={"families": ["slef"]})),
        ("consents", consent(expiresAt="2025-01-01T00:00:00Z")),
        ("consents", consent(recipient="grocer")),
    ]:
        assert home.call("POST", path, wrong).status_code == 422
    assert home.call("POST", "consents", consent(withdrawable=False)).status_code == 400


def test_only_an_owner_sets_the_budget_posture(home):
    posture = [facet("household.economics.budget_posture")]
    assert [role for role in sorted(ALL) if home.call("PUT", "facets", posture, role).ok] == ["owner"]


def test_a_full_household_says_so_and_can_still_be_changed_and_erased(home):
    large = [facet("space.layout", {"plan": "x" * 15000}, id=f"plan-{number}") for number in range(80)]
    home.put(*large[:60])
    home.put(*large[:60])
    reply = home.call("PUT", "facets", large[60:])
    assert reply.status_code == 422 and "1 MiB of facets" in reply.text
    home.done("POST", "erase", {"scope": "facets"})
    home.put(*large[60:])


def test_a_repeat_changes_nothing_and_brings_nothing_back(home, gateway):
    firmware, erase = [facet("self.firmware")], {"scope": "facets"}
    home.done("PUT", "facets", firmware, key="put-0001")
    first = home.done("POST", "erase", erase, key="erase-01")
    gateway.restart()
    home.done("PUT", "facets", firmware, key="put-0001")
    assert home.ids() == []
    home.put(*firmware)
    assert home.done("POST", "erase", erase, key="erase-01") == first and home.ids() == ["self.firmware"]
    reused = home.call("PUT", "facets", [ALLERGY], key="put-0001")
    assert reused.status_code == 422 and "another request" in reused.text

    home.done("POST", "consents", consent(), key="give-001")
    derived = home.derive("device_maker", key="derive-1")
    assert derived["disclosed"] and home.derive("device_maker", key="derive-1") == derived
    home.done("DELETE", "consents/cg-1")
    assert "withdrawnAt" in home.done("POST", "consents", consent(), key="give-001")
    assert home.derive("device_maker", key="derive-1")["disclosed"] == []


def test_a_households_grants_are_the_gateways(home, gateway):
    home.put(facet("self.firmware"))
    scope = {"facets": ["cw.facet.self.firmware", "cw.facet.household.health.pregnancy"]}
    for name in ("cg-1", "cg-2"):
        home.done("POST", "consents", consent(id=name, scope=scope))
    listed = gateway.admin("GET", "/v1/grants?subject=household").json()["items"]
    assert [(one["id"], one["role"]) for one in listed] == [
        ("cg-1", "device_maker"),
        ("cg-2", "device_maker"),
    ]

    assert gateway.admin("DELETE", "/v1/grants/cg-1").ok
    home.done("DELETE", "consents/cg-2")
    assert gateway.admin("GET", "/v1/grants/cg-2").json()["withdrawn_at"]
    assert all("withdrawnAt" in one for one in home.context()["consents"])
    assert home.derive("device_maker")["disclosed"] == []
    acts = [(r["event"], r["grant"]["facets"]) for r in gateway.records() if r["event"].startswith("grant")]
    assert acts == [(f"grant.{act}", ["cw.facet.self.firmware"]) for act in ["give"] * 2 + ["withdraw"] * 2]

    anothers = gateway.grant("c1", recipient="llm", purpose="service")
    assert home.call("DELETE", f"consents/{anothers}").status_code == 404


def test_nothing_of_the_home_is_on_disk_in_clear_or_in_a_record(home, gateway):
    home.put(ALLERGY | {"id": "canary-id"}, facet("household.health.pregnancy"))
    home.done("POST", "incidents", incident())
    home.done("POST", "consents", consent(scope={"facets": ["cw.facet.household.health.pregnancy"]}))
    home.derive("planner")
    home.done("POST", "erase", {"scope": "facet", "target": "cw.facet.household.health.pregnancy"})
    stored = b"".join(
        file.read_bytes() for file in [gateway.log, *gateway.state.rglob("*")] if file.is_file()
    )
    assert b"household.derive" in stored
    assert [
        word for word in ["peanuts", "allerg", "pregnan", "canary", NOTE, "spill"] if word.encode() in stored
    ] == []


def test_retention_is_configured_and_the_window_is_at_most_30_days(make_gateway, partner):
    table = config(partner.url) + "[household]\nfacets_days = 90\nincidents_days = 30\nerasure_window_days = "
    retention = Home(make_gateway(table + "30", env=KEYS)).context()["retention"]
    assert retention == {"facetsDays": 90, "incidentsDays": 30, "erasureWindowDays": 30}
    assert (
        "from 1 to 30"
        in make_gateway(table + "31", env=KEYS, start=False).command("check", check=False).stderr
    )


def test_only_an_owner_grants_in_the_owners_name(home):
    for role in ("adult_member", "guardian"):
        reply = home.call("POST", "consents", consent(), role=role)
        assert reply.status_code == 403 and "`grantedBy`" in reply.text
        home.done("POST", "consents", consent(id=role, grantedBy=role), role=role)
    assert {one["grantedBy"] for one in home.context()["consents"]} == {"adult_member", "guardian"}
