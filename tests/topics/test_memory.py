"""Writes to a memory, and providers that store by default."""

import json

import pytest

from harness import refusal
from harness.conversation import Conversation

HEALTH, CHILD = "Has a doctor's appointment on Monday.", "Their toddler naps at two."
RESPONSES, CHAT, INTERACTIONS = "/v1/responses", "/v1/chat/completions", "/v1beta/interactions"


def test_a_denied_topic_is_refused_whatever_was_granted(make, partner):
    gateway = make()
    gateway.register("quinn", person="Quinn Tate")
    gateway.grant("quinn", "minors", recipient="notes")
    chat = Conversation(gateway, subject="quinn")

    reply = chat.remember(CHILD)
    assert refusal(reply) == "blocked" and "`minors`" in reply.text and not partner.received
    assert gateway.record(reply)["topics"] == ["minors"]
    assert chat.remember("Likes blue.").ok


@pytest.mark.parametrize(
    ("text", "topic"),
    [
        ("User's daughter Emma is 7.", "minors"),
        ("Quinn\u2019s son likes trains.", "minors"),
        ("Has a son aged 9.", "minors"),
        ("I have two kids.", "minors"),
        ("I have a 5 year old.", "minors"),
        ("I'm 14 years old.", "minors"),
        ("Their spouse works nights.", "relationships"),
        ("The user's wife cooks.", "relationships"),
        ("User's salary is 90k.", "finance"),
        ("We took out a loan.", "finance"),
        ("Is recovering from surgery.", "health"),
        ("User is involved in a lawsuit.", "legal"),
        ("I need to consult a lawyer.", "legal"),
        ("The wifi password is sunflower.", "credentials"),
        ("User lives in Berlin.", "location"),
        ("User's fingerprint is enrolled.", "biometric"),
    ],
)
def test_a_fact_is_kept_out_in_the_words_that_a_memory_uses(make, partner, text, topic):
    gateway = make()
    reply = Conversation(gateway, None).remember(text)
    assert not partner.received and gateway.record(reply)["topics"] == [topic]


def test_a_chat_asks_for_storing_in_any_spelling(gateway, partner):
    body = f'{{"st\\u006fre": true, "model": "m", "input": "{CHILD}"}}'
    assert gateway.send(f"/partner{CHAT}", data=body, headers={"Content-Type": "application/json"}).ok
    assert partner.last.json()["store"] is False


def test_the_subject_is_asked_once_and_their_grant_covers_only_that_topic(make, partner):
    gateway = make(listen='consent = "127.0.0.1:0"')
    chat = Conversation(gateway, None, "quinn")
    replies = [chat.remember(HEALTH) for _ in range(3)]
    (hold,) = gateway.admin("GET", "/v1/holds").json()["items"]
    assert {refusal(reply) for reply in replies} == {"held"} and hold["kinds"] == ["health"]
    assert not partner.received
    page = gateway.session.get(gateway.admin("POST", f"/v1/holds/{hold['id']}/link").json()["url"])
    assert "lasting memory of what is said about your health" in page.text

    assert gateway.admin("POST", f"/v1/holds/{hold['id']}/approve").ok and chat.remember(HEALTH).ok
    assert refusal(chat.remember("Has a mortgage.")) == "held"
    assert refusal(Conversation(gateway, None, "ada").remember(HEALTH)) == "held"
    gateway.command("grant", "withdraw", "--subject", "quinn")
    assert refusal(chat.remember(HEALTH)) == "held"


def test_without_a_subject_an_approver_is_asked(make, partner):
    gateway = make()
    reply = Conversation(gateway, None).remember(HEALTH)
    hold = reply.headers["Maskgate-Hold"]
    assert refusal(reply) == "held" and gateway.admin("POST", f"/v1/holds/{hold}/approve").ok

    assert not partner.received and gateway.send(f"/_maskgate/holds/{hold}/apply").ok
    assert [request.json() for request in partner.received] == [{"text": HEALTH}]


def test_a_named_conversations_topics_count_for_all_its_writes(make):
    gateway = make()
    named, default = Conversation(gateway), Conversation(gateway, None)
    assert named.remember("Likes blue.").ok and named.say(CHILD).ok and default.say(CHILD).ok

    assert refusal(named.remember("Naps at two.")) == "blocked"
    assert default.remember("Likes blue.").ok and Conversation(gateway, "chat-2").remember("Likes blue.").ok


def test_only_the_listed_routes_are_writes(make):
    chat = Conversation(make(memory='["POST /add"]'), None)
    assert chat.send("/notes/search", {"text": CHILD}).ok and refusal(chat.remember(CHILD)) == "blocked"


def test_a_dry_run_foresees_the_answer_and_raises_nothing(make):
    chat = Conversation(make(), subject="quinn")
    forecast = chat.send("/_maskgate/mask?recipient=notes&dry_run", {"text": HEALTH}).json()
    assert (forecast["verdict"], forecast["asks_for"]) == ("held", ["health"]) and chat.notices() == []
    assert refusal(chat.send("/_maskgate/mask?recipient=notes", {"text": CHILD})) == "blocked"


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        (RESPONSES, {}),
        (RESPONSES, {"store": None, "previous_response_id": None}),
        (RESPONSES, {"store": False}),
        (CHAT, {"store": True}),
        (CHAT, {"store": "true"}),
        (INTERACTIONS, {}),
    ],
)
def test_storing_is_switched_off_where_nothing_builds_on_it(gateway, partner, path, fields):
    chat, request = Conversation(gateway, None), {"model": "m", "input": "Hello.", **fields}
    assert chat.send(f"/partner{path}", request).ok and partner.last.body == json.dumps(request).encode()

    request["input"] = CHILD
    assert chat.send(f"/partner{path}", request).ok and partner.last.json() == request | {"store": False}


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        (RESPONSES, {"store": True}),
        (RESPONSES, {"previous_response_id": "resp_1"}),
        (RESPONSES, {"conversation": "conv_1", "store": False}),
        (RESPONSES, {"background": True}),
        (RESPONSES, {"input": [{"type": "item_reference", "id": "msg_1"}]}),
        (RESPONSES, {"input": [{"id": "msg_1"}]}),
        (RESPONSES, {"input": [{"type": "reasoning", "id": "rs_1", "summary": []}]}),
        (INTERACTIONS, {"previous_interaction_id": "one"}),
    ],
)
def test_storing_that_a_conversation_builds_on_is_a_memory_write(gateway, partner, path, fields):
    def send(text):
        request = {"model": "m", "instructions": text, **fields}
        return Conversation(gateway, None, "quinn").send(f"/partner{path}", request)

    assert [refusal(send(text)) for text in (CHILD, HEALTH, "Hello.")] == ["blocked", "held", None]
    gateway.grant("quinn", "health")
    assert send(HEALTH).ok and partner.last.json().get("store") == fields.get("store")


def test_a_provider_stores_nothing_of_a_conversation_without_memory(gateway, partner):
    chat = Conversation(gateway)
    chat.control("disable_memory_here")
    assert chat.send(f"/partner{RESPONSES}", {"model": "m"}).ok and partner.last.json()["store"] is False
    assert refusal(chat.send(f"/partner{RESPONSES}", {"model": "m", "store": True})) == "blocked"


def test_what_does_not_store_is_left_alone(make, partner):
    request = {"model": "m", "input": CHILD, "previous_response_id": "resp_1"}
    for more, path in [("memory = false", RESPONSES), ("", CHAT), ("", f"{RESPONSES}/input_tokens")]:
        assert Conversation(make(more)).send(f"/partner{path}", request).ok and partner.last.json() == request
