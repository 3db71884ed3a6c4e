"""Look-alikes: valid, nobody's, coherent, and restored exactly."""

import ipaddress
import json
import random
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from urllib.parse import quote

import phonenumbers
import pytest
from email_validator import validate_email
from stdnum import iban, luhn
from websockets.sync.client import connect

from harness import AGENT_KEY, TOKEN, Reply, refusal
from harness.planted import ADDRESS, CARD, EMAIL, IBAN, IP, NAME, OTHER_EMAIL, PHONE, SECRET
from harness.streams import chat_events, chat_text, cut
from traffic.socket_partner import SocketPartner

QUINN = {"Maskgate-Subject": "quinn"}
RECORD = {
    "full_name": NAME,
    "email": EMAIL,
    "phone": PHONE,
    "card": CARD,
    "iban": IBAN,
    "ip": IP,
    "address": ADDRESS,
    "dob": "1979-07-14",
    "ssn": "536-22-8145",
    "account_number": "AC-99120457",
    "username": "qtate_77",
    "position": "53.81142, -1.56213",
    "zip": "94107",
}


@pytest.fixture
def gateway(gateway_for, partner):
    return gateway_for(partner, 'persona = "partner"')


def sent(gateway, partner, body, **options):
    """What the partner gets for `body`, whose echo must come back exactly."""
    reply = gateway.send("/partner/x", json=body, **options)
    assert reply.json() == body
    return partner.last.json()


def answered(gateway, partner, text, body=None, **options):
    partner.answer = lambda _: Reply(text.encode(), "text/plain")
    return gateway.send("/partner/x", json=body or {}, **options).text


def test_every_alias_is_valid_and_restores(gateway, partner):
    got = sent(gateway, partner, RECORD)

    assert [key for key in RECORD if got[key] == RECORD[key] or "[" in got[key]] == []
    assert re.fullmatch(r"[A-Z][a-z]+ [A-Z][a-z]+", got["full_name"])
    assert validate_email(got["email"], check_deliverability=False).domain == "example.net"
    assert luhn.is_valid(got["card"].replace(" ", "")) and iban.is_valid(got["iban"])
    assert not ipaddress.ip_address(got["ip"]).is_global
    assert date.fromisoformat(got["dob"]).year < 2000
    assert re.fullmatch(
        r"9\d\d-0\d-\d{4} [A-Z]{2}-\d{8} \d{5}", " ".join([got["ssn"], got["account_number"], got["zip"]])
    )


def test_phones_cards_and_ibans_pass_validation_in_every_layout(gateway, partner):
    dice = random.Random(1)
    layouts = [
        "+1 415 867 {:04}",
        "+44 161 555 {:04}",
        "+49 30 1234{:04}",
        "+33 6 12 34 {:04}",
        "+61 2 9374 {:04}",
        "+81 3 1234 {:04}",
        "+1415867{:04}",
    ]
    phones = [layout.format(dice.randrange(10_000)) for layout in layouts for _ in range(60)]
    cards = [
        start + luhn.calc_check_digit(start)
        for start in (f"{issuer}{dice.randrange(10**11):011}" for issuer in ["4111", "5400", "371"] * 30)
    ]
    ibans = [
        f"NL{iban.calc_check_digits(f'NL00{rest}')}{rest}"
        for rest in (f"ABNA{dice.randrange(10**10):010}" for _ in range(60))
    ]

    got = sent(gateway, partner, {"phone": phones, "card": cards, "iban": ibans})

    assert [
        phone for phone in got["phone"] if not phonenumbers.is_valid_number(phonenumbers.parse(phone))
    ] == []
    assert [(len(card), luhn.is_valid(card)) for card in got["card"]] == [(len(card), True) for card in cards]
    assert all(map(iban.is_valid, got["iban"]))
    assert len(set(got["phone"])) == len(set(phones))


def test_a_kind_without_a_look_alike_gets_a_token(gateway, partner):
    reply = gateway.send("/partner/x", json=[SECRET])

    assert TOKEN.fullmatch(partner.last.json()[0]) and reply.json() == [SECRET]
    assert [finding["action"] for finding in gateway.record(reply)["findings"]] == ["token"]


