"""Sound and broken exchanges for a long time leave no memory or descriptor behind."""

import json
import time
from statistics import median

import pytest
import requests

from harness import refusal, sockets
from harness.auditor import eventually
from harness.planted import CARD

from .load import document, repeating
from .peers import head, reset, sent, unreliable
from .usage import descriptors, mebibytes

VALUES = 2000


def mixed(gateway, authority):
    """The values come round again, so that the bounded caches stop growing."""

    def sound(number):
        text = document(number % VALUES) | {"text": "The kettle arrived broken. " * (number % 400)}
        assert gateway.send("/partner", json=text).json() == text

    def streamed(number):
        assert gateway.send("/partner/stream", json=[CARD]).text == f'data: ["{CARD}"]\n\n' * 2

    def refused(number):
        assert refusal(gateway.send("/nobody", json=[CARD])) == "unknown_recipient"
        assert refusal(gateway.send("/partner", headers={"Maskgate-Key": "wrong"})) == "unknown_agent"

    def vanishing_recipient(number):
        assert refusal(gateway.send("/partner/gone", json=[CARD])) == "upstream_failed"
        with pytest.raises(requests.RequestException):
            gateway.send("/partner/cut", json=[CARD])

    def vanishing_client(number):
        body = json.dumps(document(number % VALUES)).encode()
        request = head("/partner/stream", len(body)) + body
        reset(sent(gateway, request[: number % len(request)]))
        reset(sent(gateway, request))
        reset(sockets.tunnel(gateway, authority, server_name="127.0.0.1"))

    return [sound] * 4 + [streamed, refused, vanishing_recipient, vanishing_client]


@pytest.mark.timeout(900)
def test_memory_and_descriptors_stay_flat(gateway_for, make_partner, is_long, measured):
    partner = make_partner(unreliable, tls=True)
    gateway, readings, exchanges = gateway_for(partner), [], 0
    gateway.ca_file()
    with repeating(*mixed(gateway, f"127.0.0.1:{partner.port}"), pause=0.04):
        for _ in range(600 if is_long else 40):
            time.sleep(1 if is_long else 0.15)
            readings.append((mebibytes(gateway), descriptors(gateway)))
            exchanges += len(partner.received)
            partner.received.clear()

    fifth = len(readings) // 5
    memory, opened = (
        [median(series[at * fifth : (at + 1) * fifth]) for at in range(5)]
        for series in zip(*readings, strict=True)
    )
    measured(exchanges=exchanges, memory_mib_by_fifth=memory, descriptors_by_fifth=opened)
    assert memory[4] - memory[2] < 12 and opened[4] - opened[2] < 16
    gateway.session.close()
    closed = ['maskgate_open_connections{listener="proxy"} 0', 'maskgate_open_streams{sort="reply"} 0']
    eventually(lambda: all(line in gateway.admin("GET", "/metrics").text for line in closed))
