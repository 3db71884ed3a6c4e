"""`mode = "observe"` and `tunnel = true` let traffic pass as it is, and say so in the record."""

import gzip
import json

import pytest
import requests

from harness import Reply
from harness.planted import CARD, EMAIL

from .planted import BLOCK_CARDS, with_verdict

OBSERVE = 'mode = "observe"\n'


def test_an_observed_exchange_leaves_unchanged_and_records_what_would_be_masked(gateway_for, partner):
    gateway = gateway_for(partner, OBSERVE)

    reply = gateway.send(f"/partner/notes?to={EMAIL}", json={"note": EMAIL}, headers={"X-Note": EMAIL})

    assert (partner.last.target, partner.last.headers["X-Note"]) == (f"/notes?to={EMAIL}", EMAIL)
    assert partner.last.body == reply.content == reply.request.body
    assert "Maskgate-Key" not in partner.last.headers
    record = gateway.record(reply)
    assert (record["verdict"], record.get("refusal")) == ("observed", None)
    assert {(finding["kind"], finding["action"]) for finding in record["findings"]} == {("email", "token")}
    assert ("sent_hmac" in record, "sent_sha256" in record) == (True, False)
    assert EMAIL not in json.dumps(record)


@pytest.mark.parametrize(
    ("more", "method", "body", "code"),
    [
        (BLOCK_CARDS, "POST", CARD.encode(), "blocked"),
        ("read_only = true\n", "POST", b"hello", "blocked"),
        ("", "PUT", EMAIL.encode(), "blocked"),
        ('consent = "required"\n', "POST", b"hello", "consent_required"),
        ("", "POST", b"\x00\xff\xfe\x01", "unreadable"),
    ],
    ids=["persona", "read only", "overwrite", "consent", "binary"],
)
def test_what_would_be_refused_is_only_recorded(more, method, body, code, gateway_for, partner):
    gateway = gateway_for(partner, OBSERVE + more)

    reply = gateway.send("/partner/notes", method, data=body, headers={"Content-Type": "text/plain"})

    assert (reply.status_code, reply.content, partner.last.body) == (200, body, body)
    assert "Maskgate-Refusal" not in reply.headers
    assert (gateway.record(reply)["verdict"], gateway.record(reply)["refusal"]) == ("observed", code)


def test_a_compressed_body_is_observed_and_still_readable(gateway_for, partner):
    gateway = gateway_for(partner, OBSERVE)
    partner.answer = lambda request: Reply(b"{}")
    body, headers = gzip.compress(EMAIL.encode()), {"Content-Type": "text/plain", "Content-Encoding": "gzip"}

    reply = gateway.send("/partner/notes", data=body, headers=headers)

    assert (partner.last.body, partner.last.headers["Content-Encoding"]) == (body, "gzip")
    assert [finding["kind"] for finding in gateway.record(reply)["findings"]] == ["email"]


def test_observing_lets_no_stranger_in_and_spares_no_other_recipient(gateway_for, make_partner, partner):
    other = make_partner()
    gateway = gateway_for(
        partner, f'{OBSERVE}[recipients.other]\nurl = "{other.url}"\npurposes = ["support"]\n'
    )

    stranger = gateway.send("/partner/notes", json=[EMAIL], headers={"Maskgate-Key": "wrong"})
    gateway.send("/other/notes", json=[EMAIL]).raise_for_status()

    assert (stranger.headers["Maskgate-Refusal"], partner.received) == ("unknown_agent", [])
    assert not other.saw(EMAIL)


def test_a_tunnel_passes_unread_to_a_client_that_pins_the_recipient(make_partner, gateway_for):
    partner = make_partner(tls=True)
    gateway = gateway_for(partner, "tunnel = true\n")

    gateway.session.post(
        partner.url, json=[EMAIL], proxies={"https": gateway.proxy_url}, verify=partner.ca_file
    )

    assert partner.last.json() == [EMAIL]
    [record] = with_verdict(gateway, "forwarded")
    assert (record["recipient"], record["uninspected"], record["findings"]) == ("partner", ["*"], [])


def test_a_tunnel_still_needs_consent(make_partner, gateway_for):
    partner = make_partner(tls=True)
    gateway = gateway_for(partner, 'tunnel = true\nconsent = "required"\n')

    with pytest.raises(requests.ConnectionError):
        gateway.session.post(partner.url, proxies={"https": gateway.proxy_url}, verify=partner.ca_file)

    assert partner.connections == 0


def test_a_command_under_run_trusts_a_tunnelled_recipient(program, make_partner, gateway_for):
    partner = make_partner(tls=True)
    gateway = gateway_for(partner, "tunnel = true\n", start=False)

    done = gateway.command("run", "--", program("curl"), "-sf", "--data-binary", EMAIL, partner.url)

    assert done.stdout == partner.last.body.decode() == EMAIL
    assert "no traffic" not in done.stderr