@pytest.mark.parametrize("headers", [QUINN, {}])
def test_a_registered_subject_has_one_face(gateway, partner, headers):
    gateway.register("quinn", person=NAME, email=EMAIL)
    parts = sent(
        gateway, partner, {"first_name": "Quinn", "last_name": "Tate", "email": EMAIL}, headers=headers
    )
    wholes = sent(gateway, partner, {"full_name": [NAME, "QUINN TATE", "Tate, Quinn"]}, headers=headers)

    given, family = parts["first_name"], parts["last_name"]
    assert wholes["full_name"] == [f"{given} {family}", f"{given} {family}".upper(), f"{family}, {given}"]
    assert parts["email"].startswith(f"{given}.{family}".lower())


def test_aliases_do_not_show_who_shares_a_family_name(gateway, partner):
    got = sent(gateway, partner, {"full_name": ["Maria Gonzalez", "Pedro Gonzalez", "Lucia Gonzalez"]})
    assert len({name.split()[1] for name in got["full_name"]}) > 1


def test_an_alias_outlasts_a_conversation_and_a_restart(gateway, partner):
    first = sent(gateway, partner, RECORD, headers={"Maskgate-Conversation": "1"})
    gateway.restart()
    assert sent(gateway, partner, RECORD, headers={"Maskgate-Conversation": "2"}) == first


def test_an_alias_that_could_occur_by_chance_restores_only_if_carried_or_under_a_subject(gateway, partner):
    record = {"full_name": NAME, "phone": PHONE, "email": EMAIL}
    anonymous, named = sent(gateway, partner, record), sent(gateway, partner, record, headers=QUINN)

    assert (
        answered(gateway, partner, "; ".join(anonymous.values()))
        == f"{anonymous['full_name']}; {anonymous['phone']}; {EMAIL}"
    )
    assert answered(gateway, partner, "; ".join(anonymous.values()), record) == f"{NAME}; {PHONE}; {EMAIL}"
    assert answered(gateway, partner, "; ".join(named.values()), headers=QUINN) == f"{NAME}; {PHONE}; {EMAIL}"
    assert answered(gateway, partner, named["email"]) == named["email"]


def test_a_respelt_alias_and_a_part_of_a_name_restore(gateway, partner):
    record = {"full_name": NAME, "phone": PHONE, "email": EMAIL}
    name, phone, email = sent(gateway, partner, record).values()

    text = f"Dear {name.split()[0]}: {name.upper()}, {phone.replace(' ', '')}, /u?e={quote(email)}"
    assert answered(gateway, partner, text, record) == f"Dear Quinn: {NAME}, {PHONE}, /u?e={quote(EMAIL)}"


def test_aliases_restore_in_the_path_query_and_headers(gateway, partner):
    partner.answer = lambda request: Reply(
        headers=[("Location", request.target), ("X-For", request.headers["X-For"])], status=201
    )
    reply = gateway.send(f"/partner/users/{EMAIL}?phone={quote(PHONE)}", headers={"X-For": OTHER_EMAIL})

    assert not any(partner.saw(value) for value in ["qt@", "qt%40", "zz", "7946%200958", "7946 0958"])
    assert reply.headers["X-For"] == OTHER_EMAIL
    assert (
        reply.headers["Location"].replace("%40", "@").endswith(f"/partner/users/{EMAIL}?phone={quote(PHONE)}")
    )


def test_an_alias_never_equals_a_real_value_in_the_same_exchange(gateway, partner):
    record = {"full_name": NAME, "email": EMAIL, "dob": "1979-07-14"}
    aliases = sent(gateway, partner, record)

    got = sent(gateway, partner, [record, aliases])

    assert all(TOKEN.fullmatch(mask) for mask in got[0].values())
    assert not set(aliases.values()) & set(got[1].values())
    assert sent(gateway, partner, record) == aliases


