"""The tree, its checkpoints, outcomes and policies, checked with independent code."""

import base64
import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from harness import Reply
from harness.auditor import Auditor, eventually
from harness.planted import EMAIL, NAME, PHONE


def split(leaves):
    return 1 << (len(leaves) - 1).bit_length() - 1


def root(leaves):
    if len(leaves) == 1:
        return hashlib.sha256(b"\0" + leaves[0]).digest()
    return hashlib.sha256(b"\1" + root(leaves[: split(leaves)]) + root(leaves[split(leaves) :])).digest()


def path(index, leaves):
    if len(leaves) == 1:
        return []
    left, right = leaves[: split(leaves)], leaves[split(leaves) :]
    if index < len(left):
        return [*path(index, left), root(right)]
    return [*path(index - len(left), right), root(left)]


def subproof(size, leaves, is_whole=True):
    if size == len(leaves):
        return [] if is_whole else [root(leaves)]
    left, right = leaves[: split(leaves)], leaves[split(leaves) :]
    if size <= len(left):
        return [*subproof(size, left, is_whole), root(right)]
    return [*subproof(size - len(left), right, False), root(left)]


def opened(note, key):
    name, key_id, encoded = key.split("+", 2)
    public = base64.b64decode(encoded)
    assert hashlib.sha256(name.encode() + b"\n" + public).hexdigest()[:8] == key_id
    text, signature = note.rsplit("\n\n", 1)
    signature = base64.b64decode(signature.removeprefix(f"\u2014 {name} ").removesuffix("\n"), validate=True)
    assert signature[:4].hex() == key_id
    Ed25519PublicKey.from_public_bytes(public[1:]).verify(signature[4:], f"{text}\n".encode())
    origin, size, top = text.split("\n")
    assert origin == name
    return int(size), base64.b64decode(top)


def test_proofs_are_those_that_rfc_9162_defines_with_two_writers(gateway, auditor):
    rows = "subject,email\n" + "".join(f"s{number},s{number}@example.test\n" for number in range(1100))
    with ThreadPoolExecutor() as pool:
        importing = pool.submit(gateway.command, "subject", "import", "-", input=rows)
        assert all(gateway.send("/nobody").status_code == 403 for _ in range(40))
        importing.result()
    items = [json.loads(line) for line in auditor.export().read_text().splitlines()[:-1]]
    leaves = [rfc8785.dumps({name: item[name] for name in ("record", "key_id", "hmac")}) for item in items]

    assert opened(gateway.admin("GET", "/v1/checkpoint").text, auditor.key) == (1140, root(leaves))
    for index, size in (0, 1), (31, 33), (32, 1140), (700, 1024), (1023, 1025), (1139, 1140):
        proof = gateway.admin(
            "GET", f"/v1/attestations/{items[index]['record']['id']}/proof?size={size}"
        ).json()
        assert (proof["index"], opened(proof["checkpoint"], auditor.key)) == (
            index,
            (size, root(leaves[:size])),
        )
        assert list(map(base64.b64decode, proof["hashes"])) == path(index, leaves[:size])
        proof = gateway.admin("GET", f"/v1/consistency?from={size}").json()
        assert list(map(base64.b64decode, proof["hashes"])) == subproof(size, leaves)


def test_a_proof_of_what_is_not_in_the_log_is_refused(gateway):
    first, second = (gateway.send("/nobody").headers["Maskgate-Attestation"] for _ in range(2))
    for route, status in [
        (f"attestations/{second}/proof?size=1", 404),
        (f"attestations/{first}/proof?size=3", 422),
        ("attestations/x/proof", 404),
        ("consistency?from=3", 422),
        ("consistency?from=2&size=1", 422),
        ("consistency", 400),
        ("policies/0", 404),
    ]:
        assert gateway.admin("GET", f"/v1/{route}").status_code == status, route
        assert gateway.admin("GET", f"/v1/{route}", key="none").status_code == 401


