"""A source's data reaches the agent only as masks, which are translated for each recipient."""

import base64
import gzip
import json
import threading
from urllib.parse import quote, unquote

import pytest
from websockets.sync.client import connect

from harness import AGENT_KEY, TOKEN, Reply, echo, refusal
from harness.planted import ADDRESS, EMAIL, NAME, OTHER_EMAIL, PHONE, SECRET
from harness.streams import chat_events, chat_text, cut
from traffic.socket_partner import SocketPartner

QUINN = {"Maskgate-Subject": "quinn"}
RECORD = {"full_name": NAME, "email": EMAIL, "phone": PHONE, "address": ADDRESS}
OTHER_AGENT = "key-of-the-other-agent"


@pytest.fixture
def crm(make_partner):
    return make_partner(lambda _: Reply(json.dumps(RECORD).encode()))


@pytest.fixture
def make(gateway_for, crm, partner):
    def make(source="", more="", persona="assistant", url=crm.url):
        table = (
            f'[recipients.crm]\nurl = "{url}"\npurposes = ["support"]\nmask_replies = "{persona}"\n{source}'
        )
        other = '[agents.other]\nkey_env = "OTHER_KEY"'
        return gateway_for(partner, f"{more}\n{table}\n{other}", env={"OTHER_KEY": OTHER_AGENT})

    return make


def fetch(gateway, **options):
    return gateway.send("/crm/x", "GET", **options)


def test_a_reply_is_masked_alike_whether_it_is_plain_or_streamed(make, crm):
    gateway, text = make(), f"ask {OTHER_EMAIL}"
    crm.answer = lambda _: Reply(text.encode(), "text/plain")
    plain = fetch(gateway).text
    assert TOKEN.fullmatch(plain.removeprefix("ask "))

    for at in range(len(text)):
        pieces = [text[:at], text[at:]]
        crm.answer = lambda _, pieces=pieces: Reply(chat_events(pieces), "text/event-stream")
        assert chat_text(fetch(gateway).text) == plain
        crm.answer = lambda _, pieces=pieces: Reply(
            (json.dumps({"text": piece}).encode() + b"\n" for piece in pieces), "application/x-ndjson"
        )
        assert "".join(json.loads(line)["text"] for line in fetch(gateway).text.splitlines()) == plain
        crm.answer = lambda _, pieces=pieces: Reply(
            (f"data: {piece}\n\n".encode() for piece in pieces), "text/event-stream"
        )
        assert fetch(gateway).text.replace("data: ", "").replace("\n", "") == plain


@pytest.mark.parametrize("size", [1, 4, 30])
def test_what_needs_its_context_is_found_in_a_stream(make, crm, size):
    key = (
        "-----BEGIN PRIVATE KEY-----\n"
        + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj\n" * 6
        + "-----END PRIVATE KEY-----"
    )
    text = "All done here. Mr. Abernathy lives at\n10250 Maple Avenue\nSpringfield, IL 62704\n\n"
    text += f"His password: tr0ub4dor&3x\n{key}\nThanks! Bye."
    gateway = make()
    crm.answer = lambda _: Reply(chat_events(cut(text, size)), "text/event-stream")
    streamed = chat_text(fetch(gateway).text)
    crm.answer = lambda _: Reply(text.encode(), "text/plain")

    assert streamed == fetch(gateway).text
    assert [value for value in ["Abernathy", "Maple", "62704", "tr0ub", "MIIE"] if value in streamed] == []


@pytest.mark.parametrize("label", ["text/event-stream", "text/plain"])
def test_a_masked_stream_keeps_streaming_and_a_pause_uncovers_nothing(make, crm, label):
    seen = threading.Event()

    def pieces():
        frame = (lambda piece: next(chat_events([piece]))) if label == "text/event-stream" else str.encode
        yield from map(frame, ["The first sentence arrived. ", "Now ask zz@exam"])
        assert seen.wait(20)
        yield frame("ple.test today")

    crm.answer = lambda _: Reply(pieces(), label)
    chunks = fetch(make(), stream=True).iter_content(None)
    assert b"sentence arrived" in (first := next(chunks))
    threading.Timer(1.5, seen.set).start()
    whole = b"".join([first, *chunks]).decode()
    assert "zz@" not in whole and "ple.test" not in whole and TOKEN.search(whole)


