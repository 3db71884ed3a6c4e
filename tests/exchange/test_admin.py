"""The admin API, held to its own OpenAPI file."""

import time
from contextlib import closing
from http.client import HTTPConnection

import jsonschema
import pytest

from harness.planted import CONTROLLER, EMAIL, OTHER_EMAIL
from harness.roles import KEYS, OPENAPI, OPERATORS, OPERATORS_ENV, ROUTES, allowed

GRANT = {"subject": "c1", "recipient": "partner", "purpose": "support", "kinds": ["email"]}


@pytest.fixture
def gateway(gateway_for, partner):
    strict = f'[recipients.strict]\nurl = "{partner.url}/strict"\npurposes = ["p"]\nconsent = "required"\n'
    return gateway_for(
        partner, OPERATORS + strict + CONTROLLER, env=OPERATORS_ENV, listen='consent = "127.0.0.1:0"'
    )


def test_the_served_description_is_the_published_one(gateway):
    assert gateway.admin("GET", "/openapi.json").json() == OPENAPI


# The household's routes have their own tests.
@pytest.mark.parametrize(("path", "method"), [route for route in ROUTES if "/household" not in route[0]])
def test_a_route_answers_each_of_its_roles_as_described(gateway, path, method):
    responses = OPENAPI["paths"][path][method]["responses"]
    for caller in sorted(allowed(path, method) or ["admin"]):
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
        elif path == "/v1/trials":
            name, document = "", {"text": EMAIL}
        elif path == "/v1/erasures":
            name, document = "", {"subject": "c1"}
        elif path.startswith("/v1/policies"):
            name, document = gateway.record(gateway.send("/partner"))["policy"], None
        else:
            name, document = gateway.send("/partner").headers["Maskgate-Attestation"], None
        query = {"subject": "c1"} if path == "/v1/grants" and method != "post" else {}
        query |= {"session_id": "s"} if (path, method) == ("/v1/quarantine", "delete") else {}
        query |= {"from": 1} if path == "/v1/consistency" else {}
        reply = gateway.admin(
            method, path.format(id=name), KEYS[caller], json=document, params=query, stream=True
        )

        assert reply.ok, (caller, reply.text)
        described = responses[str(reply.status_code)]
        if (label := reply.headers.get("Content-Type", "")) == "application/x-ndjson":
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


def test_a_whole_number_may_be_written_with_a_point(gateway):
    route = f"/v1/grants/{gateway.grant('c1')}/link"
    statuses = [
        gateway.admin("POST", route, json={"seconds": seconds}).status_code for seconds in (60.0, 60.5)
    ]
    assert statuses == [201, 400]


def test_an_array_is_not_taken_for_an_objects_fields(gateway):
    reply = gateway.admin("POST", f"/v1/grants/{gateway.grant('c1')}/link", json=[None, None])
    assert (reply.status_code, reply.json()["code"]) == (400, "malformed")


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
