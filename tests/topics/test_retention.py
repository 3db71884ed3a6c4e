"""Decay, the retention audit and its staleness, on a clock that the tests set."""

import json
import time

import pytest

from harness import TOKEN, refusal
from harness.conversation import Conversation
from harness.planted import CARD, EMAIL
from harness.quarantine import OTHER_KEY, put


@pytest.fixture
def travel(faketime):
    """Starts a gateway again, with its clock and that of its commands some hours ahead."""

    def travel(gateway, hours):
        ahead = {"FAKETIME": f"+{hours}h", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
        gateway.env |= faketime | ahead
        gateway.restart()

    return travel


@pytest.fixture
def seldom(policy):
    """Health and finance decay in two days, and no audit is due for a month."""
    policy["version"], policy["retention_audit"]["interval_days"] = 7, 30
    for rule in policy["topics"][:2]:
        rule["decay_days"] = 2
    return policy


def audit(gateway):
    document = json.loads(gateway.command("retention", "run", "--json").stdout)
    return [result["count"] for result in document["results"]]


def retention(gateway):
    return gateway.admin("GET", "/v1/retention").json()


def test_context_decays_from_the_last_time_that_its_topic_came_up(make, seldom, travel):
    gateway = make(policy=seldom)
    chat, busy = Conversation(gateway), Conversation(gateway, "chat-2")
    assert chat.noticed("My doctor and a lawyer.") == "health, legal" and busy.noticed("My doctor.")

    travel(gateway, 47)
    assert chat.topics() == ["health", "legal"] and busy.noticed("My doctor.") is None
    travel(gateway, 49)
    assert (chat.topics(), busy.topics()) == (["legal"], ["health"])
    assert audit(gateway) == [0, 1, 0, 2]
    assert chat.noticed("My doctor.") == "health"


def test_a_decayed_topic_no_longer_stops_a_write(make, seldom, travel):
    gateway = make(policy=seldom)
    chat = Conversation(gateway, subject="quinn")
    assert chat.noticed("My doctor.") and refusal(chat.remember("Likes blue.")) == "held"
    travel(gateway, 49)
    assert chat.remember("Likes blue.").ok


def test_a_token_expires_with_its_topic(make, partner, seldom, travel):
    gateway = make(policy=seldom)
    chat = Conversation(gateway)
    chat.say(f"{CARD} and {EMAIL}")
    card, email = TOKEN.findall(partner.last.body.decode())

    travel(gateway, 24)
    assert audit(gateway) == [0, 0, 0, 1]
    travel(gateway, 72)
    assert audit(gateway) == [1, 1, 0, 0]
    assert chat.say(f"{card} and {email}").json()["text"] == f"{card} and {EMAIL}"
    travel(gateway, 32 * 24)
    assert audit(gateway)[0] == 0
    travel(gateway, 35 * 24)
    assert [audit(gateway)[0], audit(gateway)[0]] == [1, 0]


def test_the_audit_purges_what_is_left_of_a_forgotten_conversation(make):
    gateway = make()
    chat = Conversation(gateway, subject="quinn")
    before = gateway.record(chat.say(EMAIL))["conversation"]
    put(gateway)
    others = gateway.send(
        "/_maskgate/quarantine?session_id=chat-1", data="Another's.", headers={"Maskgate-Key": OTHER_KEY}
    )
    chat.control("forget_this_conversation")
    kept = [others.json(), put(gateway), put(gateway, session_id="chat-2")]

    assert [audit(gateway), audit(gateway)] == [[0, 0, 1, 0], [0, 0, 0, 0]]
    blobs = gateway.admin("GET", "/v1/quarantine").json()["items"]
    assert [blob["pointer_id"] for blob in blobs] == [blob["pointer_id"] for blob in kept]
    assert len(list((gateway.state / "quarantine").iterdir())) == len(kept)
    assert gateway.record(chat.say(EMAIL))["conversation"] != before


def test_a_conversation_that_went_on_keeps_its_new_masks_and_its_controls(make, partner):
    gateway = make()
    chat = Conversation(gateway)
    chat.control("disable_memory_here")
    chat.control("forget_this_conversation")
    token = chat.say(EMAIL) and partner.last.json()["text"]

    assert audit(gateway)[2] == 1
    assert chat.say(token).json()["text"] == EMAIL and refusal(chat.remember("Likes blue.")) == "blocked"


def test_the_audit_runs_on_schedule_and_is_attested(make, travel, validator):
    gateway = make()
    travel(gateway, 23)
    assert Conversation(gateway).noticed("A divorce.") and retention(gateway)["audits"] == []

    travel(gateway, 25)
    deadline = time.monotonic() + 30
    while not (audits := retention(gateway)["audits"]) and time.monotonic() < deadline:
        time.sleep(0.05)
    travel(gateway, 26)
    assert [record["audit"] for record in gateway.records() if record["event"] == "retention.audit"] == audits
    assert audits[0]["results"][3] == {"action": "report", "count": 1}
    for document in [retention(gateway)["policy"], *audits]:
        validator.validate(document)


def test_only_the_policys_actions_run(make, seldom, travel):
    seldom["retention_audit"]["actions"] = ["report"]
    gateway = make(policy=seldom)
    Conversation(gateway).say("My doctor.")
    travel(gateway, 49)
    assert audit(gateway) == [1] and retention(gateway)["audits"][0]["policy_version"] == 7


def test_staleness_shows_in_the_api_the_metrics_and_doctor(make, seldom, travel):
    gateway = make(policy=seldom)

    def signs():
        doctor = gateway.command("doctor", check=False)
        return [
            retention(gateway)["policy"]["audit_stale"],
            "maskgate_audit_stale 1" in gateway.admin("GET", "/metrics").text,
            "audit_stale" in doctor.stdout,
            doctor.returncode != 0,
        ]

    travel(gateway, 47)
    assert signs() == [False] * 4
    travel(gateway, 49)
    assert signs() == [True] * 4
    audit(gateway)
    assert signs() == [False] * 4
    travel(gateway, 98)
    assert signs() == [True] * 4
