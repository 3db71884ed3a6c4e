"""`/_maskgate/mask` and `/_maskgate/restore` give the proxy's decision, vault and attestation."""

import hashlib
import json

import pytest

from harness import refusal
from harness.planted import CARD, EMAIL

from .planted import AWKWARD, BLOCK_CARDS, TERMS, token_for, tokens

MASK, RESTORE = "/_maskgate/mask?recipient=partner", "/_maskgate/restore?recipient=partner"


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("application/json", json.dumps({"to": EMAIL, "about": AWKWARD})),
        ("text/plain", f"Write to {EMAIL} about {AWKWARD}"),
        ("text/csv", f"id,mail\r\n1,{EMAIL}\r\n"),
        ("application/xml", f"<to>{EMAIL}</to>"),
    ],
    ids=["json", "text", "csv", "xml"],
)
def test_a_body_is_masked_as_the_proxy_would_and_restored(content_type, body, gateway_for, partner):
    gateway, headers = gateway_for(partner, TERMS), {"Content-Type": content_type}

    masked = gateway.send(MASK, data=body, headers=headers)
    gateway.restart()
    restored = gateway.send(RESTORE, data=masked.content, headers=headers)

    assert (restored.text, masked.headers["Content-Type"], partner.connections) == (body, content_type, 0)
    assert gateway.record(restored)["recipient"] == "partner"
    assert gateway.record(masked)["sent_sha256"] == hashlib.sha256(masked.content).hexdigest()
    proxied = gateway.send("/partner/notes", data=body, headers=headers)
    assert masked.content == partner.last.body != body.encode()
    assert gateway.record(masked)["findings"] == gateway.record(proxied)["findings"]


def test_a_mask_restores_only_in_its_own_scope(gateway_for, partner):
    more = f'[recipients.other]\nurl = "{partner.url}/other"\npurposes = ["support"]\n'
    more += '[agents.second]\nkey_env = "SECOND"\n'
    gateway = gateway_for(partner, more, env={"SECOND": "key-of-the-second-agent"})
    body = [token_for(gateway, partner, EMAIL)]

    assert gateway.send(RESTORE, json=body).json() == [EMAIL]
    assert gateway.send("/_maskgate/restore?recipient=other", json=body).json() == body
    assert (
        gateway.send(RESTORE, json=body, headers={"Maskgate-Key": "key-of-the-second-agent"}).json() == body
    )
    assert gateway.send(RESTORE, json=body, headers={"Maskgate-Subject": "s2"}).json() == body


@pytest.mark.parametrize(
    ("more", "path", "headers", "code"),
    [
        (BLOCK_CARDS, MASK, {}, "blocked"),
        ('consent = "required"\n', MASK, {"Maskgate-Subject": "s1"}, "consent_required"),
        ("", MASK, {"Maskgate-Purpose": "marketing"}, "purpose_not_declared"),
        ("", MASK, {"Maskgate-Key": "wrong"}, "unknown_agent"),
        ("", RESTORE, {"Maskgate-Key": "wrong"}, "unknown_agent"),
        ("", "/_maskgate/mask?recipient=nobody", {}, "unknown_recipient"),
        ("", "/_maskgate/restore", {}, "unknown_recipient"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isidentifier() else "",
)
def test_what_the_proxy_refuses_is_refused(more, path, headers, code, gateway_for, partner):
    reply = gateway_for(partner, more).send(path, json=[CARD], headers=headers)

    assert (reply.ok, refusal(reply), tokens(reply.text)) == (False, code, [])


def test_a_recipients_credential_is_not_handed_back(gateway_for, partner):
    credential = 'credential = { header = "Authorization", value_env = "PARTNER_AUTH" }\n'

    reply = gateway_for(partner, credential, env={"PARTNER_AUTH": "partner-key"}).send(MASK, json=[EMAIL])

    assert len(tokens(reply.text)) == 1
    assert "partner-key" not in f"{reply.headers}{reply.text}"
