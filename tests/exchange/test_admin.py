"""The admin API, held to its own OpenAPI file."""

import json
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import jsonschema
import pytest

from harness import AGENT_KEY
from harness.planted import CONTROLLER, EMAIL, OTHER_EMAIL

OPENAPI = json.loads((Path(__file__).parents[2] / "schemas/openapi.json").read_text())
# The household's routes have their own tests.
PATHS = [path for path in OPENAPI["paths"] if not path.startswith("/household")]
ROLES = ["admin", "app", "approver", "auditor"]
# Who may use the routes under the first prefix that fits. Any other route is an admin's alone.
ALLOWED = {
    "/v1/subjects": {"admin", "app"},
    "/v1/grants": {"admin", "app"},
    "/v1/quarantine": {"admin", "app"},
    "/v1/erasures": {"admin", "app"},
    "/v1/holds/{id}/link": {"admin", "app"},
    "/v1/holds/{id}/": {"admin", "approver"},
    "/v1/holds": {"admin", "app", "approver"},
    **{
        f"/v1/{name}": {"admin", "auditor"}
        for name in ("attestations", "checkpoint", "consistency", "policies", "retention")
    },
    "/metrics": set(ROLES),
}
OPEN = ["/healthz", "/readyz", "/openapi.json"]
GRANT = {"subject": "c1", "recipient": "partner", "purpose": "support", "kinds": ["email"]}


@pytest.fixture
def gateway(gateway_for, partner):
    operators = "".join(
        f'[operators.the-{role}]\nkey_env = "{role.upper()}"\nrole = "{role}"\n' for role in ROLES
    )
    strict = f'[recipients.strict]\nurl = "{partner.url}/strict"\npurposes = ["p"]\nconsent = "required"\n'
    keys = {role.upper(): f"key-of-the-{role}" for role in ROLES}
    return gateway_for(partner, operators + strict + CONTROLLER, env=keys, listen='consent = "127.0.0.1:0"')


def test_the_served_description_is_the_published_one(gateway):
    assert gateway.admin("GET", "/openapi.json").json() == OPENAPI


@pytest.mark.parametrize(
    ("path", "method"), [(path, method) for path in PATHS for method in OPENAPI["paths"][path]]
)
def test_a_route_serves_its_roles_only_and_answers_as_described(gateway, path, method):
    allowed = next((roles for prefix, roles in ALLOWED.items() if path.startswith(prefix)), {"admin"})
    responses = OPENAPI["paths"][path][method]["responses"]
    callers = {role: f"key-of-the-{role}" for role in ROLES} | {"agent": AGENT_KEY, "stranger": "wrong"}
    for caller, key in callers.items():
        gateway.register("c1", email=EMAIL)
        if path.startswith("/v1/subjects"):
            name, document = "c1", {"values": {"email": [EMAIL]}}
        elif path.startswith("/v1/grants"):
            name, document = (
                caller if method == "put" else gateway.grant("c1"),
                None if "link" in path else GRANT,
            )
        elif path.endswith(("/apply", "/rollback")):
            plan = {"items": [{"method": "POST", "url": f"/partner/{caller}"}]}
            name, document = gateway.send("/_maskgate/holds", json=plan).json()["id"], None
            for act in ["approve", "apply"][: 1 + path.endswith("/rollback")]:
                gateway.admin("POST", f"/v1/holds/{name}/{act}")
        elif path.startswith("/v1/holds"):
            name, document = (
                gateway.send("/strict", headers={"Maskgate-Subject": caller}).headers["Maskgate-Hold"],
                None,
            )
        elif path == "/v1/erasures":
            name, document = "", {"subject": "c1"}
        elif path.startswith("/v1/policies"):
            name, document = gateway.record(gateway.send("/partner"))["policy"], None
        else:
            name, document = gateway.send("/partner").headers["Maskgate-Attestation"], None
        query = {"subject": "c1"} if path == "/v1/grants" and method != "post" else {}
        query |= {"session_id": "s"} if (path, method) == ("/v1/quarantine", "delete") else {}
        query |= {"from": 1} if path == "/v1/consistency" else {}
        reply = gateway.admin(method, path.format(id=name), key, json=document, params=query, stream=True)

        if path in OPEN or caller in allowed:
            assert reply.ok, (caller, reply.text)
        else:
            assert reply.status_code == (403 if caller in ROLES else 401), caller
        described = responses[str(reply.status_code) if reply.ok else "default"]
        if (label := reply.headers["Content-Type"]) == "application/x-ndjson":
            reply.close()
        elif "json" in label:
            schema = {"allOf": [described["content"][label]["schema"]], "components": OPENAPI["components"]}
            jsonschema.Draft202012Validator(schema).validate(reply.json())


