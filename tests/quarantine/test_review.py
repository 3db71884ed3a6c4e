"""An exchange that waits for an approver."""

import gzip
import json
import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest

from harness import AGENT_KEY, refusal
from harness.auditor import eventually
from harness.planted import EMAIL, OTHER_EMAIL
from harness.quarantine import OTHER_KEY, call

NAMED = {"Maskgate-Subject": "quinn"}
ZIPPED = {"Content-Encoding": "gzip", "Content-Type": "application/x-www-form-urlencoded"}
OTHERS = """
[agents.other]
key_env = "OTHER_KEY"
[operators.shop]
key_env = "APP_KEY"
role = "app"
"""


@pytest.fixture
def gateway(gateway_for, partner):
    settings = (
        'review = true\naccepts = ["email"]\ncredential = { header = "X-Partner", value_env = "PARTNER" }'
    )
    return gateway_for(
        partner, settings + OTHERS, env={"OTHER_KEY": OTHER_KEY, "APP_KEY": "app", "PARTNER": "its-key"}
    )


def held(reply):
    assert refusal(reply) == "held", reply.text
    return reply.headers["Maskgate-Hold"]


def approved(gateway, body=(EMAIL,), **options):
    hold = held(gateway.send("/partner/x", json=body, **options))
    assert gateway.admin("POST", f"/v1/holds/{hold}/approve").json()["state"] == "approved"
    return hold


def apply(gateway, hold, key=AGENT_KEY):
    return gateway.send(f"/_maskgate/holds/{hold}/apply", headers={"Maskgate-Key": key})


@pytest.mark.parametrize("door", ["reverse", "forward"])
def test_the_approver_sees_exactly_what_leaves_on_apply(gateway, partner, door):
    gateway.register("quinn", email=EMAIL)
    gateway.grant("quinn", "email")
    headers = NAMED | {"Authorization": "Bearer own-token", "X-Note": OTHER_EMAIL, "Content-Encoding": "gzip"}
    options = {
        "data": gzip.compress(json.dumps([EMAIL, OTHER_EMAIL, "unique-words"]).encode(), mtime=0),
        "headers": headers,
    }
    target = f"/x?to={OTHER_EMAIL}"
    holds = {
        held(
            gateway.send(f"/partner{target}", **options)
            if door == "reverse"
            else gateway.forward(partner.url + target, **options)
        )
        for _ in range(3)
    }
    [hold] = holds
    shown = json.loads(gateway.command("hold", "show", hold).stdout)
    gateway.command("hold", "approve", hold)
    on_disk = b"".join(path.read_bytes() for path in gateway.state.rglob("*") if path.is_file())
    assert not partner.connections and b"unique-words" not in on_disk

    reply = apply(gateway, hold)
    request, got = shown["items"][0]["request"], partner.last
    assert (
        reply.json() == [EMAIL, OTHER_EMAIL, "unique-words"]
        and got.json()[0] == EMAIL
        and not partner.saw(OTHER_EMAIL)
    )
    assert (request["method"], request["url"], request["body"].encode()) == (
        got.method,
        partner.url + got.target,
        got.body,
    )
    hidden = {"authorization": "Bearer own-token", "x-partner": "its-key"}
    sent = {
        name.lower(): value for name, value in got.headers.items() if name not in ("host", "content-length")
    }
    assert (
        dict(request["headers"]) == sent | dict.fromkeys(hidden, "[SECRET]")
        and sent.items() >= hidden.items()
    )
    assert gateway.record(reply)["hold"] == hold
    assert [record["event"] for record in gateway.records() if record.get("hold") == hold] == [
        "approval.request",
        *["exchange"] * 3,
        "quarantine.access",
        "approval.decision",
        "hold.apply",
        "exchange",
    ]


def test_the_approver_can_read_a_body_that_leaves_compressed(gateway, partner):
    hold = approved(gateway, None, data=gzip.compress(b"pay=9000"), headers=ZIPPED)
    shown = gateway.admin("GET", f"/v1/holds/{hold}").json()["items"][0]["request"]
    apply(gateway, hold)
    assert shown["body"].encode() == gzip.decompress(partner.last.body) == b"pay=9000"


