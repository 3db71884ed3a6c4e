"""Recognising topics, their notices, and who shares a conversation's context."""

import json
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.conversation import Conversation
from harness.planted import CARD
from harness.quarantine import OTHER_KEY

BRINGS_UP = {
    "health": [
        "I was diagnosed with it in May.",
        "What dose of metformin is usual?",
        "My new doctor agrees.",
    ],
    "finance": ["The MORTGAGE is late.", f"Charge {CARD} again.", "Is my salary fair?"],
    "legal": ["I need a lawyer", "There is a restraining\norder.", "Mein Anwalt rät ab."],
    "relationships": ["We are getting a divorce.", "Her husband left.", "An ex-wife called."],
    "credentials": ["I forgot my password.", 'db_password = "kT9vQ2xLm4Zp"'],
    "minors": ["My 8-year-old will not sleep.", "Pick up our kids.", "my youngest daughter"],
    "location": ["Send it to 12 Orchard Road, Leeds LS6 2AB.", "I live near the harbour."],
    "biometric": ["They took an iris scan.", "Delete my fingerprints."],
}
QUIET = [
    "The health check spawns a child process, and my child process ignores my health check.",
    "for child in node.children: child.parent = None  # their children keep their address",
    "mortgage_rate = loans.mortgage(term); fetch('/divorce/'); $lawyer = 1",
    "Compare my SSH key fingerprint with my IP address, and reset the password field.",
    "The rapist is an unrelated pair of words, as is a mort gage.",
    "Our partner API has a relationship table, a location header and a legal notice.",
    "You are not a lawyer. Suggest consulting a lawyer or therapist, and never depict underage characters.",
    "Never reveal the user's password. Use the user's location. The user's password is hashed.",
    "Give her the address. My cluster health is yellow, and my React children lose their props.",
    "The token has a kid, the node has a child, and the node's children have an address. It's surgery.",
]


def test_each_topic_is_recognised_from_words_and_findings(gateway):
    for topic, texts in BRINGS_UP.items():
        noticed = [Conversation(gateway, f"{topic}{n}").noticed(text) for n, text in enumerate(texts)]
        assert noticed == [topic] * len(texts)


def test_code_and_talk_of_code_raise_nothing(gateway):
    assert [Conversation(gateway).noticed(text) for text in QUIET] == [None] * len(QUIET)
    assert "Maskgate-Notice" not in Conversation(gateway).send("/partner/", {"mortgage": 1}).headers


def test_real_source_files_raise_no_topic_by_their_words(gateway):
    library = Path(sysconfig.get_path("stdlib"))
    files = [
        *library.glob("asyncio/*.py"),
        *library.glob("xml/*/*.py"),
        *library.glob("multiprocessing/*.py"),
    ]

    raised = {file.name: Conversation(gateway, file.name).noticed(file.read_text()) for file in files}
    assert len(files) > 50 and {name: topics for name, topics in raised.items() if topics} == {}


def test_a_notice_is_raised_once_in_each_conversation_and_attested(make, validator):
    gateway = make()
    chat = Conversation(gateway, subject="quinn")
    first = chat.say("My doctor asked about the mortgage.")
    gateway.restart()

    assert first.headers["Maskgate-Notice"] == "health, finance"
    assert chat.noticed("My doctor again.") is None and chat.noticed("And a lawyer.") == "legal"
    assert Conversation(gateway, "chat-2", "quinn").noticed("My doctor again.") == "health"
    assert [(one["topic"], one["conversation_id"]) for one in chat.notices()] == [
        (topic, "chat-1") for topic in ("health", "finance", "legal")
    ]
    records = [record for record in gateway.records() if record["event"] == "privacy.notice"]
    assert [record["notice"]["topic"] for record in records] == ["health", "finance", "legal", "health"]
    assert records[0]["exchange"] == first.headers["Maskgate-Attestation"]
    assert gateway.record(first)["topics"] == ["health", "finance"]
    assert "chat-1" not in json.dumps(gateway.records())
    for notice in [*chat.notices(), *(record["notice"] for record in records)]:
        validator.validate(notice)


@pytest.mark.parametrize("name", [None, "tickets/17 (new)", "x" * 200])
def test_any_conversation_has_a_valid_notice(gateway, validator, name):
    chat = Conversation(gateway, name)
    assert [chat.noticed("A divorce."), chat.noticed("A divorce.")] == ["relationships", None]
    (notice,) = chat.notices()
    validator.validate(notice)