def test_a_value_is_joined_though_its_last_piece_is_a_common_word(make, crm):
    gateway = make()
    gateway.register("ana", person="Ana Zorvamore")
    pieces = ["ask Ana Zorva", "more, or Peter Gold", "man today"]
    crm.answer = lambda _: Reply((f"data: {piece}\n\n".encode() for piece in pieces), "text/event-stream")

    got = TOKEN.sub("#", fetch(gateway).text).split("data: ")[1:]
    assert [piece.strip() for piece in got] == ["ask #", ", or #", "today"]


def test_the_records_of_a_stream_stay_apart(make, crm):
    rows = [f"ask {OTHER_EMAIL}", f"ask {EMAIL}", OTHER_EMAIL, "Call Maria Gonzalez", "jdoe said so", "fine"]
    crm.answer = lambda _: Reply(
        b"".join(json.dumps({"n": n, "text": row}).encode() + b"\n" for n, row in enumerate(rows)),
        "application/x-ndjson",
    )

    got = [TOKEN.sub("#", json.loads(line)["text"]) for line in fetch(make()).text.splitlines()]
    assert (
        got[:3] + got[5:] == ["ask #", "ask #", "#", "fine"]
        and got[3] == "Call #"
        and got[4].endswith(" said so")
    )


@pytest.mark.parametrize(
    "reply",
    [
        Reply(gzip.compress(json.dumps(RECORD).encode()), headers=[("Content-Encoding", "gzip")]),
        Reply([b'{"first_name": "Qu', f'inn", "email": "{EMAIL}"}}'.encode()]),
        Reply([b"first_name,n\n", b"Quinn,1\n"], "text/csv"),
        Reply([b"first_name,last_name,n\n", b"quinn,tate,1\n"], "text/plain"),
        Reply(f"<a><first_name>Quinn</first_name><m>{EMAIL}</m></a>".encode(), "application/xml"),
        Reply(f"<a href='mailto:{EMAIL}'>x</a>".encode(), "text/html", 500),
        Reply(EMAIL.encode(), "application/octet-stream"),
        Reply(EMAIL.encode(), None),
        Reply(b"{}", f'application/json; name="{EMAIL}"'),
        Reply(json.dumps({EMAIL: json.dumps([EMAIL])}).encode()),
        Reply(
            f"id: {EMAIL}\nevent: {EMAIL}\n: {EMAIL}\n".encode()
            + f'data: {{"type": "{EMAIL}", "data": 5555555555554444}}\n\n'.encode(),
            "text/event-stream",
        ),
        Reply(
            f'data: {{"type": "response.reasoning_text.delta", "delta": "{EMAIL}"}}\n\n'.encode(),
            "text/event-stream",
        ),
        Reply(
            status=204,
            headers=[
                ("X-Owner", EMAIL),
                ("Set-Cookie", f"user={EMAIL}; Path=/"),
                ("WWW-Authenticate", EMAIL),
            ],
        ),
        Reply(
            status=201,
            headers=[
                ("Location", f"/u/{EMAIL}"),
                ("Link", f'<https://cdn.example/{EMAIL}>; title="{EMAIL}"'),
            ],
        ),
    ],
)
def test_no_part_or_format_of_a_reply_is_spared(make, crm, reply):
    crm.answer = lambda _: reply
    got = fetch(make())

    everything = unquote(f"{got.headers}{got.text}").lower()
    assert got.status_code == reply.status and TOKEN.search(unquote(f"{got.headers}{got.text}"))
    assert [value for value in ["quinn", EMAIL, "5555555555554444"] if value in everything] == []


