"""Recipients are reached through a corporate proxy, and only where the configuration names one."""

import base64

import pytest

from harness import refusal, sockets
from harness.planted import EMAIL

from .support import CorporateProxy, authority

PAIR = "gateway:proxy-password"


@pytest.fixture
def corporate():
    with CorporateProxy() as proxy:
        yield proxy
        proxy.shutdown()


@pytest.fixture
def behind(make_gateway, corporate):
    def make(url, recipient="", outbound="direct = []", **options):
        config = f"""recipients = ["partner"]
            [recipients.partner]
            url = "{url}"
            purposes = ["support"]
            {recipient}
            [outbound]
            proxy = "{corporate.url}"
            credential_env = "PROXY_PAIR"
            {outbound}"""
        return make_gateway(config, env={"PROXY_PAIR": PAIR}, **options)

    return make


@pytest.mark.parametrize("tls", [False, True])
def test_the_proxy_is_given_the_checked_address_and_its_credential(behind, corporate, make_partner, tls):
    partner = make_partner(tls=tls, names=["localhost"])
    gateway = behind(partner.url.replace("127.0.0.1", "localhost"), f'ca_file = "{partner.ca_file}"' * tls)

    assert gateway.send("/partner", json=[EMAIL]).json() == [EMAIL]
    assert corporate.targets and corporate.targets <= {f"127.0.0.1:{partner.port}", f"[::1]:{partner.port}"}
    encoded = base64.b64encode(PAIR.encode()).decode()
    assert f"Proxy-Authorization: Basic {encoded}" in corporate.heads[0]
    assert not partner.saw(encoded) and not partner.saw(EMAIL)


# No resolver is asked about a label that long.
@pytest.mark.parametrize("host", ["localhost", "a" * 64 + ".test"])
def test_a_proxy_that_resolves_names_is_given_the_name(behind, corporate, partner, host):
    gateway = behind(f"http://{host}:{partner.port}", outbound="direct = []\nresolves_names = true")
    assert gateway.send("/partner").ok
    assert corporate.targets == {f"{host}:{partner.port}"}


@pytest.mark.parametrize("resolves", ["true", "false"])
@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_a_private_address_is_refused_before_the_proxy_is_asked(behind, corporate, partner, resolves, host):
    gateway = behind("*", outbound=f"direct = []\nresolves_names = {resolves}")
    assert "private = true" in gateway.forward(f"http://{host}:{partner.port}").text
    assert not corporate.heads and not partner.connections


def test_an_unread_tunnel_goes_through_it_too(behind, corporate, partner):
    gateway, host = behind(partner.url, "tunnel = true"), authority(partner.url)
    with sockets.tunnel(gateway, host) as tunnel:
        assert sockets.ask(tunnel, "GET / HTTP/1.1", f"Host: {host}").status == 200
    assert corporate.targets == {host}


def test_loopback_is_direct_by_default(behind, corporate, partner):
    assert behind(partner.url, outbound="").send("/partner").ok
    assert not corporate.heads


def test_a_proxy_that_refuses_is_named_and_not_gone_round(behind, corporate, partner):
    corporate.status = 407
    reply = behind(partner.url).send("/partner")
    assert refusal(reply) == "upstream_failed"
    assert "outbound proxy" in reply.text and "authorization required" in reply.text
    assert not partner.connections


def test_the_gateway_of_a_run_ignores_proxy_variables(gateway_for, corporate, partner, program):
    variables = dict.fromkeys(["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "ALL_PROXY"], corporate.url)
    gateway = gateway_for(partner, env=variables, start=False)
    assert gateway.command("run", "--", program("curl"), "-s", "-d", EMAIL, partner.url).stdout == EMAIL
    assert not corporate.heads and not partner.saw(EMAIL)


def test_a_run_goes_through_the_proxy_without_its_password(behind, corporate, partner, program):
    script = f'{program("curl")} -s -d {EMAIL} {partner.url}; echo " ${{PROXY_PAIR-removed}}"'
    assert (
        behind(partner.url, start=False).command("run", "--", "sh", "-c", script).stdout
        == f"{EMAIL} removed\n"
    )
    assert len(corporate.heads) == 1