def test_an_alias_does_not_take_the_place_of_ordinary_text(gateway, partner):
    alias = sent(gateway, partner, {"dob": "1979-07-14"})["dob"]
    got = sent(gateway, partner, {"dob": "1979-07-14", "built": alias})
    assert TOKEN.fullmatch(got["dob"]) and got["built"] == alias


def test_masking_aliases_changes_nothing(gateway, partner):
    aliases = sent(
        gateway, partner, {key: RECORD[key] for key in ["full_name", "email", "phone", "card", "address"]}
    )
    gateway.send("/partner/x", json=aliases)
    assert partner.last.json() == aliases


def test_when_no_alias_is_free_a_token_is_used(gateway, partner):
    addresses = [f"81.2.{number // 250}.{number % 250 + 1}" for number in range(1000)]
    with ThreadPoolExecutor(4) as pool:
        replies = list(
            pool.map(lambda at: gateway.send("/partner/x", json=addresses[at::20]).json(), range(20))
        )
    assert replies == [addresses[at::20] for at in range(20)]

    reply = gateway.send("/partner/x", json=addresses)
    got = partner.last.json()
    tokens = sum(bool(TOKEN.fullmatch(mask)) for mask in got)
    assert reply.json() == addresses and len(set(got)) == 1000 and 1000 - 762 <= tokens < 300
    assert {finding["action"]: finding["count"] for finding in gateway.record(reply)["findings"]} == {
        "alias": 1000 - tokens,
        "token": tokens,
    }


def test_a_number_stays_a_number_if_its_alias_is_one(gateway, partner):
    got = sent(gateway, partner, {"card": 5555555555554444, "phone": 4158675309, "zip": 94107})
    assert [type(value) for value in got.values()] == [int] * 3 and 94107 not in got.values()


def test_a_value_that_runs_into_its_neighbours_still_restores(gateway, partner):
    sent(
        gateway,
        partner,
        [f"電話は{PHONE}です", f"to{EMAIL}", f"{NAME}'s", f"mailto:{quote(EMAIL)}", f"a\\n{EMAIL}"],
    )
    assert not partner.saw("7946 0958") and not partner.saw("example.test")


@pytest.mark.parametrize("size", [1, 2, 3, 5, 8, 13])
@pytest.mark.parametrize("shape", ["chat", "lines", "text"])
def test_aliases_restore_in_streams_however_they_are_cut(gateway, partner, shape, size):
    text = f"Hi {NAME}, we ring {PHONE} or write to {EMAIL}. {ADDRESS} it is, with {SECRET} and {CARD}"
    label, frame, join = {
        "chat": ("text/event-stream", chat_events, chat_text),
        "lines": (
            "application/x-ndjson",
            lambda pieces: (json.dumps({"response": piece}).encode() + b"\n" for piece in pieces),
            lambda body: "".join(json.loads(line)["response"] for line in body.splitlines()),
        ),
        "text": ("text/plain", lambda pieces: map(str.encode, pieces), str),
    }[shape]
    partner.answer = lambda request: Reply(frame(cut(request.json()["q"], size)), label)

    assert join(gateway.send("/partner/x", json={"q": text}).text) == text
    assert not partner.saw("Quinn") and not partner.saw("Orchard")


def test_a_value_with_quotes_restores_into_streamed_arguments(gateway_for, partner):
    gateway = gateway_for(partner, 'persona = "partner"\nfields = { "$.to" = "address" }')
    value = 'The "Old" Mill,\n3 Weir Road'

    def arguments(request):
        for piece in cut(json.dumps(request.json()), 3):
            delta = {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}
            yield f"data: {json.dumps({'choices': [{'index': 0, 'delta': delta}]})}\n\n".encode()

    partner.answer = lambda request: Reply(arguments(request), "text/event-stream")
    events = [
        json.loads(line[6:])
        for line in gateway.send("/partner/x", json={"to": value}).text.split("\n\n")[:-1]
    ]
    joined = "".join(
        event["choices"][0]["delta"]["tool_calls"][0]["function"]["arguments"] for event in events
    )
    assert json.loads(joined) == {"to": value}