def test_a_reference_is_random_bound_to_its_agent_and_content_and_lasts_four_hours(gateway, partner):
    hold, other = approved(gateway), held(gateway.send("/partner/x", json=[OTHER_EMAIL]))
    shown = gateway.send(f"/_maskgate/holds/{hold}", "GET").json()
    lifetime = datetime.fromisoformat(shown["expires_at"]) - datetime.fromisoformat(shown["opened_at"])

    assert (
        uuid.UUID(hold).version == 4
        and other != hold
        and abs(lifetime - timedelta(hours=4)).total_seconds() < 2
    )
    assert apply(gateway, hold, OTHER_KEY).status_code == 404 and refusal(apply(gateway, other)) == "held"
    assert held(gateway.send("/partner/x", json=[EMAIL])) == hold
    with sqlite3.connect(gateway.state / "maskgate.db") as database:
        database.execute("UPDATE blobs SET expires = expires - 4 * 3600")
    assert "is expired" in apply(gateway, hold).text and not partner.received
    assert gateway.admin("POST", f"/v1/holds/{other}/approve").status_code == 409
    assert held(gateway.send("/partner/x", json=[EMAIL])) != hold


def test_only_an_approver_sees_what_would_leave_and_no_agent_decides(gateway):
    hold = held(gateway.send("/partner/x", json=["unique-words"]))
    for reply in (
        gateway.send(f"/_maskgate/holds/{hold}", "GET"),
        gateway.admin("GET", f"/v1/holds/{hold}", "app"),
    ):
        assert reply.json()["state"] == "open" and "unique-words" not in reply.text
    assert gateway.send(f"/_maskgate/holds/{hold}/approve").status_code == 404
    assert gateway.admin("POST", f"/v1/holds/{hold}/approve", AGENT_KEY).status_code == 401

    gateway.config.write_text(
        gateway.config.read_text().replace(
            "[agents.support]", '[agents.support]\ncapabilities = ["attachment_text"]'
        )
    )
    gateway.restart()
    [blob] = gateway.admin("GET", "/v1/quarantine").json()["items"]
    assert gateway.record(call(gateway, "attachment_text", blob))["access"]["rule"] == "under-review"


def test_racing_applies_send_once(gateway, partner):
    for round in range(5):
        hold = approved(gateway, [round])
        appliers = [lambda hold=hold: apply(gateway, hold).ok] * 4 + [
            lambda hold=hold: gateway.admin("POST", f"/v1/holds/{hold}/apply").ok,
            lambda hold=hold: not gateway.command("hold", "apply", hold, check=False).returncode,
        ]
        with ThreadPoolExecutor(6) as pool:
            assert sum(pool.map(lambda applier: applier(), appliers[round:] + appliers[:round])) == 1
    assert [request.json() for request in partner.received] == [[round] for round in range(5)]
    assert held(gateway.send("/partner/x", json=[4])) != hold


def test_the_command_applies_with_no_gateway_running_and_needs_the_credential(gateway, partner):
    hold = approved(gateway)
    gateway.stop()
    without = {name: value for name, value in gateway.env.items() if name != "PARTNER"}
    assert "credential" in gateway.command("hold", "apply", hold, check=False, env=without).stderr
    assert "applied" in gateway.command("hold", "apply", hold).stdout and len(partner.received) == 1


def test_a_denial_is_final_and_can_take_back_an_approval(gateway, partner):
    hold = approved(gateway)
    assert gateway.admin("POST", f"/v1/holds/{hold}/deny").json()["state"] == "denied"
    assert gateway.admin("POST", f"/v1/holds/{hold}/approve").status_code == 409
    assert refusal(apply(gateway, hold)) == refusal(gateway.send("/partner/x", json=[EMAIL])) == "blocked"
    assert not partner.received


@pytest.mark.parametrize("meanwhile", ["withdrawal", "grant", "persona", "url", "erasure", "agent removed"])
def test_an_apply_checks_the_content_and_consent_again(gateway, partner, make_partner, meanwhile):
    gateway.register("quinn", email=EMAIL)
    grant = gateway.grant("quinn", *["email"] * (meanwhile != "grant"))
    hold, elsewhere = approved(gateway, headers=NAMED), make_partner()
    {
        "withdrawal": lambda: gateway.admin("DELETE", f"/v1/grants/{grant}"),
        "grant": lambda: gateway.grant("quinn", "email"),
        "persona": lambda: (
            gateway.command("recipient", "update", "partner", "--persona", "partner", "--needs", "email")
            and gateway.admin("DELETE", f"/v1/grants/{grant}")
        ),
        "url": lambda: gateway.command("recipient", "update", "partner", "--url", elsewhere.url),
        "erasure": lambda: gateway.admin("DELETE", "/v1/subjects/quinn"),
        "agent removed": lambda: gateway.command("agent", "remove", "support"),
    }[meanwhile]()

    assert not apply(gateway, hold).ok and gateway.command("hold", "apply", hold, check=False).returncode
    assert not partner.received and not elsewhere.received


