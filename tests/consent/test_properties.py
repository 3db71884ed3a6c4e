"""What must hold for any value, and under any timing."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.planted import ADDRESS


@pytest.mark.parametrize("persona", ["assistant", "partner", "dataset"])
def test_two_recipients_masks_for_a_value_never_match(make_gateway, partner, persona):
    dice, names = random.Random(1), [f"r{number}" for number in range(6)]
    own = f'[personas.own]\nextends = "{persona}"\n' + (
        'ip = "pseudonym"\ndate_of_birth = "pseudonym"\n' if persona == "dataset" else ""
    )
    gateway = make_gateway(
        own
        + "".join(
            f'[recipients.{name}]\nurl = "{partner.url}/{name}"\npurposes = ["p"]\npersona = "own"\n'
            for name in names
        )
    )
    body = {
        "ip": [f"81.2.{dice.randrange(256)}.{dice.randrange(1, 255)}" for _ in range(300)],
        "dob": [
            f"19{dice.randrange(50, 99)}-{dice.randrange(1, 13):02}-{dice.randrange(1, 29):02}"
            for _ in range(300)
        ],
        "phone": [f"+44 161 555 {dice.randrange(10_000):04}" for _ in range(300)],
        "email": [f"u{dice.randrange(10**6)}@example.test" for _ in range(100)],
        "first_name": ["".join(dice.choices("aeioulmnrst", k=7)).title() for _ in range(100)],
    }
    with ThreadPoolExecutor(len(names)) as pool:
        replies = list(pool.map(lambda name: gateway.send(f"/{name}/", json=body), names))

    assert persona == "dataset" or [reply.json() for reply in replies] == [body] * len(names)
    for field, values in body.items():
        for value, *masks in zip(
            values, *(request.json()[field] for request in partner.received), strict=True
        ):
            assert len({value, *masks}) == len(names) + 1


@pytest.mark.parametrize("route", ["api", "command"])
def test_no_exchange_that_starts_after_a_withdrawal_returned_carries_the_value(gateway_for, partner, route):
    gateway = gateway_for(partner, 'accepts = ["address"]')
    is_done, withdrawals = threading.Event(), [0]

    def load(_):
        """Each request says how many withdrawals had returned when it started."""
        while not is_done.is_set():
            number = withdrawals[0]
            reply = gateway.send(
                f"/partner/{number}", json=[ADDRESS], headers={"Maskgate-Subject": f"s{number - 1}"}
            )
            assert reply.ok
            gateway.send("/partner/live", json=[ADDRESS], headers={"Maskgate-Subject": f"s{number}"})

    def clear(target):
        return [
            ADDRESS.encode() in request.body for request in list(partner.received) if request.target == target
        ]

    with ThreadPoolExecutor(8) as pool:
        loads = pool.map(load, range(8))
        try:
            for number in range(10):
                gateway.register(f"s{number}", address=ADDRESS)
                grant, before = gateway.grant(f"s{number}", "address"), sum(clear("/live"))
                while sum(clear("/live")) < before + 16:
                    time.sleep(0.005)
                if route == "api":
                    gateway.admin("DELETE", f"/v1/grants/{grant}")
                else:
                    gateway.command("grant", "withdraw", grant)
                withdrawals[0] += 1
        finally:
            is_done.set()
        list(loads)

    after = [is_clear for number in range(1, 11) for is_clear in clear(f"/{number}")]
    assert len(after) > 100 and not any(after)