@pytest.mark.parametrize("label", ["application/json", "application/x-ndjson"])
def test_base64_in_a_reply_is_masked(make, crm, label):
    crm.answer = lambda _: Reply(
        json.dumps({"data": base64.b64encode(f"please write to {EMAIL} soon".encode()).decode()}).encode(),
        label,
    )
    assert TOKEN.search(base64.b64decode(fetch(make()).json()["data"]).decode())


@pytest.mark.parametrize(
    "reply",
    [
        Reply(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + EMAIL.encode(), "image/png"),
        Reply(f'{{"email": "{EMAIL}", '.encode()),
        Reply(EMAIL[:9].encode(), "text/plain", 206),
    ],
)
def test_a_reply_that_cannot_be_masked_is_refused(make, crm, reply):
    crm.answer = lambda _: reply
    got = fetch(make(), headers={"Range": "bytes=0-8"})

    assert (got.status_code, refusal(got)) == (502, "unreadable") and "qt@" not in got.text
    assert "Range" not in crm.last.headers


def test_a_listed_media_type_passes_and_a_blocked_kind_does_not(make, crm):
    gateway = make('uninspected = ["image/*"]\n[personas.strict]\nemail = "block"', persona="strict")
    assert refusal(fetch(gateway)) == "blocked"
    crm.answer = lambda _: Reply(b"\x89PNG\r\n\x1a\n", "image/png")
    assert fetch(gateway).content == b"\x89PNG\r\n\x1a\n"


def test_a_sessions_cookie_stays_usable(make, crm):
    crm.answer = lambda _: Reply(headers=[("Set-Cookie", f"token={SECRET}")])
    assert fetch(make()).headers["Set-Cookie"] == f"token={SECRET}"


@pytest.mark.parametrize("persona", ["assistant", "partner"])
def test_masks_become_real_at_their_source_and_the_recipients_own_elsewhere(make, crm, partner, persona):
    gateway = make(persona=persona)
    fetched = fetch(gateway)
    masks = fetched.json()
    assert not set(masks.values()) & set(RECORD.values())
    gateway.restart()

    returned = gateway.send(
        f"/crm/{quote(masks['email'])}?q={quote(masks['phone'])}", "PUT", json=masks, headers=QUINN
    )
    assert crm.last.json() == RECORD and unquote(crm.last.target) == f"/{EMAIL}?q={PHONE}"
    assert returned.json() == masks
    assert {(finding["rule"], finding["action"]) for finding in gateway.record(returned)["findings"]} == {
        ("returned", "clear")
    }
    assert "sent_sha256" not in gateway.record(returned)

    assert gateway.send("/partner/x", json=masks).json() == masks
    translated = partner.last.json()
    assert all(map(TOKEN.fullmatch, translated.values())) and not set(translated.values()) & set(
        masks.values()
    )
    assert gateway.send("/_maskgate/restore?recipient=partner", json=translated).json() == masks

    replies = [
        record
        for record in gateway.records()
        if record.get("exchange") == fetched.headers["Maskgate-Attestation"]
    ]
    assert {finding["kind"] for finding in replies[0]["findings"]} == {"person", "email", "phone", "address"}


def test_an_agent_gets_back_whichever_it_sent_of_a_value_and_its_mask(make, partner):
    gateway = make()
    mask = fetch(gateway).json()["email"]

    assert [gateway.send("/partner/x", json=[own]).json() for own in [mask, EMAIL, mask]] == [
        [mask],
        [EMAIL],
        [mask],
    ]
    assert len({request.body for request in partner.received}) == 1


def test_a_grant_uncovers_a_withheld_value_and_its_echo_is_masked_again(make, partner):
    gateway = make(more='accepts = ["address", "phone"]')
    gateway.register("quinn", address=ADDRESS, phone=PHONE)
    gateway.grant("quinn", "address", "phone")
    masks = fetch(gateway).json()

    assert gateway.send("/partner/x", json=masks, headers=QUINN).json() == masks
    assert [key for key in RECORD if partner.last.json()[key] == RECORD[key]] == ["phone", "address"]

    partner.answer = lambda _: Reply(
        b'{"street": "14 ORCHARD LANE", "postcode": "LS6 2QT", "tel": "020 7946 0958"}'
    )
    assert list(gateway.send("/partner/x", json=masks, headers=QUINN).json().values()) == [
        "[ADDRESS]",
        "[ADDRESS]",
        masks["phone"],
    ]


