import pytest

from harness.household import KEYS, Home, config


@pytest.fixture
def gateway(make_gateway, partner):
    return make_gateway(config(partner.url), env=KEYS)


@pytest.fixture
def home(gateway):
    return Home(gateway)
