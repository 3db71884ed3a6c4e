"""Rotating keys, and signing requests to a recipient."""

import base64
import hashlib
import hmac
import json
import shutil
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
import requests
import rfc8785
from http_message_signatures import (
    HTTPMessageVerifier,
    HTTPSignatureKeyResolver,
    InvalidSignature,
    algorithms,
)

from harness import BINARY, refusal
from harness.planted import EMAIL, OTHER_EMAIL


def test_after_a_rotation_records_verify_and_masks_stay_and_restore(gateway, partner, auditor):
    context = {"Maskgate-Conversation": "chat"}
    before = gateway.send("/partner", json=[EMAIL], headers=context)
    mask, held, old_export = partner.last.json(), auditor.checkpoint(), auditor.export()
    gateway.register("zed", email=OTHER_EMAIL)
    receipt = auditor.file(gateway.command("subject", "erase", "zed").stdout)
    master, ca = (gateway.state / "master.key").read_text(), gateway.command("ca").stdout
    gateway.command("key", "rotate")
    gateway.command("subject", "add", "new", f"email={OTHER_EMAIL}")
    after = gateway.send("/partner", json=[EMAIL, OTHER_EMAIL], headers=context)

    assert partner.last.json()[:1] == mask and after.json() == [EMAIL, OTHER_EMAIL]
    gateway.restart()
    assert gateway.send("/_maskgate/restore?recipient=partner", json=mask, headers=context).json() == [EMAIL]
    assert (gateway.state / "master.key").read_text() != master and gateway.command("ca").stdout == ca
    gateway.command("audit", "list", "--receipt", str(receipt))
    keys = []
    for reply in before, after:
        shown = json.loads(gateway.command("audit", "show", reply.headers["Maskgate-Attestation"]).stdout)
        keys.append(gateway.command("audit", "key", "--id", shown["key_id"]).stdout)
        assert (
            hmac.digest(bytes.fromhex(keys[-1]), rfc8785.dumps(shown["record"]), "sha256").hex()
            == shown["hmac"]
        )
    assert keys[0] != keys[1] == gateway.command("audit", "key").stdout

    gateway.command("key", "rotate", "checkpoint")
    new_key = gateway.command("audit", "public-key").stdout.strip()
    assert new_key != auditor.key
    for key in auditor.key, new_key:
        assert not auditor.fault(auditor.export(), "--since", held, key=key)
    assert [record["keys"] for record in gateway.records() if record["event"] == "key.rotate"] == [
        ["master", "hmac", "checkpoint"],
        ["checkpoint"],
    ]
    # Whoever stole the old key must not be able to pass for the new one, even with the true handovers.
    *records, end = old_export.read_text().splitlines()
    handovers = json.loads(auditor.export().read_text().splitlines()[-1])["handovers"]
    forged = auditor.file("\n".join([*records, json.dumps(json.loads(end) | {"handovers": handovers})]))
    assert "not signed by this key" in auditor.fault(forged, key=new_key)


def test_the_old_master_key_opens_nothing_afterwards(gateway):
    old = (gateway.state / "master.key").read_text()
    database = sqlite3.connect(gateway.state / "maskgate.db")
    [(ring,)] = database.execute("SELECT sealed FROM secrets WHERE name = 'ring'").fetchall()
    gateway.command("key", "rotate", "master")

    assert not any(ring[-64:] in path.read_bytes() for path in gateway.state.glob("maskgate.db*"))
    (gateway.state / "master.key").write_text(old)
    assert "master key is not this state's" in gateway.command("audit", "list", check=False).stderr


@pytest.mark.parametrize("has_committed", [False, True])
def test_a_rotation_that_stopped_on_either_side_of_its_commit_loses_nothing(gateway, partner, has_committed):
    gateway.send("/partner", json=[EMAIL])
    key, following = gateway.state / "master.key", gateway.state / "master.key.next"
    old = key.read_text()
    following.write_text("ab" * 32)
    if has_committed:
        gateway.command("key", "rotate")
        shutil.copy(key, following)
        key.write_text(old)

    for _ in "running", "started again":
        assert gateway.send("/_maskgate/restore?recipient=partner", json=partner.last.json()).json() == [
            EMAIL
        ]
        gateway.restart()
    assert not following.exists() and (key.read_text() != old) == has_committed