@pytest.mark.parametrize("size", [1, 3, 1000])
def test_no_recipient_can_tell_the_agent_a_withheld_value(make, partner, size):
    gateway = make()
    masks = fetch(gateway).json()
    text = f"{NAME} ({EMAIL}, {PHONE}) is not {OTHER_EMAIL}"
    expected = f"{masks['full_name']} ({masks['email']}, {masks['phone']}) is not {OTHER_EMAIL}"

    partner.answer = lambda _: Reply(chat_events(cut(text, size)), "text/event-stream")
    assert chat_text(gateway.send("/partner/x").text) == expected
    partner.answer = lambda _: Reply(json.dumps([text]).encode(), headers=[("X-Who", EMAIL)])
    reply = gateway.send("/partner/x")
    assert (reply.json(), reply.headers["X-Who"]) == ([expected], masks["email"])
    assert gateway.send("/partner/x", headers={"Maskgate-Key": OTHER_AGENT}).json() == [text]


def test_the_gateways_own_routes_never_hand_over_a_withheld_value(make):
    gateway = make(
        more='accepts = ["email"]\npersona = "own"\n[personas.own]\nphone = "generalize"\nperson = "clear"'
    )
    gateway.register("quinn", email=EMAIL)
    gateway.grant("quinn", "email")
    masks = fetch(gateway).json()

    for recipient in ["crm", "partner"]:
        for route in ["mask?", "mask?dry_run=true&", "restore?"]:
            reply = gateway.send(f"/_maskgate/{route}recipient={recipient}", json=masks, headers=QUINN)
            assert reply.ok and [value for value in [*RECORD.values(), "*0958"] if value in reply.text] == []


def test_another_agent_cannot_use_a_mask(make, crm):
    gateway = make()
    masks = fetch(gateway).json()
    gateway.send("/crm/x", json=masks, headers={"Maskgate-Key": OTHER_AGENT})
    assert crm.last.json() == masks


def test_field_rules_turn_ids_and_paths_into_opaque_references(make, crm):
    gateway = make('fields = { "$..id" = "account", "$..path" = "account" }')
    files = [{"id": 47, "path": "hr/2026/warning.docx"}, {"id": "a7", "path": ".."}]
    crm.answer = lambda _: Reply(json.dumps({"files": files}).encode())
    listed = fetch(gateway).json()["files"]
    assert all(TOKEN.fullmatch(mask) for file in listed for mask in file.values())

    crm.answer = echo
    assert gateway.send(f"/crm/files/{listed[0]['id']}", json=listed).json() == listed
    assert (crm.last.target, crm.last.json()) == ("/files/47", files)


def test_a_withheld_value_cannot_climb_out_of_the_recipients_prefix(make, crm):
    gateway = make('fields = { "$.path" = "account" }', url=f"{crm.url}/api")
    crm.answer = lambda _: Reply(b'{"path": "../admin"}')
    mask = fetch(gateway).json()["path"]
    assert refusal(gateway.send(f"/crm/{mask}")) == "unknown_recipient" and len(crm.received) == 1


def test_websocket_messages_are_masked_and_translated(make):
    source = SocketPartner(lambda _: [json.dumps({"email": EMAIL}), EMAIL.encode()], None)
    gateway = make(url=source.url)
    with connect(
        gateway.url.replace("http", "ws") + "/crm/",
        additional_headers={"Maskgate-Key": AGENT_KEY},
        proxy=None,
    ) as socket:
        socket.send("hello")
        mask = json.loads(socket.recv(10))["email"]
        assert TOKEN.fullmatch(mask) and socket.recv(10) == mask.encode()
        socket.send(mask)
        socket.recv(10)
    source.server.shutdown()
    assert source.messages == ["hello", EMAIL]


