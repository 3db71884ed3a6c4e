"""Each WebSocket message is an exchange, through both proxies."""

import base64
import contextlib
import json
import ssl

import pytest

from harness import AGENT_KEY
from harness.planted import CARD, EMAIL

from .model import Call, Say, responses
from .planted import AWKWARD, BLOCK_CARDS, BLOCKED, TERMS, tokens, unnumbered, with_verdict

websockets = pytest.importorskip("websockets")
client = pytest.importorskip("websockets.sync.client")


@pytest.fixture(params=["reverse", "forward", "forward without tls"])
def mode(request):
    return request.param


@pytest.fixture
def partner(socket_partner, mode):
    return socket_partner(tls=mode == "forward")


@pytest.fixture
def connect(mode, partner):
    """The client offers permessage-deflate, and the partner would take it."""

    def connect(gateway, path="/talk", headers=None, **options):
        headers = headers or {}
        if mode == "reverse":
            url, proxy, headers = f"{gateway.url}/partner", None, {"Maskgate-Key": AGENT_KEY, **headers}
        else:
            url, proxy = partner.url, gateway.proxy_url
        if mode == "forward":
            options["ssl"] = ssl.create_default_context(cafile=gateway.ca_file())
        url = url.replace("http", "ws", 1) + path
        return client.connect(url, proxy=proxy, additional_headers=headers, close_timeout=1, **options)

    return connect


def test_a_fragmented_message_is_masked_whole_and_its_reply_restored(connect, gateway, partner):
    with connect(gateway) as socket:
        socket.send(["Write to qt@exa", "mple.test"])
        assert socket.recv(10) == f"Write to {EMAIL}"
        socket.send('{"to": "qt\\u0040example.test"}')
        assert json.loads(socket.recv(10)) == {"to": EMAIL}
        socket.send("nothing here [")
        assert socket.recv(10) == "nothing here ["

    [token] = tokens(partner.messages[0])
    assert partner.messages == [f"Write to {token}", f'{{"to": "{token}"}}', "nothing here ["]
    assert sorted(len(record["findings"]) for record in with_verdict(gateway, "forwarded")) == [0, 0, 1, 1]


def test_the_handshake_is_masked_and_keeps_its_subprotocol(connect, gateway, partner):
    with connect(gateway, f"/talk?to={EMAIL}", {"X-Note": EMAIL}, subprotocols=["realtime"]) as socket:
        assert socket.subprotocol == "realtime"
        assert "Maskgate-Attestation" in socket.response.headers

    assert partner.closed.wait(10)
    assert unnumbered(partner.handshakes[0].headers["X-Note"]) == "[EMAIL]"
    assert not partner.saw("example.test")
    assert not partner.saw(AGENT_KEY)


def test_multiplexed_responses_are_restored_across_messages(connect, gateway_for, partner):
    def answer(message):
        email, project = tokens(message)
        a = [{**event, "stream_id": "a"} for event in responses([Say(f"Writing to {email} now")])]
        b = [{**event, "stream_id": "b"} for event in responses([Say(f"About {project} [")])]
        c = [{**event, "stream_id": "c"} for event in responses([Call("send", {"about": project})])]
        return map(json.dumps, sorted(a + b + c, key=lambda event: event["sequence_number"]))

    partner.answer = answer
    texts, completed = dict.fromkeys("abc", ""), 0
    with connect(gateway_for(partner, TERMS), "/v1/responses") as socket:
        socket.send(json.dumps({"type": "response.create", "input": f"{EMAIL} {AWKWARD}"}))
        while completed < 3:
            event = json.loads(socket.recv(10))
            texts[event["stream_id"]] += event.get("delta", "")
            completed += event["type"] == "response.completed"

    assert (texts["a"], texts["b"]) == (f"Writing to {EMAIL} now", f"About {AWKWARD} [")
    assert json.loads(texts["c"]) == {"about": AWKWARD}


def assert_refused(socket, reason):
    assert reason in json.loads(socket.recv(10))["error"]["message"]
    with pytest.raises(websockets.ConnectionClosed):
        socket.recv(10)


