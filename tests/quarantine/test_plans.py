"""Many requests as one hold."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from harness import AGENT_KEY, Reply, refusal
from harness.auditor import eventually
from harness.planted import EMAIL


@pytest.fixture
def statuses():
    """What the partner answers for a path. It may be a function."""
    return {}


@pytest.fixture
def partner(make_partner, statuses):
    def answer(request):
        status = statuses.get(request.target, 200)
        return Reply(b"{}", status=status() if callable(status) else status)

    return make_partner(answer)


@pytest.fixture
def gateway(gateway_for, partner):
    return gateway_for(partner, 'accepts = ["email"]')


def item(number, **fields):
    undo = {"method": "POST", "url": f"/partner/undo/{number}"}
    return {"method": "post", "url": f"/partner/do/{number}", "json": {"n": number}, "undo": undo} | fields


def submit(gateway, items, headers=None, **fields):
    reply = gateway.send("/_maskgate/holds", json={"items": items, **fields}, headers=headers or {})
    assert reply.status_code == 202, reply.text
    return reply.json()


def approved(gateway, items, **options):
    hold = submit(gateway, items, **options)["id"]
    gateway.command("hold", "approve", hold)
    return hold


def apply(gateway, hold, **options):
    return gateway.send(f"/_maskgate/holds/{hold}/apply", **options)


def journal(gateway, hold):
    review = gateway.send(f"/_maskgate/holds/{hold}", "GET").json()
    return review["state"], [item["progress"] for item in review["items"]]


def sent(partner):
    return " ".join(request.target for request in partner.received)


def test_each_item_gets_its_own_decision_and_rollback_undoes_in_reverse(gateway, partner):
    items = [item(0, json=[EMAIL]), item(1), item(2, url=f"{partner.url}/do/2"), item(3, undo=None)]
    hold = submit(gateway, items)["id"]
    gateway.command("hold", "approve", hold, "--item", "0,2")
    gateway.command("hold", "deny", hold, "--item", "1")
    assert refusal(apply(gateway, hold)) == "held"
    for wrong, status in ([1], 409), ([4], 422):
        assert gateway.admin("POST", f"/v1/holds/{hold}/approve", json={"items": wrong}).status_code == status
    gateway.command("hold", "approve", hold)
    assert gateway.command("hold", "rollback", hold, check=False).returncode and not partner.received

    assert apply(gateway, hold).json()["state"] == "applied" and not partner.saw(EMAIL)
    for _ in range(2):
        gateway.command("hold", "rollback", hold, check=False)
    assert refusal(apply(gateway, hold)) and sent(partner) == "/do/0 /do/2 /do/3 /undo/2 /undo/0"
    assert journal(gateway, hold) == ("rolled_back", ["undone", None, "undone", "done"])
    decisions = [record for record in gateway.records() if record["event"] == "approval.decision"]
    assert [(one["decision"], one["items"]) for one in decisions] == [
        ("allow", [0, 2]),
        ("deny", [1]),
        ("allow", [3]),
    ]


def test_a_changed_item_needs_a_new_decision(gateway, partner):
    first = submit(gateway, [item(0), item(1), item(2), item(3)])
    gateway.command("hold", "deny", first["id"], "--item", "3")
    gateway.command("hold", "approve", first["id"])
    other_undo = item(2, undo={"method": "DELETE", "url": "/partner/all"})
    second = submit(gateway, [item(1, json={}), item(0), item(0), other_undo, item(3)], replaces=first["id"])

    assert [one["decision"] for one in second["items"]] == [None, "allow", None, None, "deny"]
    assert second["expires_at"] <= first["expires_at"]
    assert refusal(apply(gateway, first["id"])) and refusal(apply(gateway, second["id"])) == "held"
    assert not partner.received


def test_approved_items_in_another_order_need_a_new_decision(gateway, partner):
    first = approved(gateway, [item(0), item(1), item(2)])
    second = submit(gateway, [item(1), item(0), item(2)], replaces=first)
    assert [one["decision"] for one in second["items"]] == ["allow", None, "allow"]
    assert refusal(apply(gateway, second["id"])) == "held" and not partner.received


def test_a_replaced_plan_ends_even_if_its_successor_was_waiting_already(gateway, partner):
    first, second = approved(gateway, [item(0)]), approved(gateway, [item(0), item(1)])
    for replaced in first, first, second:
        assert submit(gateway, [item(0), item(1)], replaces=replaced)["id"] == second
    assert refusal(apply(gateway, first)) and apply(gateway, second).ok
    assert sent(partner) == "/do/0 /do/1"


def test_an_erasure_ends_a_plan_under_way_and_the_journal_says_so(gateway, partner, statuses):
    hold = approved(gateway, [item(0), item(1)], headers={"Maskgate-Subject": "quinn"})
    statuses["/do/0"] = lambda: gateway.admin("DELETE", "/v1/subjects/quinn").status_code
    assert "purged or erased" in apply(gateway, hold).json()["items"][1]["problem"]
    assert journal(gateway, hold) == ("failed", ["done", "failed"]) and sent(partner) == "/do/0"
    assert "purged or erased" in gateway.command("hold", "rollback", hold, check=False).stderr


@pytest.mark.parametrize(
    ("status", "progress"), [(412, "failed"), (500, "failed"), (307, "failed"), (504, "unknown")]
)
def test_apply_stops_at_the_first_failure_and_undoes_what_it_did(
    gateway, partner, statuses, status, progress
):
    statuses["/do/2"] = status
    hold = approved(gateway, [item(number) for number in range(4)])
    done = gateway.command("hold", "apply", hold, check=False)

    assert done.returncode and "Item 2" in done.stdout and str(status) in done.stdout
    assert sent(partner) == "/do/0 /do/1 /do/2 /undo/1 /undo/0"
    assert journal(gateway, hold) == ("failed", ["undone", "undone", progress, None])


def test_a_failed_undo_stops_the_rollback_which_can_be_taken_up_again(gateway, partner, statuses):
    statuses["/undo/1"] = 503
    apply(gateway, hold := approved(gateway, [item(number) for number in range(3)]))
    assert "its undo failed" in gateway.command("hold", "rollback", hold, check=False).stdout
    assert journal(gateway, hold) == ("failed", ["done", "done", "undone"])

    statuses.clear()
    assert gateway.admin("POST", f"/v1/holds/{hold}/rollback").json()["state"] == "rolled_back"
    assert sent(partner).endswith("/do/2 /undo/2 /undo/1 /undo/1 /undo/0")


def test_after_a_crash_the_unknown_step_is_named_and_not_repeated(gateway, partner, statuses):
    statuses["/do/1"] = lambda: (gateway.stop(), 200)[1]
    hold = approved(gateway, [item(number) for number in range(3)])
    with pytest.raises(requests.ConnectionError):
        apply(gateway, hold)
    eventually(lambda: gateway.process is None)
    gateway.start()

    assert journal(gateway, hold) == ("interrupted", ["done", "unknown", None])
    assert "the outcome of item 1 is unknown" in apply(gateway, hold).text
    assert "Item 1 has an unknown outcome" in gateway.command("hold", "rollback", hold).stdout
    assert sent(partner) == "/do/0 /do/1 /undo/0"


def test_an_apply_under_way_is_not_joined_and_outlives_its_agents_patience(gateway, partner, statuses):
    go_on = threading.Event()
    statuses["/do/0"] = lambda: (go_on.wait(60), 200)[1]
    hold = approved(gateway, [item(0), item(1)])
    with pytest.raises(requests.Timeout):
        apply(gateway, hold, timeout=1)
    eventually(lambda: partner.received)

    assert journal(gateway, hold)[0] == "applying" and "is applying" in apply(gateway, hold).text
    assert "is applying" in gateway.command("hold", "rollback", hold, check=False).stderr
    go_on.set()
    eventually(lambda: journal(gateway, hold) == ("applied", ["done", "done"]))


@pytest.mark.parametrize("moment", ["before", "during"])
def test_a_withdrawal_stops_a_plan(gateway, partner, statuses, moment):
    gateway.register("quinn", email=EMAIL)
    grant = gateway.grant("quinn", "email")
    hold = approved(gateway, [item(0), item(1, json=[EMAIL])], headers={"Maskgate-Subject": "quinn"})
    statuses["/do/0"] = lambda: gateway.admin("DELETE", f"/v1/grants/{grant}").status_code
    if moment == "before":
        statuses["/do/0"]()

    assert "needs a new decision" in apply(gateway, hold).text
    assert sent(partner) == {"before": "", "during": "/do/0 /undo/0"}[moment]


def test_a_value_that_one_item_gives_away_is_masked_in_all(gateway, partner):
    hold = approved(
        gateway, [item(0, json=["about zorvath quillane"]), item(1, json={"full_name": "zorvath quillane"})]
    )
    assert apply(gateway, hold).json()["state"] == "applied" and not partner.saw("zorvath")


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (item(1, url="/nobody/x"), "item 1: the path must start"),
        (item(1, undo={"method": "POST", "url": "/nobody"}), "the undo of item 1"),
        (item(1, url="/_maskgate/mask?recipient=partner"), "only a plain request"),
        (item(1, method="connect"), "only a plain request"),
        (item(1, url="/partner/a b"), "not valid in HTTP"),
        (item(1, headers={"X": "a\r\nb"}), "not valid in HTTP"),
        (item(1, text="too"), "at most one"),
        (item(1, headers={"Maskgate-Subject": "zed"}), "one `maskgate-subject`"),
        (item(1, undo=item(2)), "no undo"),
        (item(1, body="x"), "unknown field `body`"),
    ],
)
def test_a_wrong_item_is_named_and_no_hold_opens(gateway, wrong, cause):
    reply = gateway.send("/_maskgate/holds", json={"items": [item(0), wrong]})
    assert refusal(reply) and cause in reply.text
    assert gateway.admin("GET", "/v1/holds").json()["items"] == []


def test_a_plan_has_up_to_5000_items(gateway, partner):
    items = [
        item(number, undo=None, headers={"Authorization": f"Bearer {AGENT_KEY}"}) for number in range(5001)
    ]
    for wrong in [], items:
        assert "1 to 5000 items" in gateway.send("/_maskgate/holds", json={"items": wrong}).text
    hold = submit(gateway, items[:5000])["id"]
    gateway.admin("POST", f"/v1/holds/{hold}/approve", json={"items": list(range(0, 5000, 100))})
    gateway.command("hold", "deny", hold, "--rest")

    assert json.loads(gateway.command("hold", "apply", hold, "--json").stdout)["state"] == "applied"
    assert [request.json()["n"] for request in partner.received] == list(range(0, 5000, 100))
    assert not partner.saw(AGENT_KEY)


def test_an_agent_cannot_open_holds_without_end(gateway):
    def open_one(number):
        return gateway.send("/_maskgate/holds", json={"items": [item(number, undo=None)]}).status_code

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(open_one, range(1002))) == [202] * 1000 + [429] * 2
