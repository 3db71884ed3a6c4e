"""TLS on the listeners, and client certificates from agents and toward recipients."""

import json
import ssl
import subprocess

import pytest
import requests

from harness import AGENT_KEY, BINARY, TOKEN, Reply, refusal
from harness.planted import EMAIL

from .support import Certificates, edit, eventually, metric

NAME = "spiffe://shop.example/support"


@pytest.fixture
def secure(limited, partner, certificates):
    def make(agent="", more="", to=partner, **options):
        tables = certificates.table("admin") + certificates.table("proxy")
        gateway = limited(to, agent, f'{more}\n{tables}client_ca_file = "{certificates.ca_file}"', **options)
        gateway.session.verify = certificates.ca_file
        return gateway

    return make


def test_every_listener_speaks_only_tls(secure, partner, certificates):
    gateway = secure(more=certificates.table("consent"), listen='consent = "127.0.0.1:0"')
    assert gateway.send("/partner", json=[EMAIL]).json() == [EMAIL]
    assert TOKEN.fullmatch(partner.last.json()[0])
    gateway.register("quinn", email=EMAIL)
    link = gateway.admin("POST", f"/v1/grants/{gateway.grant('quinn')}/link").json()["url"]
    assert "Withdraw" in gateway.session.get(link).text

    for url in (gateway.url, gateway.admin_url, link):
        with pytest.raises(requests.ConnectionError):
            gateway.session.get(url.replace("https:", "http:"), timeout=10)
    eventually(lambda: metric(gateway, "failed_handshakes_total") == 3)


@pytest.mark.parametrize("ends", ["here", "in front"])
def test_a_redirect_leads_back_by_https(secure, gateway_for, partner, ends):
    partner.answer = lambda _: Reply(status=302, headers=[("Location", "/next")])
    gateway = secure() if ends == "here" else gateway_for(partner, "[tls.proxy]\nends_in_front = true")
    expected = gateway.url.replace("http:", "https:") + "/partner/next"
    assert gateway.send("/partner").headers["Location"] == expected


def test_curl_uses_http2_and_the_forward_proxy_with_only_a_certificate(
    secure, make_partner, certificates, program
):
    partner = make_partner(tls=True)
    gateway = secure(f'certificate = "{NAME}"', f'ca_file = "{partner.ca_file}"', partner, start=False)
    edit(gateway, 'key_env = "AGENT_KEY"', "")
    gateway.start()
    cert, key = certificates.issue_for_uri("agent", NAME)

    def curl(*arguments):
        command = [program("curl"), "-sS", "-d", EMAIL, "-w", " %{http_version}", *map(str, arguments)]
        return subprocess.run(command, env=gateway.env, capture_output=True, text=True, timeout=60).stdout

    trust = certificates.ca_file
    assert curl("--cacert", trust, "--cert", cert, "--key", key, f"{gateway.url}/partner") == f"{EMAIL} 2"
    proxy = ["-x", gateway.url, "--proxy-cacert", trust, "--cacert", gateway.ca_file(), partner.url]
    assert curl(*proxy, "--proxy-cert", cert, "--proxy-key", key) == f"{EMAIL} 2"
    assert EMAIL not in curl(*proxy)
    assert len(partner.received) == 2 and not partner.saw(EMAIL)


def test_an_agent_with_a_key_and_a_certificate_needs_both(secure, partner, certificates, tmp_path):
    gateway = secure('certificate = "Support.Shop.Example"')
    own = certificates.issue("own", "support.shop.example")
    other = certificates.issue("other", "billing.shop.example", common_name="support.shop.example")

    assert refusal(gateway.send("/partner")) == "unknown_agent"
    assert refusal(gateway.send("/partner", cert=other)) == "unknown_agent"
    assert refusal(gateway.send("/partner", cert=own, headers={"Maskgate-Key": None})) == "unknown_agent"
    with pytest.raises(requests.ConnectionError):
        gateway.send("/partner", cert=Certificates(tmp_path / "foreign").issue("own", "support.shop.example"))
    assert not partner.received
    assert gateway.record(gateway.send("/partner", cert=own))["agent"] == "support"

    edit(gateway, "Support.Shop", "new.shop")
    assert gateway.admin("POST", "/v1/reload").ok
    assert refusal(gateway.send("/partner", cert=own)) == "unknown_agent"


def test_a_reload_takes_a_renewed_certificate_and_keeps_the_old_beside_a_broken_one(secure, certificates):
    gateway = secure()

    def shown():
        return ssl.get_server_certificate(("127.0.0.1", int(gateway.url.rpartition(":")[2])), timeout=10)

    first, (_, key) = shown(), certificates.issue("proxy", "127.0.0.1")
    assert gateway.admin("POST", "/v1/reload").ok
    renewed = shown()
    assert renewed != first

    edit(gateway, key, certificates.issue("unrelated", "127.0.0.1")[1])
    assert "belongs to another certificate" in gateway.admin("POST", "/v1/reload").json()["detail"]
    gateway.command("agent", "add", "another")
    assert gateway.send("/partner").ok and shown() == renewed


def test_run_and_watch_work_beside_listeners_that_speak_tls(secure, partner, program):
    gateway = secure(f'certificate = "{NAME}"')
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([BINARY, "watch", "--json"], env=gateway.env, **pipes) as watch:
        try:
            assert "Watching" in watch.stderr.readline()
            assert (
                gateway.command("run", "--", program("curl"), "-s", "-d", EMAIL, partner.url).stdout == EMAIL
            )
            assert json.loads(watch.stdout.readline())["record"]["agent"] == "support"
        finally:
            watch.kill()
    assert not partner.saw(EMAIL)


def test_only_the_recipient_that_has_a_certificate_is_shown_it(gateway_for, make_partner, certificates):
    partner = make_partner(tls=True)
    partner.context.verify_mode = ssl.CERT_REQUIRED
    partner.context.load_verify_locations(certificates.ca_file)
    cert, key = certificates.issue("gateway", "gateway.shop.example")
    more = f"""client_cert_file = "{cert}"
        client_key_file = "{key}"
        [recipients.neighbour]
        url = "{partner.url}/neighbour"
        ca_file = "{partner.ca_file}"
        purposes = ["support"]"""
    gateway = gateway_for(partner, more)

    assert gateway.send("/partner", json=[EMAIL]).json() == [EMAIL]
    assert refusal(gateway.send("/neighbour")) == "upstream_failed"
    assert len(partner.received) == 1


@pytest.mark.parametrize("listener", ["proxy", "admin", "consent"])
def test_a_listener_beyond_loopback_needs_tls_or_a_statement(make_gateway, certificates, listener):
    def check(more):
        gateway = make_gateway(
            more, start=False, listen='consent = "127.0.0.1:0"\npublic_url = "https://a.test"'
        )
        edit(gateway, f'{listener} = "127.0.0.1:0"', f'{listener} = "0.0.0.0:0"')
        return gateway.command("check", check=False)

    assert f"under `[tls.{listener}]`, give a `cert_file`" in check("").stderr
    assert check(f"[tls.{listener}]\nends_in_front = false").returncode == 1
    assert check(f"[tls.{listener}]\nends_in_front = true").returncode == 0
    assert check(certificates.table(listener)).returncode == 0


def test_a_key_serves_an_agent_that_names_no_certificate(secure):
    gateway = secure()
    assert gateway.send("/partner").ok
    assert refusal(gateway.send("/partner", headers={"Maskgate-Key": AGENT_KEY[1:]})) == "unknown_agent"
    assert refusal(gateway.send("/partner", headers={"Maskgate-Key": None})) == "unknown_agent"
