"""The support agent in examples/, with a customer in a real browser."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from harness import BINARY, TOKEN

EXAMPLE = Path(__file__).parents[2] / "examples/support"


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    import run

    with run.open_shop(BINARY) as shop:
        yield shop, run.services


def test_only_the_courier_gets_an_address_and_only_while_its_owner_agrees(example, browser):
    shop, services = example
    agent, courier = shop.agent, shop.services["courier"].received
    ingrid, tomasz = services.CUSTOMERS.values()
    record = agent.look_up("c-1001", "1")
    parcel, others = agent.plan("c-1001", record), agent.plan("c-1002", agent.look_up("c-1002", "2"))
    assert parcel == {"to": record["name"], "notify": record["email"], "address": record["address"]}

    assert [agent.ship("c-1001", parcel)[1]["code"] for _ in range(3)] == ["held"] * 3
    link = shop.next_link()
    browser.goto(link)
    shown = browser.inner_text("main")
    assert all(
        words in shown
        for words in ["Example Shop", "Example Couriers", "postal address", "Delivery", "30 days"]
    )
    assert not courier
    browser.get_by_role("button", name="I agree").click()
    assert browser.inner_text("h1") == "You have agreed"

    status, reply = agent.ship("c-1001", parcel)
    got = json.loads(courier[0].split(" ", 1)[1])
    assert (status, got["address"]) == (200, ingrid["address"])
    assert got["notify"].startswith(got["to"].lower().replace(" ", ".")) and got["to"] != ingrid["name"]
    assert reply["status"] == f"On its way to {record['name']} at {record['address']}"

    assert agent.ship("c-1001", others)[1]["code"] == "consent_required"
    assert agent.ship("c-1002", others)[1]["code"] == "held"
    assert agent.ship("c-1002", parcel)[1]["code"] == "held"

    browser.get_by_role("button", name="Withdraw").click()
    assert browser.inner_text("h1") == "Your agreement is withdrawn"
    assert agent.ship("c-1001", parcel)[1]["code"] == "held"
    assert len(courier) == 1

    reference = TOKEN.search(agent.seen[0])[0]
    models_masks = TOKEN.findall(shop.services["model"].received[0])
    masks = {"model": models_masks, "courier": [got["to"], got["notify"]]}

    def restored():
        return {
            name: agent.send("c-1001", "POST", f"/_maskgate/restore?recipient={name}", own)[1]
            for name, own in masks.items()
        }

    assert restored()["courier"] == [record["name"], record["email"]] and restored()["model"] != models_masks
    shop.admin("DELETE", "/v1/subjects/c-1001")
    assert restored() == masks
    for mask in [reference, record["name"], record["email"], record["address"]]:
        agent.send("c-1001", "GET", f"/crm/customers/{mask}")
        assert mask in shop.services["crm"].received[-1]

    real = [*ingrid.values(), *tomasz.values(), *services.REFERENCES, "Ingrid", "Orchard"]
    told = "".join(agent.seen + shop.services["model"].received)
    assert [value for value in [*real, link.rsplit("/", 1)[1]] if value in told] == []
    assert [value for value in real if value in courier[0]] == [ingrid["address"], "Orchard"]


def test_the_script_runs_to_its_end():
    done = subprocess.run(
        [sys.executable, EXAMPLE / "run.py", BINARY], input="\n\n", capture_output=True, text=True, check=True
    )
    assert done.stdout.count("403 held") == 3 and "maskgate.erasure.v1" in done.stdout
