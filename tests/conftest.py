import os
import shutil
import subprocess
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from harness import Gateway, Partner, echo
from harness.attaching import WAYS, send_file
from harness.postgres import MASTER_KEY, STORE, Postgres, programs

SHARED = Path(__file__).parents[2] / "shared"


def pytest_addoption(parser):
    parser.addoption("--store", choices=["sqlite", "postgres"], default="sqlite", help="what gateways run on")
    parser.addoption("--long", action="store_true", help="run the long forms of the tests of faults")


def fail_a_skip_in_ci(report):
    """CI has every client and all the data, so a skip there is a test that has stopped running."""
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"no test may be skipped in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_a_skip_in_ci((yield))


@pytest.fixture
def program():
    """Finds an outside client, or skips the test."""
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture
def faketime(program):
    """The variable under which a process takes its clock from `FAKETIME`."""
    library = subprocess.check_output([program("faketime"), "-m", "now", "printenv", "LD_PRELOAD"], text=True)
    return {"LD_PRELOAD": library.strip()}


@pytest.fixture
def make_partner(tmp_path):
    partners = []

    def make(answer=echo, tls=False, **leaf):
        partners.append(Partner(answer, tmp_path / f"partner-{len(partners)}.pem" if tls else None, **leaf))
        return partners[-1]

    yield make
    for partner in partners:
        partner.close()


@pytest.fixture(scope="session")
def postgres():
    server = Postgres(programs() or pytest.skip("PostgreSQL is not installed"))
    yield server
    server.close()


@pytest.fixture
def make_gateway(tmp_path, request):
    gateways = []

    def make(config, env=None, start=True, listen=""):
        if request.config.option.store == "postgres" and "[store]" not in config:
            url = request.getfixturevalue("postgres").new_url()
            config, env = (
                config + STORE,
                {"DATABASE_URL": url, "MASKGATE_MASTER_KEY": MASTER_KEY, **(env or {})},
            )
        gateways.append(Gateway(tmp_path / f"gateway-{len(gateways)}", config, env, listen))
        return gateways[-1].start() if start else gateways[-1]

    yield make
    with ExitStack() as stops:
        for gateway in gateways:
            stops.callback(gateway.stop)


@pytest.fixture
def partner(make_partner):
    return make_partner()


@pytest.fixture
def gateway_for(make_gateway):
    """Starts a gateway whose recipient `partner` is the given one. `more` goes on in its table."""

    def make(partner, more="", **options):
        trust = f'ca_file = "{partner.ca_file}"' if partner.ca_file else ""
        table = f'[recipients.partner]\nurl = "{partner.url}"\npurposes = ["support"]\n{trust}\n'
        return make_gateway(table + more, **options)

    return make


@pytest.fixture
def gateway(gateway_for, partner):
    return gateway_for(partner)


@pytest.fixture(params=WAYS)
def attach(request, partner):
    """Sends a file in each way that there is."""
    return partial(send_file, request.param, partner)


@pytest.fixture
def outside_data():
    """Public test data that is kept beside the project."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the outside test data is not beside this checkout")
    return SHARED / "data"


@pytest.fixture
def browser(program):
    """A page in headless Chromium."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program("chromium"))
        yield chromium.new_context(locale="en-GB").new_page()
        chromium.close()
