"""Asking a subject: holds, the webhook, links and the page."""

import base64
import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import pytest
import requests
from standardwebhooks import Webhook

from harness import AGENT_KEY, Reply, refusal
from harness.planted import ADDRESS, EMAIL, OTHER_ADDRESS

QUINN = {"Maskgate-Subject": "quinn"}
SECRET = "whsec_" + base64.b64encode(b"an invented key of 32 characters").decode()
SCHEMA = json.loads((Path(__file__).parents[2] / "schemas/webhook.schema.json").read_text())
NEEDS = 'accepts = ["address", "email"]\nneeds = ["address"]\nrole = "courier"\n'
KEYS = {"APP": "key-of-the-app", "APPROVER": "key-of-the-approver", "AUDITOR": "key-of-the-auditor"}


@pytest.fixture
def app(make_partner):
    return make_partner(lambda _: Reply())


@pytest.fixture
def make(gateway_for, partner, app):
    def make(recipient=NEEDS, listen=""):
        operators = "".join(
            f'[operators.{role}]\nkey_env = "{role}"\nrole = "{role.lower()}"\n' for role in KEYS
        )
        more = f'{recipient}\n{operators}[webhook]\nurl = "{app.url}/hook"\nsecret_env = "SECRET"\n'
        gateway = gateway_for(
            partner, more, env={"SECRET": SECRET, **KEYS}, listen=f'consent = "127.0.0.1:0"\n{listen}'
        )
        gateway.register("quinn", address=ADDRESS, email=EMAIL)
        return gateway

    return make


def ship(gateway, address=ADDRESS):
    return gateway.send("/partner/x", json=[address, EMAIL], headers=QUINN)


def holds(gateway):
    return gateway.admin("GET", "/v1/holds").json()["items"]


def link(gateway, **request):
    return gateway.admin(
        "POST", f"/v1/holds/{ship(gateway).headers['Maskgate-Hold']}/link", json=request
    ).json()["url"]


def press(gateway, url, choice):
    return gateway.session.post(url, data={"choice": choice}, timeout=30)


def heard(app, count):
    """Waits for so many webhooks, and returns them checked."""
    deadline = time.monotonic() + 60
    while len(app.received) < count and time.monotonic() < deadline:
        time.sleep(0.02)
    notifications = [Webhook(SECRET).verify(request.body, dict(request.headers)) for request in app.received]
    for notification in notifications:
        jsonschema.validate(notification, SCHEMA)
    return notifications


@pytest.mark.parametrize(
    ("required", "code", "verdict"),
    [("", "held", "held"), ('consent = "required"', "consent_required", "refused")],
)
def test_one_hold_opens_however_often_the_agent_retries(make, partner, app, required, code, verdict):
    gateway = make(NEEDS + required)
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: ship(gateway), range(24)))
    [hold] = holds(gateway)

    assert {(reply.status_code, refusal(reply), reply.headers["Maskgate-Hold"]) for reply in replies} == {
        (403, code, hold["id"])
    }
    assert [hold[key] for key in ["subject", "agent", "recipient", "purpose", "kinds"]] == [
        "quinn",
        "support",
        "partner",
        "support",
        ["address"],
    ]
    record = gateway.record(replies[0])
    assert (record["verdict"], record["hold"]) == (verdict, hold["id"]) and "sent_sha256" not in record
    assert partner.connections == 0

    assert gateway.admin("POST", f"/v1/holds/{hold['id']}/approve").json()["state"] == "approved"
    assert ship(gateway).ok and partner.saw(ADDRESS) and not partner.saw(EMAIL) and holds(gateway) == []
    notifications = heard(app, 2)
    assert sorted(one["type"] for one in notifications) == ["hold.approved", "hold.opened"]
    assert hold in [one["data"] for one in notifications]


def test_a_grant_by_any_route_approves_the_hold_that_it_covers(make):
    gateway = make()
    hold = ship(gateway).headers["Maskgate-Hold"]
    gateway.grant("quinn", "email")
    assert ship(gateway).headers["Maskgate-Hold"] == hold

    grant = gateway.grant("quinn", "address", recipient=None, role="courier")
    assert gateway.admin("GET", f"/v1/holds/{hold}").json()["grant"] == grant and ship(gateway).ok