@pytest.mark.parametrize(
    "source", [RECORD, {"last_name": "Vellacourt", "phone": "020 7946 0958", "street": "14 Orchard Lane"}]
)
def test_a_later_reply_shows_no_form_or_part_of_the_subjects_withheld_values(make, crm, partner, source):
    gateway = make(more='accepts = ["address", "phone", "person"]')
    gateway.register(
        "quinn", address=ADDRESS, phone=PHONE, person=NAME if source == RECORD else "Quinn Vellacourt"
    )
    crm.answer = lambda _: Reply(json.dumps(source).encode())
    fetch(gateway)

    partner.answer = lambda _: Reply(
        b'["Quinn", "0044 20 7946 0958", "14 Orchard Lane", "LS6 2QT", "in the lane"]'
    )
    got = gateway.send("/partner/track", "GET", headers=QUINN).json()
    assert [text.startswith("[") for text in got] == [True] * 4 + [False]


def test_a_dead_mask_neither_overwrites_a_record_nor_passes_for_a_needed_value(make, crm, partner):
    gateway = make(more='accepts = ["address"]\nneeds = ["address"]')
    gateway.grant("quinn", "address")
    masks = fetch(gateway).json()
    gateway.admin("POST", "/v1/erasures", json={"value": ADDRESS})

    refused = [
        gateway.send("/crm/x", "PUT", json=masks),
        gateway.send("/crm/x", "PATCH", json=["[ADDRESS]"]),
        gateway.send("/partner/x", json=masks, headers=QUINN),
    ]
    assert [refusal(reply) for reply in refused] == ["blocked"] * 3 and "fetch it again" in refused[0].text
    assert (len(crm.received), len(partner.received)) == (1, 0)


def test_a_reply_that_is_under_way_does_not_undo_an_erasure(make, crm):
    gateway = make()

    def answer(_):
        gateway.admin("DELETE", "/v1/subjects/quinn")
        return Reply(json.dumps(RECORD).encode())

    crm.answer = answer
    assert refusal(fetch(gateway, headers=QUINN)) == "consent_required"
    assert gateway.admin("GET", "/v1/subjects/quinn").status_code == 404


@pytest.mark.parametrize("persona", ["assistant", "partner", "dataset", "public"])
@pytest.mark.parametrize("size", [1, 7, 1000])
def test_streamed_json_and_base64_are_masked_as_whole_ones_are(make, crm, persona, size):
    gateway = make('fields = { "$..ref" = "account" }', persona=persona)
    encoded = base64.b64encode(f"mail to {EMAIL} now".encode()).decode()
    for text in [
        json.dumps([{"ref": 48213977, "zip": 94107, "inner": json.dumps({"address": "3 Weir Road\nLeeds"})}]),
        f"see {encoded}",
    ]:
        crm.answer = lambda _, text=text: Reply(chat_events(cut(text, size)), "text/event-stream")
        streamed = chat_text(fetch(gateway).text)
        crm.answer = lambda _, text=text: Reply(json.dumps([text]).encode())
        assert [streamed] == fetch(gateway).json()
        assert [value for value in ["48213977", "94107", "Weir", encoded] if value in streamed] == []


def test_events_with_different_ids_are_not_joined(make, crm):
    rows = [{"id": 1, "text": f"mail {EMAIL}"}, {"id": 2, "text": "refunded"}]
    crm.answer = lambda _: Reply("\n".join(map(json.dumps, rows)).encode(), "application/x-ndjson")
    assert json.loads(fetch(make()).text.splitlines()[1]) == rows[1]


def test_a_generalised_value_cannot_overwrite_its_source(make, crm):
    assert refusal(make(persona="dataset").send("/crm/x", "PUT", json={"zip": "941**"})) == "blocked"
    assert not crm.received