def test_checkpoints_go_to_a_file_and_a_webhook_while_the_log_grows(gateway_for, partner, make_partner):
    holder = make_partner(tls=True)
    table = (
        f'[checkpoints]\nevery = "1s"\nfile = "held"\nurl = "{holder.url}/in"\nca_file = "{holder.ca_file}"'
    )
    gateway = gateway_for(partner, table)
    auditor, held = Auditor(gateway), gateway.folder / "held"
    for count in 1, 2:
        gateway.send("/nobody")
        eventually(
            lambda n=count: (
                len(holder.received) == n and held.exists() and held.read_text().count("\n") == 5 * n
            )
        )

    assert [opened(request.body.decode(), auditor.key)[0] for request in holder.received] == [1, 2]
    assert held.read_bytes() == b"".join(request.body for request in holder.received)
    assert "only grown since it had 2" in auditor.run("verify", auditor.export(), "--since", held).stdout


@pytest.mark.parametrize(
    ("table", "cause"), [("", "would go nowhere"), ('file = "x"\nevery = "0s"', "a span")]
)
def test_a_wrong_schedule_stops_the_start(make_gateway, table, cause):
    assert cause in make_gateway(f"[checkpoints]\n{table}", start=False).command("check", check=False).stderr


def outcome(gateway, reply):
    exchange = reply.headers["Maskgate-Attestation"]
    listing = eventually(
        lambda: gateway.admin("GET", f"/v1/attestations?exchange={exchange}&event=outcomes").json()["items"]
    )
    [found] = [one for item in listing for one in item["record"]["outcomes"] if one["exchange"] == exchange]
    return found["status"], found["restored"]


@pytest.mark.parametrize("persona", ["assistant", "partner"])
@pytest.mark.parametrize("form", ["whole", "pieces", "events"])
def test_an_outcome_has_the_status_and_the_count_restored(gateway_for, make_partner, persona, form):
    def answer(request):
        text = "{0} and {1} and {0}".format(*request.json())
        pieces = [text[start : start + 7] for start in range(0, len(text), 7)]
        deltas = [{"choices": [{"index": 0, "delta": {"content": piece}}]} for piece in pieces]
        return {
            "whole": Reply(json.dumps(text).encode(), status=202),
            "pieces": Reply(map(str.encode, pieces), "text/plain", 202),
            "events": Reply(
                (f"data: {json.dumps(one)}\n\n".encode() for one in deltas), "text/event-stream", 202
            ),
        }[form]

    gateway = gateway_for(make_partner(answer), f'persona = "{persona}"')
    assert outcome(gateway, gateway.send("/partner/v1/chat/completions", json=[EMAIL, PHONE])) == (202, 3)


def test_a_clean_stop_keeps_the_last_outcome(gateway):
    reply = gateway.send("/partner", json=["nothing"])
    gateway.process.terminate()
    gateway.process.wait()
    assert gateway.records(outcomes=True)[-1]["outcomes"] == [
        {"exchange": reply.headers["Maskgate-Attestation"], "restored": 0, "status": 200}
    ]


def test_the_policy_behind_a_record_has_its_digest_and_no_secret(make_gateway, partner):
    config = f"""
        [recipients.partner]  # for {EMAIL}
        url = "{partner.url}/hooks/path-secret"
        purposes = ["support"]
        persona = "partner"
        credential = {{ header = "X-Api-Key", value_env = "PARTNER_KEY" }}
        [terms]
        mask = {{ project = ["Amber Falcon"] }}
        keep = ["{NAME}"]"""
    gateway, twin = (make_gateway(config, {"PARTNER_KEY": "credential-secret"}) for _ in range(2))
    first = gateway.record(gateway.send("/partner"))["policy"]
    gateway.command("recipient", "update", "partner", "--persona", "public")
    second = gateway.record(gateway.send("/partner"))["policy"]

    for digest, action in (first, "alias"), (second, "redact"):
        reply = gateway.admin("GET", f"/v1/policies/{digest}")
        assert hashlib.sha256(rfc8785.dumps(reply.json())).hexdigest() == digest
        assert reply.json()["recipients"]["partner"]["persona"]["email"] == action
        assert not any(word in reply.text for word in ("-secret", "key-of", "Amber", NAME, EMAIL))
        assert json.loads(gateway.command("audit", "policy", digest).stdout) == reply.json()
    # So no digest lets anybody test a guess at a term.
    assert twin.record(twin.send("/partner"))["policy"] != first


def test_a_clean_stop_sends_a_last_checkpoint(gateway_for, partner):
    gateway = gateway_for(partner, '[checkpoints]\nfile = "held"')
    gateway.send("/partner")
    gateway.process.terminate()
    gateway.process.wait()
    assert (gateway.folder / "held").read_text().endswith(gateway.command("audit", "checkpoint").stdout)