def test_no_hold_opens_for_a_value_that_no_grant_could_uncover(make, partner):
    gateway = make()
    gateway.grant("quinn", "address")
    reply = ship(gateway, OTHER_ADDRESS)

    assert refusal(reply) == "consent_required" and "not registered" in reply.text
    assert holds(gateway) == [] and not partner.received


def test_a_subject_who_refused_is_not_asked_again(make):
    gateway = make()
    url = link(gateway)
    assert "You have refused" in press(gateway, url, "refuse").text

    reply = ship(gateway)
    assert refusal(reply) == "consent_required" and "refused consent" in reply.text and holds(gateway) == []
    assert gateway.record(reply)["refusal"] == "consent_required"
    forecast = gateway.send(
        "/_maskgate/mask?recipient=partner&dry_run=1", json=[ADDRESS], headers=QUINN
    ).json()
    assert (forecast["refusal"], forecast["needs_consent"]) == ("consent_required", False)
    assert gateway.admin("POST", f"/v1/holds/{reply.headers['Maskgate-Hold']}/approve").status_code == 409


def test_a_webhook_is_retried_across_a_restart_until_it_arrives(make, app):
    app.answer = lambda _: Reply(status=503)
    gateway = make()
    ship(gateway)
    heard(app, 1)
    while "not delivered" not in gateway.log.read_text():
        time.sleep(0.01)
    gateway.stop()
    app.answer, failed = lambda _: Reply(status=204), len(app.received)
    gateway.start()

    assert len(heard(app, failed + 1)) == failed + 1
    assert len({request.headers["webhook-id"] for request in app.received}) == 1
    time.sleep(3)
    assert len(app.received) == failed + 1 and "quinn" not in gateway.log.read_text()


def test_a_link_decides_once_and_looking_does_not_use_it(make, app):
    gateway = make()
    url = link(gateway, granted_by="guardian")
    assert [gateway.session.get(url).status_code for _ in range(2)] == [200, 200]
    assert [press(gateway, url, choice).status_code for choice in ["withdraw", "maybe"]] == [410, 400]

    with ThreadPoolExecutor(4) as pool:
        pages = sorted(
            pool.map(lambda _: press(gateway, url, "agree"), range(4)), key=lambda page: page.status_code
        )
    assert [page.status_code for page in pages] == [200, 410, 410, 410] and gateway.session.get(
        url
    ).status_code == 410

    [grant] = gateway.admin("GET", "/v1/grants").json()["items"]
    assert (grant["granted_by"], grant["kinds"], grant["language"]) == ("guardian", ["address"], "en")
    assert "Your postal address" in grant["notice"] and "For 30 days" in grant["notice"]
    by_event = {record["event"]: record for record in gateway.records()}
    assert by_event["grant.give"]["link"] == by_event["hold.approve"]["link"] == by_event["link.mint"]["id"]

    assert press(gateway, pages[0].url, "agree").status_code == 410
    assert "withdrawn" in press(gateway, pages[0].url, "withdraw").text and refusal(ship(gateway)) == "held"
    assert "grant.withdrawn" in [one["type"] for one in heard(app, 4)]


def test_a_link_expires_and_cannot_be_guessed(make):
    gateway = make()
    url = link(gateway, seconds=1)
    time.sleep(1.1)
    assert [
        press(gateway, wrong, "agree").status_code
        for wrong in [url, link(gateway)[:-1], url.rsplit("/", 1)[0]]
    ] == [410] * 3
    assert refusal(ship(gateway)) == "held"


def test_any_grant_can_be_withdrawn_on_the_page(make):
    gateway = make()
    grant = gateway.grant("quinn", "address")
    url = gateway.admin("POST", f"/v1/grants/{grant}/link").json()["url"]

    assert "With no end date" in gateway.session.get(url).text
    assert press(gateway, url, "withdraw").ok and refusal(ship(gateway)) == "held"


def test_the_page_keeps_text_as_text_and_its_address_to_itself(make, browser):
    gateway = make(NEEDS + 'title = "<img src=x> & Sons"')
    page = browser.goto(link(gateway))

    assert "<img src=x> & Sons" in browser.inner_text("dl") and browser.locator("img").count() == 0
    assert browser.evaluate("getComputedStyle(document.querySelector('dl')).display") == "grid"
    assert (page.headers["referrer-policy"], page.headers["cache-control"]) == ("no-referrer", "no-store")
    assert "quinn" not in browser.content() and "Orchard" not in browser.content()


