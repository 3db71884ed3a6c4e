"""The four controls."""

import pytest

from harness import TOKEN, Reply, refusal
from harness.conversation import Conversation
from harness.planted import EMAIL
from harness.quarantine import OTHER_KEY

GRANTED = 'accepts = ["email"]'


def restored(chat, partner, token):
    answer, partner.answer = partner.answer, lambda _: Reply(token.encode(), "text/plain")
    try:
        return chat.say("Again?").text
    finally:
        partner.answer = answer


@pytest.mark.parametrize("name", ["chat-1", None])
def test_a_forgotten_conversations_masks_never_restore_again(make, partner, name):
    gateway = make()
    chats = [
        Conversation(gateway, name, "quinn"),
        Conversation(gateway, "chat-2", "quinn"),
        Conversation(gateway, name, "quinn", OTHER_KEY),
        Conversation(gateway, None, "ada"),
    ]
    tokens = [
        chat.say(f"A divorce: {EMAIL}") and TOKEN.search(partner.last.body.decode())[0] for chat in chats
    ]

    reply = chats[0].control("forget_this_conversation")
    assert gateway.record(reply)["control"] == "forget_this_conversation" and chats[0].notices() == []
    assert chats[0].say(EMAIL).json()["text"] == EMAIL
    after = [restored(chat, partner, token) for chat, token in zip(chats, tokens, strict=True)]
    assert after == [tokens[0], EMAIL, EMAIL, EMAIL]


@pytest.mark.parametrize("authority", [GRANTED, GRANTED + '\nbasis = "contract"'])
def test_a_private_conversation_uncovers_nothing_and_masks_topic_terms(make, partner, authority):
    gateway, text = make(authority), f"The divorce and the pension gave me insomnia. Write to {EMAIL}"
    gateway.register("quinn", email=EMAIL)
    gateway.grant("quinn", "email")
    chat, other = Conversation(gateway, subject="quinn"), Conversation(gateway, "chat-2", "quinn")
    assert chat.say(text).ok and EMAIL in partner.last.json()["text"]

    assert chat.control("switch_to_private").json()["private"]
    gateway.restart()
    assert chat.say(text).json()["text"] == text
    sent = partner.last.json()["text"]
    assert TOKEN.sub("_", sent) == "The _ and the _ gave me _. Write to _"
    assert chat.say(sent).ok and partner.last.json()["text"] == sent
    assert refusal(chat.remember("Likes blue.")) == "blocked"
    assert other.say(text).ok and all(word in partner.last.json()["text"] for word in ("divorce", EMAIL))


def test_a_private_conversation_masks_general_talk_of_health_too(gateway, partner):
    chat = Conversation(gateway)
    chat.control("switch_to_private")
    assert chat.say("Is asthma rare?").ok and not partner.saw("asthma")
    assert Conversation(gateway, "chat-2").say("Is asthma rare?").ok and partner.saw("asthma")


def test_a_private_conversation_asks_nobody_for_what_it_cannot_send(make):
    gateway = make(GRANTED + '\nneeds = ["email"]')
    gateway.register("quinn", email=EMAIL)
    chat = Conversation(gateway, subject="quinn")
    chat.control("switch_to_private")

    reply = chat.say(EMAIL)
    assert refusal(reply) == "blocked" and "private" in reply.text
    assert gateway.admin("GET", "/v1/holds").json()["items"] == []


def test_memory_can_be_disabled_in_one_conversation(make, partner):
    gateway = make()
    chat = Conversation(gateway, subject="quinn")
    assert chat.remember("Likes blue.").ok and chat.control("disable_memory_here").json()["memory_disabled"]

    assert refusal(chat.remember("Likes green.")) == "blocked" and not partner.saw("green")
    assert refusal(Conversation(gateway, subject="ada").remember("Likes green.")) == "blocked"
    assert chat.say("Hello.").ok and gateway.send("/notes/all", "GET", headers=chat.headers).ok
    assert Conversation(gateway, "chat-2").remember("Likes red.").ok


def test_a_dismissed_notice_is_not_raised_again(make):
    chat = Conversation(make())
    assert chat.noticed("A divorce and a mortgage.") == "finance, relationships"

    assert chat.control("dismiss", topic="finance").json()["dismissed"] == ["finance"]
    assert chat.topics() == ["relationships"]
    chat.control("forget_this_conversation")
    assert chat.noticed("A divorce and a mortgage.") == "relationships"
    assert chat.control("dismiss").json()["dismissed"] == ["finance", "relationships"]
    assert refusal(chat.remember("Likes blue.")) == "held"


def test_a_wrong_control_names_the_right_ones_and_a_stranger_has_none(gateway):
    reply = Conversation(gateway).control("forget")
    assert reply.status_code == 400 and "forget_this_conversation" in reply.text
    assert refusal(Conversation(gateway, key="no-such-key").control("dismiss")) == "unknown_agent"
