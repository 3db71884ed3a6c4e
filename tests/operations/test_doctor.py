"""`doctor` and `check` name each fault with its fix."""

import datetime
import json

import pytest

from .support import authority, edit


def doctor(gateway, *options):
    done = gateway.command("doctor", "--json", *options, check=False)
    found = {item["name"]: f"{item['result']}: {item['detail']}" for item in json.loads(done.stdout)["items"]}
    assert (done.returncode != 0) == any(line.startswith("fail") for line in found.values())
    return found


def test_a_sound_installation_passes_and_no_recipient_is_dialled(gateway, partner):
    assert "ok    gateway: it runs, and is ready" in gateway.command("doctor").stdout
    assert not partner.connections


def test_an_edit_that_is_not_loaded_is_noticed(gateway):
    edit(gateway, '["support"]', '["sales"]')
    assert doctor(gateway)["gateway"].startswith("warn: it has not loaded")
    gateway.admin("POST", "/v1/reload")
    assert doctor(gateway)["gateway"].startswith("ok")


def test_a_taken_port_open_files_and_an_unread_variable_are_noticed(gateway, partner):
    gateway.stop()
    edit(gateway, 'admin = "127.0.0.1:0"', f'admin = "{authority(partner.url)}"')
    gateway.config.chmod(0o666)
    gateway.env["HTTPS_PROXY"] = partner.url

    found = doctor(gateway)
    assert found["gateway"].startswith("fail") and "`listen.admin`" in found["gateway"]
    assert found["file modes"].startswith("fail") and "chmod o-w" in found["file modes"]
    assert found["outbound"].startswith("warn") and "`outbound.proxy`" in found["outbound"]


@pytest.mark.parametrize(("days", "verdict"), [(-1, "fail: it expired"), (3, "warn"), (90, "ok")])
def test_a_certificate_near_its_end_is_noticed(make_gateway, certificates, days, verdict):
    end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(days)
    gateway = make_gateway(certificates.table("admin", not_after=end))
    assert doctor(gateway)["certificate of the admin listener"].startswith(verdict)


def test_connect_tries_each_recipient_and_sends_nothing(gateway_for, make_partner):
    trusted, unknown = make_partner(tls=True), make_partner(tls=True)
    gateway = gateway_for(trusted, f'[recipients.unknown]\nurl = "{unknown.url}"\npurposes = ["support"]')

    found = doctor(gateway, "--connect")
    assert found["recipient partner"].startswith("ok")
    assert found["recipient unknown"].startswith("fail") and "certificate" in found["recipient unknown"]
    assert not trusted.received


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("burst = 5", "add `per_minute`"),
        ("concurrent = 0", "from 1 to"),
        ('certificate = "a.test"', "give `tls.proxy.client_ca_file`"),
        ('[tls.proxy]\ncert_file = "CERT"', "give both"),
        ('[tls.proxy]\ncert_file = "CERT"\nkey_file = "CERT"', "no unencrypted private key"),
        ('[tls.proxy]\ncert_file = "CERT"\nkey_file = "KEY"\nends_in_front = true', "remove one of the two"),
        ('[tls.admin]\ncert_file = "CERT"\nkey_file = "KEY"\nclient_ca_file = "CERT"', "only `[tls.proxy]`"),
        ('[tls.consent]\ncert_file = "CERT"\nkey_file = "KEY"', "the consent page is off"),
        ('[timeouts]\nidle = "1m"', "longer than `timeouts.reply`"),
        ('[timeouts]\ndrain = "soon"', "write a span"),
        ('[outbound]\nproxy = "http://user:hunter2@proxy.test:3128"', "`credential_env`"),
        ('[outbound]\nproxy = "http://localhost:8780"', "the gateway's own address"),
        ('[outbound]\nproxy = "http://proxy.test"\ndirect = ["10.0.0.0/8"]', "write a host"),
        ('[traces]\nurl = "http://collector.test:4318"', "/v1/traces"),
        ('[traces]\nurl = "http://collector.test/v1/traces"\nsample = 2.0', "from 0 to 1"),
        (
            '[recipients.web]\nurl = "*"\npurposes = ["a"]\n'
            'client_cert_file = "CERT"\nclient_key_file = "KEY"',
            "only to a declared https host",
        ),
    ],
)
def test_a_wrong_setting_names_its_line_and_fix(make_gateway, certificates, config, words):
    cert, key = certificates.issue("any", "a.test")
    gateway = make_gateway(config.replace('"CERT"', f'"{cert}"').replace('"KEY"', f'"{key}"'), start=False)
    edit(gateway, 'proxy = "127.0.0.1:0"', 'proxy = "127.0.0.1:8780"')
    error = gateway.command("check", check=False).stderr
    assert words in error and "maskgate.toml:" in error and "hunter2" not in error