def test_links_start_with_the_public_url_and_only_the_app_can_mint_one(make):
    gateway = make(listen='public_url = "https://shop.example/consent/"')
    hold = f"/v1/holds/{ship(gateway).headers['Maskgate-Hold']}"

    def statuses(method, path):
        return [gateway.admin(method, path, key).status_code for key in [AGENT_KEY, *KEYS.values()]]

    assert statuses("GET", "/v1/holds") == [401, 200, 200, 403]
    assert statuses("POST", f"{hold}/link") == [401, 201, 403, 403]
    url = gateway.command("hold", "link", hold.rsplit("/", 1)[1]).stdout.strip()
    assert url.startswith("https://shop.example/consent/") and url.count("/") == 4
    secret = url.rsplit("/", 1)[1]
    assert secret not in ship(gateway).text + json.dumps([gateway.records(), holds(gateway)])
    assert not any(secret.encode() in file.read_bytes() for file in gateway.state.glob("maskgate.db*"))
    assert requests.get(f"{gateway.admin_url}/{secret}", timeout=30).status_code == 404
    assert statuses("POST", f"{hold}/deny") == [401, 403, 200, 403]


def test_commands_list_and_decide_holds(make, app):
    gateway = make()
    hold = ship(gateway).headers["Maskgate-Hold"]
    assert hold in gateway.command("hold", "list").stdout

    gateway.command("hold", "approve", hold, "--granted-by", "subject", "--notice", "Read out by phone")
    assert ship(gateway).ok and heard(app, 2)[1]["type"] == "hold.approved"
    assert "is approved" in gateway.command("hold", "deny", hold, check=False).stderr


def test_erasure_ends_a_subjects_holds_and_links(make):
    gateway = make()
    url = link(gateway)
    gateway.admin("DELETE", "/v1/subjects/quinn")
    assert holds(gateway) == [] and press(gateway, url, "agree").status_code == 410
    assert "erased" in ship(gateway).text and holds(gateway) == []


@pytest.mark.parametrize(
    ("recipient", "listen", "words"),
    [
        ('needs = ["address"]', "", "add it to `accepts`"),
        ('mask_replies = "nobody"', "", "unknown persona"),
        ('mask_replies = "assistant"\nmode = "observe"', "", "in clear"),
        ('mask_replies = "assistant"\ntunnel = true', "", "could never apply"),
        ("grant_days = 0", "", "from 1 to"),
        ('[webhook]\nurl = "app.example"\nsecret_env = "AGENT_KEY"', "", "whole URL"),
        ('[webhook]\nurl = "https://app.example"\nsecret_env = "SHORT"', "", "could be guessed"),
        ("", 'public_url = "https://shop.example"', "nothing serves"),
        ("", 'consent = "0.0.0.0:8782"', "add the `public_url`"),
        ("", 'consent = "127.0.0.1:8782"\npublic_url = "http://shop.example"', "use https"),
    ],
)
def test_a_wrong_setting_names_its_fix(gateway_for, partner, recipient, listen, words):
    gateway = gateway_for(partner, recipient, env={"SHORT": "abc"}, start=False, listen=listen)
    assert words in gateway.command("check", check=False).stderr


@pytest.mark.parametrize("choice", ["withdraw", "refuse"])
def test_a_choice_on_the_page_ends_every_grant_of_the_same_and_any_older_one(make, choice):
    gateway = make(NEEDS.replace('["address"]', '["address", "email"]'))
    url, grants = (
        link(gateway),
        [
            gateway.grant("quinn", "address"),
            gateway.grant("quinn", "address", recipient=None, role="courier"),
        ],
    )
    if choice == "withdraw":
        url = gateway.admin("POST", f"/v1/grants/{grants[0]}/link").json()["url"]
    assert press(gateway, url, choice).ok

    gateway.grant("quinn", "address", granted_at="2020-01-01T00:00:00Z")
    gateway.command("grant", "import", "-", input="subject,role,purpose,kinds\nquinn,courier,support,address")
    assert [bool(grant["withdrawn_at"]) for grant in gateway.admin("GET", "/v1/grants").json()["items"]] == [
        True
    ] * 3


def test_several_grants_together_approve_a_hold(make):
    gateway = make(NEEDS.replace('["address"]', '["address", "email"]'))
    ship(gateway)
    for kind, left in [("address", 1), ("email", 0)]:
        gateway.grant("quinn", kind)
        assert len(holds(gateway)) == left