@pytest.mark.parametrize(("path", "status"), [("/v1/subjects/c1", 401), ("/nowhere", 404), ("/healthz", 405)])
def test_a_connection_outlives_a_late_body_that_no_route_reads(gateway, path, status):
    with closing(HTTPConnection(gateway.admin_url.removeprefix("http://"), timeout=60)) as connection:
        connection.request("PUT", path, headers={"Content-Length": "2"})
        time.sleep(0.2)
        connection.send(b"{}")
        with connection.getresponse() as reply:
            assert reply.status == status
            reply.read()
        connection.request("GET", "/healthz")
        assert connection.getresponse().read() == b"ok\n"


def test_attestations_can_be_paged_from_the_newest(gateway):
    sent = [gateway.send("/partner").headers["Maskgate-Attestation"] for _ in range(5)]
    listed, query = [], {"event": "exchange", "newest_first": "true", "limit": 2}
    for _ in range(3):
        page = gateway.admin("GET", "/v1/attestations", params=query).json()
        listed += [item["record"]["id"] for item in page["items"]]
        query["after"] = page["next"]
    assert (listed, query["after"]) == (sent[::-1], None)


def test_the_proxy_port_has_no_admin_routes(gateway):
    reply = gateway.send("/v1/attestations", "GET", headers={"Authorization": "Bearer key-of-the-admin"})
    assert reply.headers["Maskgate-Refusal"] == "unknown_recipient"


def test_a_subjects_export_holds_their_values_and_grants(gateway):
    gateway.register("c1", email=OTHER_EMAIL)
    gateway.register("c1", email=EMAIL)
    grant = gateway.grant("c1", "email")
    export = gateway.admin("GET", "/v1/subjects/c1").json()
    assert (export["values"], export["former_values"]) == ({"email": [EMAIL]}, {"email": [OTHER_EMAIL]})
    assert [one["id"] for one in export["grants"]] == [grant]


def test_an_act_names_its_operator(gateway):
    assert gateway.admin("POST", "/v1/grants", "key-of-the-app", json=GRANT).status_code == 201
    assert gateway.records()[-1]["operator"] == "the-app"


def test_putting_a_grant_again_neither_changes_nor_revives_it(gateway):
    def put(**changes):
        return gateway.admin(
            "PUT", "/v1/grants/g1", json=GRANT | {"granted_at": "2026-01-01T00:00:00Z"} | changes
        )

    assert [put().status_code, put().status_code, put(kinds=["phone"]).status_code] == [201, 200, 409]
    assert gateway.admin("DELETE", "/v1/grants/g1").ok
    put()
    assert gateway.admin("GET", "/v1/grants/g1").json()["withdrawn_at"]


def test_a_grant_that_could_never_apply_is_refused(gateway):
    for changes in [
        {"recipient": "nobody"},
        {"recipient": None},
        {"role": "courier"},
        {"purpose": "marketing"},
        {"kinds": ["emial"]},
        {"kinds": ["secret"]},
        {"subject": ""},
        {"expires_at": "tomorrow"},
        {"expires": "2099-01-01T00:00:00Z"},
        {"granted_at": "2026-01-01T00:00:00Z", "expires_at": "2025-01-01T00:00:00Z"},
    ]:
        assert gateway.admin("POST", "/v1/grants", json=GRANT | changes).status_code in (400, 422), changes
    assert gateway.admin("GET", "/v1/grants").json() == {"items": [], "next": None}


def test_a_withdrawal_that_names_nothing_withdraws_nothing(gateway):
    grant = gateway.grant("c1")
    for route in ["", "?subjet=c1", "?subject=c1&recipient=parner", "/unknown"]:
        assert 400 <= gateway.admin("DELETE", f"/v1/grants{route}").status_code < 500, route
    assert gateway.admin("GET", f"/v1/grants/{grant}").json()["withdrawn_at"] is None
