"""`kill -9` under load."""

import random
import time
from contextlib import suppress

import requests

from harness.auditor import Auditor, eventually

from .evidence import assert_attested, assert_restorable, verified_records
from .load import document, original, repeating


def test_all_that_left_is_attested_and_restores(gateway, partner, is_long, measured):
    auditor, dice, rounds = Auditor(gateway), random.Random(0), 200 if is_long else 5
    checkpoints, registered = [], []

    def exchange(number):
        with suppress(requests.RequestException):
            assert gateway.send("/partner", json=document(number)).json() == document(number)

    def act(number):
        with suppress(requests.RequestException):
            gateway.register(f"c{number}", email=f"c{number}@example.test")
            registered.append(f"c{number}")
        time.sleep(0.05)

    for _ in range(rounds):
        start = len(partner.received)
        with repeating(*[exchange] * 8, act):
            eventually(lambda start=start: len(partner.received) > start + 8)
            time.sleep(dice.uniform(0, 0.3))
            checkpoints.append(auditor.checkpoint())
            gateway.kill()
        gateway.start()
        # At once, since a later request could store a lost value again.
        assert_restorable(gateway, partner.received[start:], original)

    assert_attested(partner.received, verified_records(gateway))
    assert_restorable(gateway, partner.received, original)
    export = auditor.export()
    assert not any(auditor.fault(export, "--since", one) for one in checkpoints[:: max(1, rounds // 20)])
    assert registered and all(gateway.admin("GET", f"/v1/subjects/{one}").ok for one in registered)
    measured(rounds=rounds, requests=len(partner.received), subjects=len(registered))
