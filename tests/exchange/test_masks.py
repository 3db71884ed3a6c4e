"""Masks are stable, and belong to their scope."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import TOKEN, Reply, echo
from harness.planted import EMAIL, OTHER_EMAIL

SECOND_KEY = "key-of-the-second-agent"
SCOPE = {"Maskgate-Subject": "c1", "Maskgate-Conversation": "t1"}


@pytest.fixture
def gateway(gateway_for, partner):
    more = f"""
        [recipients.other]
        url = "{partner.url}/other"
        purposes = ["support"]

        [agents.second]
        key_env = "SECOND_KEY"

        [terms]
        mask = {{ project = ["Amber Falcon", "Falcon Ledger"] }}
    """
    return gateway_for(partner, more, env={"SECOND_KEY": SECOND_KEY})


def mask(gateway, partner, text, path="/partner", headers=SCOPE):
    partner.answer = echo
    assert gateway.send(path, json=[text], headers=headers).json() == [text]
    return partner.last.json()[0]


def restore(gateway, partner, text, path="/partner", headers=SCOPE):
    partner.answer = lambda _: Reply(json.dumps([text]).encode())
    return gateway.send(path, "GET", headers=headers).json()[0]


def test_each_value_has_one_token_of_its_own(gateway, partner):
    first = mask(gateway, partner, "a@example.test")
    b, a, again = TOKEN.findall(mask(gateway, partner, "b@example.test, a@example.test, a@example.test"))
    assert first == a == again != b
    assert restore(gateway, partner, f"{a}{b}") == "a@example.testb@example.test"


def test_thousands_of_values_and_spellings_keep_their_own_tokens(gateway, partner):
    values = [f"user{number}@example.test" for number in range(2000)] + [EMAIL, EMAIL.upper()]
    tokens = TOKEN.findall(mask(gateway, partner, " ".join(values)))
    assert len(set(tokens)) == len(values)
    gateway.restart()
    assert restore(gateway, partner, " ".join(reversed(tokens))).split() == values[::-1]


def test_first_exchanges_at_once_agree_on_a_token(gateway, partner):
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: gateway.send("/partner", json=[EMAIL]).json(), range(16)))
    assert replies == [[EMAIL]] * 16
    assert len({request.body for request in partner.received}) == 1


def test_a_token_outlives_its_request_and_a_restart(gateway, partner):
    token = mask(gateway, partner, EMAIL)
    gateway.restart()
    assert restore(gateway, partner, f"ask {token}.") == f"ask {EMAIL}."


@pytest.mark.parametrize(
    ("path", "headers"),
    [
        ("/other", SCOPE),
        ("/partner", SCOPE | {"Maskgate-Key": SECOND_KEY}),
        ("/partner", SCOPE | {"Maskgate-Subject": "c2"}),
        ("/partner", SCOPE | {"Maskgate-Conversation": "t2"}),
        ("/partner", {}),
    ],
    ids=["recipient", "agent", "subject", "conversation", "unnamed"],
)
def test_another_scope_can_neither_join_nor_borrow_a_token(gateway, partner, path, headers):
    token = mask(gateway, partner, EMAIL)
    assert mask(gateway, partner, EMAIL, path, headers) not in (token, EMAIL)
    assert restore(gateway, partner, token, path, headers) == token
    gateway.restart()
    assert restore(gateway, partner, token, path, headers) == token


def test_two_gateways_make_different_tokens(gateway, gateway_for, partner):
    assert mask(gateway, partner, EMAIL) != mask(gateway_for(partner), partner, EMAIL)


def test_a_token_that_was_never_made_is_left_alone(gateway, partner):
    token = mask(gateway, partner, EMAIL)
    wrong = token[:-2] + ("1" if token[-2] == "0" else "0") + "]"
    text = f"{wrong} [EMAIL] [EMAIL_] [EMAIL_000000000000]"
    assert restore(gateway, partner, text) == text


def test_the_same_body_leaves_as_the_same_bytes_so_prompt_caches_hit(gateway, partner):
    history = [{"content": f"see Amber Falcon Ledger, {EMAIL} and disk-utilisation-report-2"}]
    for count in range(50):
        if count in (1, 25):
            gateway.restart()
        assert gateway.send("/partner", json=history).json() == history
    [body] = {request.body for request in partner.received}
    assert b"disk-utilisation-report-2" in body
    gateway.send("/partner", json=[*history, {"content": f"and {OTHER_EMAIL}"}])
    assert partner.last.body.startswith(body.removesuffix(b"]"))


@pytest.mark.parametrize(
    "overlap",
    [
        "Amber Falcon Ledger",
        "amber  falcon\nledger",
        "Amber Falcon@example.test",
        "Amber Falcon Ledger@example.test",
    ],
)
def test_overlapping_findings_leave_nothing_uncovered(gateway, partner, overlap):
    seen = mask(gateway, partner, f"see {overlap}, then stop")
    assert TOKEN.sub("", seen).split() == ["see", ",", "then", "stop"]
    assert seen.endswith("], then stop")


def test_a_value_masked_once_is_found_without_its_cue(gateway, partner):
    password = "made-up-" + "7Qx91"
    assert mask(gateway, partner, f"try {password}") == f"try {password}"
    assert password not in mask(gateway, partner, f"QUEUE_PASSWORD={password}")
    for _ in range(2):
        for path in ["/partner", "/other"]:
            assert TOKEN.sub("#", mask(gateway, partner, f"try {password}", path, {})) == "try #"
        gateway.restart()


def test_a_value_is_found_without_its_cue_earlier_in_the_same_request(gateway, partner):
    password = "made-up-" + "7Qx91"
    assert gateway.send(f"/partner?try={password}", json=[password, f"QUEUE_PASSWORD={password}"]).ok
    assert not partner.saw(password)


def test_a_dictionary_word_sticks_only_within_its_conversation(gateway_for, partner):
    gateway, named = gateway_for(partner, 'fields = { "$.ref" = "account" }'), {"Maskgate-Conversation": "t1"}
    assert gateway.send("/partner", json={"ref": "window"}, headers=named).ok
    assert TOKEN.sub("#", mask(gateway, partner, "the window", headers=named)) == "the #"
    assert mask(gateway, partner, "the window", headers={}) == "the window"


@pytest.mark.parametrize("way", ["registered", "masked elsewhere"])
def test_a_value_that_becomes_known_is_masked_in_a_turn_that_was_sent_before(way, gateway, partner):
    number = "77301942"
    turn = "and so on, " * 200 + f"then {number} and {EMAIL}"
    for _ in range(2):
        assert number in (sent := mask(gateway, partner, turn)) and EMAIL not in sent

    if way == "registered":
        assert gateway.admin("PUT", "/v1/subjects/c2", json={"values": {"account": [number]}}).ok
    else:
        assert number not in mask(gateway, partner, f"my account number is {number}")

    for _ in range(2):
        assert number not in (sent := mask(gateway, partner, turn)) and EMAIL not in sent
