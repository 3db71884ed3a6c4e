"""`maskgate watch` shows what recipients see."""

import json
import subprocess
import threading

import pytest

from harness import BINARY
from harness.planted import CARD, EMAIL, IBAN

from .planted import BLOCK_CARDS, tokens


@pytest.fixture
def watch():
    """Starts watching. Gives a function that reads on until a text has been shown."""
    processes = []

    def start(gateway, *flags):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen([BINARY, "watch", *flags], env=gateway.env, text=True, **pipes)
        processes.append(process)
        assert "Watching" in process.stderr.readline()
        deadline = threading.Timer(20, process.kill)
        deadline.daemon = True
        deadline.start()

        def until(text):
            shown = ""
            while text not in shown and (line := process.stdout.readline()):
                shown += line
            assert text in shown
            return shown

        return until

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def test_an_exchange_is_shown_as_it_left(watch, gateway, partner):
    until = watch(gateway)

    gateway.send(
        f"/partner/notes?to={EMAIL}", json={"note": EMAIL}, headers={"Authorization": "Bearer sesame"}
    )
    gateway.send("/partner/last", "GET")

    shown = until("/last")
    assert "partner" in shown
    assert tokens(partner.received[0].body)[0] in shown
    assert "example.test" not in shown
    assert "sesame" not in shown


def test_json_is_one_object_a_line_for_every_watcher(watch, gateway, partner):
    watchers = [watch(gateway, "--json") for _ in range(2)]

    gateway.send("/partner/notes", data=f"first line\n{EMAIL}", headers={"Content-Type": "text/plain"})

    for until in watchers:
        assert json.loads(until(tokens(partner.last.body)[0]))["record"]["recipient"] == "partner"


def test_a_refusal_is_shown_with_the_command_that_would_allow_it(watch, gateway_for, make_partner, partner):
    gateway, stranger = gateway_for(partner, 'consent = "required"\n'), make_partner()
    until = watch(gateway)

    gateway.send("/partner/notes", json={"note": EMAIL}, headers={"Maskgate-Subject": "s1"})
    gateway.session.get(f"{stranger.url}/{EMAIL}", proxies={"http": gateway.proxy_url})

    assert "example.test" not in until("maskgate grant add") + until("maskgate recipient add")


@pytest.mark.parametrize("more", [BLOCK_CARDS, 'mode = "observe"\n'], ids=["refused", "observed"])
def test_a_value_that_was_not_masked_is_not_shown(more, watch, gateway_for, partner):
    gateway = gateway_for(partner, more)
    until = watch(gateway)

    gateway.send("/partner/notes", json={"note": f"{CARD} {EMAIL}"})
    gateway.send("/partner/notes", json={"note": IBAN})

    shown = until("iban")
    assert CARD not in shown
    assert EMAIL not in shown


def test_a_held_request_is_not_said_to_have_left(watch, gateway_for, partner):
    gateway = gateway_for(partner, 'review = ["/pay"]\n')
    until = watch(gateway)

    gateway.send("/partner/pay", json={"note": EMAIL})
    gateway.send("/partner/last", "GET")

    shown = until("/last")
    assert "held" in shown and "left in clear" not in shown


def test_a_body_cannot_send_escape_codes_to_the_terminal(watch, gateway):
    until = watch(gateway)

    gateway.send("/partner/notes", data="a\x1b[2Jb the end", headers={"Content-Type": "text/plain"})
    gateway.send("/partner/last", "GET")

    assert "\x1b[2J" not in until("/last")


def test_it_goes_on_after_a_rotation_of_the_master_key(gateway):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([BINARY, "watch"], env=gateway.env, text=True, **pipes) as process:
        deadline = threading.Timer(60, process.kill)
        deadline.start()
        try:
            assert "Watching" in process.stdout.readline()
            gateway.command("key", "rotate")
            gateway.send("/partner/ends-the-feed")
            assert "Watching" in process.stdout.readline()
            gateway.send("/partner/notes")
            assert "support -> partner" in process.stdout.readline()
        finally:
            deadline.cancel()
            process.kill()
