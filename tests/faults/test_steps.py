"""Each step of the store fails in turn. An act is whole or absent, and what was answered is never lost."""

from itertools import count

import pytest
import requests

from .acts import ACTS, Exchange
from .evidence import assert_attested, verified_records

each_act = pytest.mark.parametrize("act", ACTS, ids=lambda act: act.__name__.lower())


class Walk:
    def __init__(self, gateway, partner, faults, act):
        self.gateway, self.partner, self.faults, self.act = gateway, partner, faults, act
        self.acts, self.failures = [], 0

    def over(self, sort, way, stride=1, crashes=False):
        """A write in the background can take a step's place, so this goes on until an act has failed."""
        before = self.failures
        for first in range(1, 9):
            numbers = count(1 + (first - 1) % stride, stride)
            while self.step(sort, next(numbers), way, crashes):
                pass
            if self.failures > before:
                return
        pytest.fail(f"a {sort} that was {way} never failed the act")

    def step(self, sort, number, way, crashes):
        """Returns whether the act has such a step."""
        self.acts.append(act := self.act(self.gateway, self.partner, len(self.acts)))
        received = len(self.partner.received)
        self.faults.fail(sort, number, way)
        try:
            reply = act.do()
        except requests.RequestException:
            assert way == "fatal"
            reply = None
        is_reached = self.faults.mend()
        if reply is not None and not reply.ok:
            assert is_reached and (reply.status_code, reply.json()["code"]) == (503, "store_unavailable")
            assert len(self.partner.received) == received + ("the request was sent" in reply.text)
        if is_reached and (crashes or way == "fatal"):
            self.gateway.restart()
        if not reply:
            self.failures += 1
            assert act.is_done() or act.do().ok
        assert act.is_done()
        return is_reached

    def finish(self):
        self.gateway.restart()
        assert all(act.is_done() for act in self.acts)
        records = verified_records(self.gateway)
        assert_attested(self.partner.received, records)
        if self.act is not Exchange:
            assert sum(record["event"] == self.act.event for record in records) == len(self.acts)
        return self.failures


@each_act
def test_a_failed_write_or_sync_on_sqlite(on_disk, partner, disk, act, is_long, measured):
    walk = Walk(on_disk, partner, disk, act)
    for way in ["lost", "saved"]:
        walk.over("write", way, stride=1 if is_long else 13)
        walk.over("sync", way)
    # Recovery finds what was written, whatever the sync was said to have done.
    walk.over("sync", "saved", crashes=True)
    if is_long:
        for sort in ["write", "sync"]:
            walk.over(sort, "fatal")
        walk.over("write", "saved", crashes=True)
        walk.over("write", "full")
    measured(failures=walk.finish())


@each_act
def test_a_cut_connection_to_postgres(on_relay, partner, relay, act, is_long, measured):
    walk = Walk(on_relay, partner, relay, act)
    for way in ["lost", "saved"]:
        walk.over("sync", way)
        if is_long or act is Exchange:
            walk.over("write", way, stride=1 if is_long else 3)
    measured(failures=walk.finish())


@pytest.mark.parametrize("way", ["saved", "fatal"])
def test_a_rotation_that_fails_never_costs_the_state_its_key(on_disk, partner, disk, way, is_long):
    """The gateway makes no write in between, and its crash has SQLite read the write-ahead log again."""
    exchange, failures = Exchange(on_disk, partner, 0), 0
    assert exchange.do().ok
    on_disk.restart()
    for sort in ["sync", "write"] if is_long else ["sync"]:
        # Each rotation that is saved makes the next write more, so the steps may never run out.
        for number in range(1, 150):
            disk.fail(sort, number, way)
            failures += bool(on_disk.command("key", "rotate", check=False).returncode)
            if not disk.mend():
                break
            on_disk.command("audit", "public-key")
            on_disk.restart()
    assert failures and exchange.is_done()
    assert_attested(partner.received, verified_records(on_disk))