def test_rotations_that_are_killed_under_load_lose_nothing(gateway, auditor):
    started = time.monotonic()
    gateway.command("key", "rotate")
    usual, random = time.monotonic() - started, Random(1)

    def rotate():
        for _ in range(25):
            with subprocess.Popen(
                [BINARY, "key", "rotate"], env=gateway.env, stdout=subprocess.PIPE
            ) as process:
                time.sleep(usual * random.uniform(0.5, 1.5))
                process.kill()

    with ThreadPoolExecutor() as pool:
        rotating, count = pool.submit(rotate), 0
        while not rotating.done():
            headers = {"Maskgate-Conversation": str(count := count + 1)}
            assert gateway.send("/partner", json=[EMAIL], headers=headers).json() == [EMAIL]
    gateway.restart()
    assert gateway.send("/partner", json=[EMAIL], headers=headers).json() == [EMAIL]
    assert not auditor.fault(auditor.export())


class Keys(HTTPSignatureKeyResolver):
    def __init__(self, gateway, recipient):
        self.shown = json.loads(gateway.command("key", "show", "--recipient", recipient, "--json").stdout)

    def resolve_public_key(self, key_id):
        return bytes.fromhex(self.shown["key"])


def verified(partner, keys, **changes):
    got = partner.last
    parts = {"method": got.method, "url": partner.url + got.target, "headers": dict(got.headers)} | changes
    verifier = HTTPMessageVerifier(signature_algorithm=algorithms.HMAC_SHA256, key_resolver=keys)
    [result] = verifier.verify(requests.Request(**parts).prepare(), expect_tag="maskgate", body=got.body)
    return result


@pytest.fixture
def signing(gateway_for, partner):
    other = f'[recipients.other]\nurl = "{partner.url}/other"\npurposes = ["support"]\nsign = true'
    return gateway_for(partner, f"sign = true\n{other}")


@pytest.mark.parametrize(
    ("method", "target", "body"), [("POST", f"/a%20b?to={EMAIL}&x=1", {"to": EMAIL}), ("GET", "", None)]
)
def test_a_recipient_verifies_a_request_under_its_own_key(signing, partner, method, target, body):
    forged = {"Maskgate-Attestation": "forged", "Content-Digest": "sha-256=:AAAA:"}
    reply = signing.send(f"/partner{target}", method, json=body, headers=forged)
    keys, headers = Keys(signing, "partner"), partner.last.headers
    result = verified(partner, keys)

    assert result.parameters["keyid"] == keys.shown["key_id"] and not partner.saw(EMAIL)
    assert result.covered_components['"maskgate-attestation"'] == reply.headers["Maskgate-Attestation"]
    digest = bytes.fromhex(signing.record(reply)["sent_sha256"])
    assert digest == hashlib.sha256(partner.last.body).digest()
    assert headers.get_all("Content-Digest") == [f"sha-256=:{base64.b64encode(digest).decode()}:"]
    for wrong_keys, changes in (
        (Keys(signing, "other"), {}),
        (keys, {"method": "DELETE"}),
        (keys, {"url": partner.url + "/?y"}),
    ):
        with pytest.raises(InvalidSignature):
            verified(partner, wrong_keys, **changes)


def test_a_recipients_key_changes_only_when_it_is_rotated_or_removed(signing, partner):
    first, other = Keys(signing, "partner"), Keys(signing, "other").shown
    signing.command("key", "rotate")
    assert Keys(signing, "partner").shown == first.shown
    signing.command("key", "rotate", "--recipient", "partner")
    signing.send("/partner")
    verified(partner, Keys(signing, "partner"))
    with pytest.raises(InvalidSignature):
        verified(partner, first)

    assert Keys(signing, "other").shown == other
    signing.command("recipient", "remove", "other")
    signing.command("recipient", "add", "other", "--url", "https://other.example", "--purpose", "x", "--sign")
    assert Keys(signing, "other").shown != other


def test_only_a_recipient_that_asks_for_it_gets_a_signature(gateway, partner):
    assert not refusal(gateway.send("/partner"))
    assert not {"signature", "maskgate-attestation"} & {name.lower() for name in partner.last.headers}
    assert "sign = true" in gateway.command("key", "show", "--recipient", "partner", check=False).stderr


def test_an_old_copy_of_the_state_lacks_the_key_of_a_later_recipient(signing):
    signing.stop()
    shutil.copytree(signing.state, old := signing.folder / "old")
    signing.command("key", "rotate", "master")
    signing.command("recipient", "add", "later", "--url", "https://later.example", "--purpose", "x", "--sign")
    show = "key", "show", "--recipient", "later"
    assert signing.command(*show).stdout != signing.command(*show, "--state", str(old)).stdout


def test_only_the_nearest_gateways_signature_has_its_label(signing, partner):
    earlier = {
        "Signature-Input": 'maskgate=("@method");created=1, own=("@path");created=1;keyid="k"',
        "Signature": "maskgate=:AAAA:, own=:BBBB:",
    }
    signing.send("/partner/x", json={}, headers=earlier)
    assert verified(partner, Keys(signing, "partner")) and "own=:BBBB:" in partner.last.headers["Signature"]