def test_a_refused_message_gets_an_error_and_a_close(connect, gateway_for, partner):
    gateway = gateway_for(partner, BLOCK_CARDS)
    with connect(gateway) as socket:
        socket.send(f"Charge {CARD}")
        assert_refused(socket, BLOCKED)

    assert partner.closed.wait(10)
    assert partner.messages == []
    assert len(with_verdict(gateway, "refused")) == 1


def test_a_binary_message_is_masked_if_it_is_text_and_refused_if_not(connect, gateway, partner):
    with connect(gateway) as socket:
        socket.send(EMAIL.encode())
        assert socket.recv(10) == EMAIL.encode()
        socket.send(b"\x00\xff\xfe\x01" + EMAIL.encode())
        assert_refused(socket, "cannot be inspected")

    assert [unnumbered(message.decode()) for message in partner.messages] == ["[EMAIL]"]


def test_control_frames_carry_no_value_out(connect, gateway, partner):
    with connect(gateway) as socket:
        assert socket.ping(EMAIL).wait(10)
        socket.close(4001, f"bye {EMAIL}")

    assert partner.closed.wait(10)
    assert partner.connections[0].close_code == 4001
    assert EMAIL not in partner.connections[0].close_reason


def test_the_partners_close_reaches_the_client(connect, gateway, partner):
    partner.answer = lambda message: partner.connections[0].close(4002, "enough") or []
    with connect(gateway) as socket:
        socket.send("hello")
        with pytest.raises(websockets.ConnectionClosed):
            socket.recv(10)

    assert (socket.close_code, socket.close_reason) == (4002, "enough")


def test_a_withdrawal_stops_a_socket_that_is_open(connect, gateway_for, partner):
    gateway = gateway_for(partner, 'consent = "required"\n')
    gateway.register("s1", email=EMAIL)
    gateway.grant("s1")
    with connect(gateway, headers={"Maskgate-Subject": "s1"}) as socket:
        socket.send("before")
        assert socket.recv(10) == "before"
        gateway.admin("DELETE", "/v1/grants?subject=s1").raise_for_status()
        socket.send("after")
        assert_refused(socket, "no live grant")

    assert partner.messages == ["before"]


def test_a_message_over_the_limit_does_not_leave(connect, gateway_for, partner):
    gateway = gateway_for(partner, "[limits]\nbody_mib = 1\n")
    with connect(gateway) as socket, pytest.raises(websockets.ConnectionClosed):
        socket.send(["a " * 300_000] * 2)
        while socket.recv(10):
            pass

    assert partner.messages == []


def test_a_read_only_recipient_gets_no_message(connect, gateway_for, partner):
    gateway = gateway_for(partner, "read_only = true\n")
    with contextlib.suppress(websockets.InvalidStatus), connect(gateway) as socket:
        socket.send("write this")
        assert_refused(socket, "read-only")

    assert partner.messages == []
    assert len(with_verdict(gateway, "refused")) == 1


def test_an_observed_message_passes_unchanged(connect, gateway_for, partner):
    gateway = gateway_for(partner, 'mode = "observe"\n' + BLOCK_CARDS)
    with connect(gateway) as socket:
        socket.send(CARD)
        assert socket.recv(10) == CARD

    assert partner.messages == [CARD]
    assert {record.get("refusal") for record in with_verdict(gateway, "observed")} == {None, "blocked"}


def test_realtime_audio_leaves_only_where_it_may_go_unread(connect, gateway_for, partner):
    samples = base64.b64encode(bytes(range(256)) * 4).decode()
    message = json.dumps({"type": "input_audio_buffer.append", "audio": samples})
    with connect(gateway_for(partner), "/v1/realtime?model=m") as socket:
        socket.send(message)
        assert_refused(socket, "uninspected")

    gateway = gateway_for(partner, 'uninspected = ["audio/*"]\n')
    with connect(gateway, "/v1/realtime?model=m") as socket:
        socket.send(message)
        assert socket.recv(10) == message

    assert partner.messages == [message]
    assert sorted(record["uninspected"] for record in with_verdict(gateway, "forwarded")) == [
        [],
        ["audio/pcm"],
    ]
