import pytest

from harness import Gateway, Partner, shop
from harness.console import Console


@pytest.fixture
def gateway(make_gateway, partner):
    return make_gateway(shop.config(partner), env=shop.ENV, listen=shop.LISTEN)


@pytest.fixture(scope="module")
def shared_gateway(tmp_path_factory):
    """For tests that do not mind what others have left in it."""
    partner = Partner()
    gateway = Gateway(tmp_path_factory.mktemp("gateway"), shop.config(partner), shop.ENV, shop.LISTEN)
    yield gateway.start()
    gateway.stop()
    partner.close()


@pytest.fixture
def console(browser, gateway):
    """A test fails if the page throws, breaks its content policy, or calls anything but the gateway."""
    console = Console(browser, gateway)
    yield console
    assert console.faults == []
