import subprocess
from pathlib import Path

import pytest

from harness.postgres import MASTER_KEY, STORE

from .acts import SETTINGS
from .disk import Disk
from .relay import Relay


@pytest.fixture
def is_long(request):
    return request.config.option.long


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    built, source = tmp_path_factory.mktemp("disk") / "disk.so", Path(__file__).with_name("disk.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-Wall", "-Werror", "-o", built, source, "-ldl"], check=True)
    return built


@pytest.fixture
def disk(library, tmp_path):
    return Disk(library, tmp_path / "plan")


@pytest.fixture
def on_disk(make_gateway, partner, disk):
    """A gateway for the acts, whose state is on `disk`."""
    return make_gateway(SETTINGS.format(url=partner.url), disk.env)


@pytest.fixture
def relay(postgres):
    with Relay(postgres.port) as relay:
        yield relay
        relay.shutdown()


@pytest.fixture
def on_relay(relay, make_gateway, partner, postgres):
    """A gateway for the acts, whose database is behind `relay`."""
    url = postgres.new_url().replace(f":{postgres.port}/", f":{relay.port}/")
    env = {"DATABASE_URL": url, "MASKGATE_MASTER_KEY": MASTER_KEY}
    return make_gateway(SETTINGS.format(url=partner.url) + STORE, env)


@pytest.fixture
def measured(request):
    """Prints figures, which `tests/long` shows."""
    return lambda **figures: print(f"\n{request.node.name}: {figures}")