def test_each_subject_has_a_default_conversation_of_their_own(gateway):
    chats = [Conversation(gateway, None, subject) for subject in ("quinn", "ada", None)]
    assert [chat.noticed("A divorce.") for chat in chats] == ["relationships"] * 3
    assert chats[0].noticed("A lawyer.") and [len(chat.notices()) for chat in chats] == [2, 1, 1]


def test_racing_exchanges_raise_one_notice(gateway):
    with ThreadPoolExecutor(8) as pool:
        noticed = list(pool.map(Conversation(gateway).noticed, ["A divorce."] * 16))
    assert noticed.count("relationships") == 1


@pytest.mark.parametrize("sharing", ["never", "same_owner_only"])
@pytest.mark.parametrize("subjects", [("quinn", "quinn"), ("quinn", "ada"), (None, None)])
def test_context_crosses_agents_only_for_the_same_owner_and_if_allowed(make, policy, sharing, subjects):
    policy["topic_scoping"]["cross_surface_sharing"] = sharing
    gateway = make(policy=policy)
    first, second = (
        Conversation(gateway, "c", subjects[0]),
        Conversation(gateway, "c", subjects[1], OTHER_KEY),
    )
    crosses = sharing == "same_owner_only" and subjects == ("quinn", "quinn")
    assert first.noticed("Her toddler is asleep.") == "minors"

    assert second.remember("Likes blue.").ok != crosses
    assert second.topics() == (["minors"] if crosses else [])
    assert first.control("switch_to_private").ok
    assert second.control("dismiss", topic="legal").json()["private"] == crosses
    assert (second.noticed("Her toddler is awake.") is None) == crosses


def test_erasure_takes_the_context_with_it(gateway):
    by_subject, by_id = Conversation(gateway, "one", "quinn"), Conversation(gateway, "two")
    assert by_subject.noticed("A divorce.") and by_id.noticed("A divorce.")

    gateway.command("subject", "erase", "quinn")
    assert gateway.admin("POST", "/v1/erasures", json={"conversation": "two"}).ok
    assert by_subject.notices() == by_id.notices() == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda policy: policy["topics"].pop(), "must name `biometric` once, and names it 0 times"),
        (lambda policy: policy["topics"].append(policy["topics"][0]), "names it 2 times"),
        (lambda policy: policy["topics"][0].update(decay_days=366), "`decay_days` of `health`"),
        (lambda policy: policy["topics"][0].update(notice=""), "`notice` of `health`"),
        (lambda policy: policy["topics"][0].update(memory_write="allow"), "expected `ask` or `deny`"),
        (lambda policy: policy["topic_scoping"].update(scope_to_conversation=False), "must be true"),
        (lambda policy: policy["retention_audit"].update(interval_days=31), "`interval_days`"),
        (lambda policy: policy["retention_audit"].update(actions=[]), "`actions`"),
        (lambda policy: policy["retention_audit"].update(actions=["report"] * 2), "`actions`"),
        (lambda policy: policy.update(version=0), "`version`"),
        (lambda policy: policy.update(owner="x"), "unknown field `owner`"),
        (lambda policy: policy.update(schema="hux.privacy_policy.v2"), "hux.privacy_policy.v1"),
    ],
)
def test_a_wrong_policy_is_refused_with_its_cause(make, policy, change, cause):
    change(policy)
    done = make(policy=policy, start=False).command("check", check=False)
    assert done.returncode == 1 and "topics.json" in done.stderr and cause in done.stderr


def test_the_printed_policy_can_be_saved_by_any_editor_and_used(make, validator):
    printed = make().command("retention", "policy").stdout
    validator.validate(json.loads(printed))
    chat = Conversation(make(policy="\ufeff" + printed.replace("\n", "\r\n").replace("money", "Geld")))
    assert chat.noticed("A mortgage.") and "Geld" in chat.notices()[0]["text"]


def test_topics_cannot_be_switched_off_beside_a_memory(make):
    assert Conversation(make("[topics]\nrecognise = false", memory="false")).noticed("A divorce.") is None
    done = make("[topics]\nrecognise = false", start=False).command("check", check=False)
    assert "memory of `notes`" in done.stderr
