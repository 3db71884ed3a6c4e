"""CONNECT, the local CA, and the certificates of partners."""

import ssl
import subprocess
from datetime import UTC, datetime

import pytest
from cryptography import x509

from harness import TOKEN, refusal
from harness.planted import EMAIL
from harness.sockets import ask, tunnel


def post(connection, host, target="/"):
    head = [f"POST {target} HTTP/1.1", f"Host: {host}", f"Content-Length: {len(EMAIL)}"]
    return ask(connection, *head, body=EMAIL.encode())


def leaf_for(gateway, host, port):
    with tunnel(gateway, f"{host}:{port}", server_name=host) as connection:
        return connection.getpeercert(binary_form=True)


def extensions(certificate):
    return {type(extension.value) for extension in certificate.extensions}


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_certificates_pass_strict_checks(gateway, partner, program, tmp_path, host):
    leaf = leaf_for(gateway, host, partner.port)
    authority = x509.load_pem_x509_certificate(gateway.ca_file().read_bytes())
    assert extensions(authority) >= {x509.SubjectKeyIdentifier, x509.KeyUsage, x509.BasicConstraints}
    needed = {x509.AuthorityKeyIdentifier, x509.SubjectAlternativeName}
    assert extensions(x509.load_der_x509_certificate(leaf)) >= needed

    (tmp_path / "leaf.pem").write_text(ssl.DER_cert_to_PEM_cert(leaf))
    strict = ["verify", "-x509_strict", "-purpose", "sslserver", "-CAfile", gateway.ca_file(), "leaf.pem"]
    verified = subprocess.run([program("openssl"), *strict], cwd=tmp_path, capture_output=True, text=True)
    assert verified.stdout == "leaf.pem: OK\n", verified.stderr


def test_leaves_are_cached_and_the_ca_outlives_a_restart(gateway, partner):
    assert leaf_for(gateway, "localhost", partner.port) == leaf_for(gateway, "localhost", partner.port)
    gateway.restart()
    assert leaf_for(gateway, "localhost", partner.port)
    assert gateway.command("ca").stdout == gateway.ca_file().read_text()
    assert "PRIVATE" not in gateway.ca_file().read_text()


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
def test_every_request_in_a_tunnel_is_an_exchange(gateway_for, make_partner, tls):
    partner = make_partner(tls=tls)
    gateway, host = gateway_for(partner), f"127.0.0.1:{partner.port}"
    attestations = set()
    with tunnel(gateway, host, server_name="127.0.0.1" if tls else None) as connection:
        for _ in range(3):
            reply = post(connection, host)
            assert reply.read() == EMAIL.encode()
            assert TOKEN.fullmatch(partner.last.body.decode())
            attestations.add(reply.headers["Maskgate-Attestation"])
    assert len(attestations) == 3


def test_absolute_form_http_is_an_exchange(gateway, partner):
    assert gateway.forward(f"{partner.url}/notes?page=2", json=[EMAIL]).json() == [EMAIL]
    assert partner.last.target == "/notes?page=2"
    assert not partner.saw(EMAIL)
    assert "Proxy-Authorization" not in partner.last.headers


def test_requests_inherit_the_subject_that_their_tunnel_names(gateway, partner):
    pseudonym, host = gateway.register("c1"), f"127.0.0.1:{partner.port}"
    with tunnel(gateway, host, "Maskgate-Subject: c1") as connection:
        assert gateway.record(post(connection, host))["subject"] == pseudonym


@pytest.mark.parametrize(
    ("server_name", "host", "target"),
    [
        ("localhost", "127.0.0.1:{port}", "/"),
        ("localhost", "localhost:{port}", "/"),
        ("127.0.0.1", "localhost:{port}", "/"),
        ("127.0.0.1", "127.0.0.1:{other}", "/"),
        ("127.0.0.1", "127.0.0.1:{port}", "https://127.0.0.1:{other}/"),
        ("127.0.0.1", "127.0.0.1:{port}\r\nHost: localhost:{port}", "/"),
    ],
)
def test_tunnel_server_name_and_host_must_agree(gateway_for, make_partner, server_name, host, target):
    partner, other = make_partner(tls=True), make_partner(tls=True)
    declared = {"named": f"https://localhost:{partner.port}", "other": other.url}
    tables = (
        f'[recipients.{name}]\nurl = "{url}"\npurposes = ["support"]\n' for name, url in declared.items()
    )
    gateway, ports = gateway_for(partner, "".join(tables)), {"port": partner.port, "other": other.port}
    with tunnel(gateway, f"127.0.0.1:{partner.port}", server_name=server_name) as connection:
        reply = post(connection, host.format(**ports), target.format(**ports))
    assert refusal(reply) == "unknown_recipient"
    assert partner.connections == other.connections == 0


def test_an_undeclared_host_is_refused_inside_the_tunnel(gateway, make_partner):
    stranger = make_partner(tls=True)
    reply = gateway.forward(stranger.url, json=[EMAIL])
    assert refusal(reply) == "unknown_recipient"
    assert "maskgate recipient add" in reply.json()["detail"]
    assert stranger.connections == 0


def test_a_tunnel_does_not_outlive_its_agent(gateway, partner):
    host = f"127.0.0.1:{partner.port}"
    with tunnel(gateway, host) as connection:
        assert post(connection, host).read() == EMAIL.encode()
        gateway.command("agent", "remove", "support")
        assert refusal(post(connection, host)) == "unknown_agent"
    assert len(partner.received) == 1


@pytest.mark.parametrize(
    "leaf",
    [
        {"names": ["elsewhere.example.test"]},
        {"not_before": datetime(2001, 1, 1, tzinfo=UTC), "not_after": datetime(2002, 1, 1, tzinfo=UTC)},
    ],
    ids=["another name", "expired"],
)
def test_a_partner_with_a_wrong_certificate_gets_nothing(gateway_for, make_partner, leaf):
    partner = make_partner(tls=True, **leaf)
    gateway = gateway_for(partner)
    for reply in gateway.send("/partner", json=[EMAIL]), gateway.forward(partner.url, json=[EMAIL]):
        assert (reply.status_code, refusal(reply)) == (502, "upstream_failed")
        assert "certificate" in reply.json()["detail"]
    assert partner.received == []


def test_an_extra_root_is_trusted_for_its_own_recipient_only(gateway_for, make_partner):
    partner = make_partner(tls=True)
    gateway = gateway_for(partner, f'[recipients.other]\nurl = "{partner.url}/other"\npurposes = ["support"]')
    assert gateway.send("/partner", json=[]).ok
    reply = gateway.send("/other", json=[EMAIL])
    assert refusal(reply) == "upstream_failed"
    assert "certificate" in reply.json()["detail"]
    assert len(partner.received) == 1