def test_erasing_the_owner_of_a_value_takes_a_hold_that_names_nobody(gateway):
    gateway.register("quinn", email=EMAIL)
    hold = approved(gateway)
    gateway.admin("DELETE", "/v1/subjects/quinn")
    assert gateway.admin("GET", f"/v1/holds/{hold}").json()["state"] == "expired"


@pytest.mark.parametrize(
    ("method", "path", "options", "waits"),
    [
        ("GET", "/files/1", {}, False),
        ("POST", "/search", {}, False),
        ("DELETE", "/anything", {}, True),
        ("POST", "/files/1/move", {}, True),
        ("POST", "//FILES/a/%256dove;x/", {}, True),
        ("POST", "/search", {"headers": {"X-HTTP-Method-Override": "delete"}}, True),
        ("POST", "/search", {"data": {"_method": "DELETE"}}, True),
        ("POST", "/search", {"json": {"_method": "delete"}}, True),
        ("POST", "/search", {"json": {"_method": "PUT", "word": "delete"}}, False),
        ("POST", "/search", {"files": {"_method": (None, "DELETE")}}, True),
        ("POST", "/search", {"data": gzip.compress(b"_method=DELETE"), "headers": ZIPPED}, True),
        ("HEAD", "/admin/users", {}, True),
    ],
)
def test_some_methods_and_paths_wait_however_they_are_spelt(
    make_gateway, partner, method, path, options, waits
):
    gateway = make_gateway(f"""
        [recipients.partner]
        url = "{partner.url}/v2"
        purposes = ["support"]
        review = ["delete", "POST /files/*/move", "GET /admin"]""")
    assert refusal(gateway.send(f"/partner{path}", method, **options)) == ("held" if waits else None)
    assert len(partner.received) == (not waits)


def test_a_websocket_cannot_slip_past_and_a_dry_run_says_that_it_would_wait(gateway, partner):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Key": "A" * 22 + "=="}
    assert (
        refusal(gateway.send("/partner/x", "GET", headers=upgrade)) == "blocked" and not partner.connections
    )
    assert gateway.send("/_maskgate/mask?recipient=partner&dry_run", json=[]).json()["verdict"] == "held"


def test_a_boundary_that_requires_confirmation_has_its_exchanges_wait(gateway_for, partner):
    gateway = gateway_for(partner, start=False)
    gateway.config.write_text('boundary = "boundary.json"\n' + gateway.config.read_text())
    gateway.command("boundary", "export")
    manifest = json.loads((path := gateway.folder / "boundary.json").read_text())
    manifest["external_boundaries"][0] |= {"optional": True, "requires_confirmation": True}
    path.write_text(json.dumps(manifest))
    gateway.command("boundary", "export")

    assert apply(gateway.start(), approved(gateway)).json() == [EMAIL]


def test_the_listing_has_both_sorts_of_hold_and_the_webhook_tells_of_a_review(
    gateway_for, partner, make_partner
):
    app = make_partner()
    more = f"""review = true
        [recipients.strict]
        url = "{partner.url}/strict"
        purposes = ["p"]
        consent = "required"
        [webhook]
        url = "{app.url}"
        secret_env = "OPERATOR_KEY"
        """
    gateway = gateway_for(partner, more)
    holds = [
        gateway.send("/strict", headers={"Maskgate-Subject": name}).headers["Maskgate-Hold"] for name in "ab"
    ]
    holds += [held(gateway.send("/partner", json=[number])) for number in range(3)]

    for limit in 1, 2, 3, 100:
        pages = [gateway.admin("GET", f"/v1/holds?limit={limit}").json()]
        while pages[-1]["next"]:
            pages.append(gateway.admin("GET", f"/v1/holds?limit={limit}&after={pages[-1]['next']}").json())
        assert [hold["id"] for page in pages for hold in page["items"]] == holds
        assert all(0 < len(page["items"]) <= limit for page in pages)
    eventually(lambda: len(app.received) == 5)
    assert {one.json()["data"]["id"] for one in app.received if one.json()["type"] == "review.opened"} == set(
        holds[2:]
    )


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ('review = "yes"', "a list of methods"),
        ('review = ["POST files"]', "a list of methods"),
        ('review = ["files/move"]', "a list of methods"),
        ('review = ["POST /files/{id}"]', "a list of methods"),
        ('review = true\nmode = "observe"', "nothing is held"),
        ("quarantine = true\ntunnel = true", "nothing is held"),
    ],
)
def test_a_wrong_setting_stops_the_start(gateway_for, partner, setting, cause):
    assert cause in gateway_for(partner, setting, start=False).command("check", check=False).stderr