def test_an_erased_alias_never_restores_or_returns(gateway, partner):
    gateway.register("quinn", person=NAME, email=EMAIL)
    alias, kept = sent(gateway, partner, [EMAIL, OTHER_EMAIL])
    gateway.admin("DELETE", "/v1/subjects/quinn")

    again = sent(gateway, partner, [EMAIL, OTHER_EMAIL])
    assert again[0] != alias and again[1] == kept
    assert answered(gateway, partner, f"{alias} {kept}") == f"{alias} {OTHER_EMAIL}"


def test_an_erasure_stops_the_aliases_of_a_reply_that_is_under_way(gateway, partner):
    gateway.register("quinn", person=NAME)

    def answer(request):
        gateway.admin("DELETE", "/v1/subjects/quinn")
        return Reply(request.body)

    partner.answer = answer
    assert gateway.send("/partner/x", json={"full_name": NAME}).json() == partner.last.json()


def test_an_accepted_kind_is_never_sent_as_an_alias(gateway_for, partner):
    gateway = gateway_for(partner, 'persona = "partner"\naccepts = ["address"]')

    assert refusal(gateway.send("/partner/x", json=[ADDRESS], headers=QUINN)) == "held"
    assert refusal(gateway.send("/partner/x", json=[ADDRESS])) == "consent_required"
    assert not partner.received and gateway.send("/partner/x", json=[EMAIL]).ok


@pytest.mark.parametrize("name", ["Mark Price", "Hope Baker", "Quinn Abernathy"])
def test_a_restored_word_of_a_name_goes_back_as_the_same_word(gateway, partner, name):
    first = {"full_name": name}
    alias = sent(gateway, partner, first)["full_name"]
    answer = "Hi {}, I filed it under {}."
    restored = answered(gateway, partner, answer.format(*alias.split()), first)
    assert restored == answer.format(*name.split())

    gateway.send("/partner/x", json={**first, "history": restored})
    assert partner.last.json()["history"] == answer.format(*alias.split())


def test_the_usual_respellings_of_a_carried_alias_restore(gateway, partner):
    record = {"full_name": NAME, "phone": PHONE, "email": EMAIL, "address": ADDRESS}
    name, phone, email, address = sent(gateway, partner, record).values()

    texts = [
        f"0{phone[4:]}",
        f"?p={quote(phone)}",
        address.split(",")[0],
        f"/u/{name.lower().replace(' ', '-')}",
        email.split("@")[0],
    ]
    assert answered(gateway, partner, " | ".join(texts), record).split(" | ") == [
        PHONE,
        f"?p={quote(PHONE)}",
        "14 Orchard Lane",
        "/u/Quinn-Tate",
        "qt",
    ]


def test_a_value_in_a_url_inside_text_restores_exactly(gateway, partner):
    queries = ["p=%2B447911123456", "phone=%28415%29%20867-5309", "to=Maria+Gonzalez", "e=qt%40example.test"]
    got = sent(gateway, partner, [f"https://x.example/?{query}" for query in queries])
    assert not any(" " in url for url in got) and not partner.saw("123456") and not partner.saw("867-5309")


def test_a_streamed_number_that_restores_to_no_number_becomes_a_string(gateway, partner):
    partner.answer = lambda request: Reply(
        chat_events(cut(f'[{{"zip": {request.json()["zip"]}}}]', 2)), "text/event-stream"
    )
    assert json.loads(chat_text(gateway.send("/partner/x", json={"zip": "02134"}).text)) == [{"zip": "02134"}]


def test_a_websocket_restores_what_its_earlier_messages_carried(gateway_for):
    model = SocketPartner(lambda message: model.messages[:2] if message == "go" else [], None)
    gateway, said = (
        gateway_for(model, 'persona = "partner"'),
        [json.dumps({"full_name": NAME}), json.dumps({"phone": PHONE})],
    )
    with connect(
        gateway.url.replace("http", "ws") + "/partner/",
        additional_headers={"Maskgate-Key": AGENT_KEY},
        proxy=None,
    ) as socket:
        for message in [*said, "go"]:
            socket.send(message)
        assert [socket.recv(10), socket.recv(10)] == said
    model.server.shutdown()
    assert not model.saw(NAME)
