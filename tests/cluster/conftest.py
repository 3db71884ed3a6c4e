import pytest

from harness.postgres import MASTER_KEY, STORE


@pytest.fixture
def make_nodes(gateway_for, partner, postgres):
    """Gateways with state folders of their own, on one new database."""

    def make(count, more="", url=None, **options):
        env = {"DATABASE_URL": url or postgres.new_url(), "MASKGATE_MASTER_KEY": MASTER_KEY}
        env |= options.pop("env", {})
        store = "" if "[store]" in more else STORE
        return [gateway_for(partner, more + store, env=env, **options) for _ in range(count)]

    return make
