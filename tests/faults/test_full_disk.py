"""On a full disk everything is refused, and the gateway goes on by itself once there is room."""

import resource
from contextlib import contextmanager

import pytest

from .acts import ACTS, Exchange
from .evidence import assert_attested, verified_records


@pytest.fixture(params=["no space", "file size limit"])
def full(request, on_disk, disk):
    """The kernel's own limit also cuts a write in the middle, and stops the gateway's log."""

    @contextmanager
    def no_space():
        disk.fail("write", 1, "full")
        yield
        disk.mend()

    @contextmanager
    def file_size_limit():
        old = resource.prlimit(on_disk.process.pid, resource.RLIMIT_FSIZE, (10, resource.RLIM_INFINITY))
        yield
        resource.prlimit(on_disk.process.pid, resource.RLIMIT_FSIZE, old)

    return no_space if request.param == "no space" else file_size_limit


def test_every_act_is_refused_until_there_is_room(on_disk, partner, full):
    acts = [act(on_disk, partner, number) for number, act in enumerate(ACTS)]
    with full():
        for reply in [act.do() for act in acts * 2]:
            assert (reply.status_code, reply.json()["code"]) == (503, "store_unavailable")
        assert [on_disk.admin("GET", route).status_code for route in ["/healthz", "/readyz"]] == [200, 503]
    assert partner.connections == 0
    assert on_disk.admin("GET", "/readyz").ok
    for act in acts:
        assert not act.is_done() and act.do().ok
    on_disk.restart()
    assert all(act.is_done() for act in acts)
    assert_attested(partner.received, verified_records(on_disk))


@pytest.mark.parametrize("way", ["full", "fatal"])
def test_a_first_start_that_fails_at_any_step_does_not_hinder_the_next(
    gateway_for, partner, disk, way, is_long
):
    for number in range(1, 1000, 1 if is_long else 61):
        gateway = gateway_for(partner, env=disk.env, start=False)
        disk.fail("write", number, way)
        gateway.command("ca", check=False)
        if not disk.mend():
            break
        exchange = Exchange(gateway.start(), partner, number)
        assert exchange.do().ok and exchange.is_done()
        gateway.kill()
    assert number > 1
