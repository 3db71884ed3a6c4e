"""Blobs, pointers and retention."""

import gzip
import json
import os
import re
import sqlite3
import time
from datetime import UTC, datetime

import pytest

from harness import Reply, refusal
from harness.auditor import eventually
from harness.planted import EMAIL, NAME
from harness.quarantine import MESSAGE, call, output, put


def files(gateway):
    return sorted(path.name for path in (gateway.state / "quarantine").iterdir())


def events(gateway, event):
    return [record for record in gateway.records() if record["event"] == event]


def test_a_pointer_is_random_and_neither_it_nor_any_reply_shows_a_size(gateway):
    blobs = [put(gateway, "x" * size) for size in (1, 1, 123_457)]
    pointers = [blob["pointer_id"] for blob in blobs]

    assert all(re.fullmatch("q_[0-9a-f]{32}", pointer) for pointer in pointers)
    assert len({pointer[:10] for pointer in pointers}) == len({pointer[-8:] for pointer in pointers}) == 3
    assert {tuple(blob) for blob in blobs} == {("pointer_id", "class", "expires_at")}
    listing = gateway.admin("GET", "/v1/quarantine").text
    assert "123457" not in listing + json.dumps(gateway.records()) and "size" not in listing


def test_content_and_metadata_are_encrypted_and_metadata_is_classified(gateway):
    ids = {"session_id": "session-secret", "sender_id": "sender-secret", "thread_id": "thread-secret"}
    blob = put(gateway, channel="chat", **ids)
    [listed] = json.loads(gateway.command("quarantine", "list", "--json").stdout)["items"]
    on_disk = b"".join(path.read_bytes() for path in gateway.state.rglob("*") if path.is_file())

    assert (listed["pointer_id"], listed["metadata_class"]) == (blob["pointer_id"], "pii.chat.metadata")
    assert listed["metadata"].items() >= (ids | {"channel": "chat", "agent": "support"}).items()
    assert not any(value.encode() in on_disk for value in [EMAIL, "kettle", *ids.values()])
    [record] = events(gateway, "message.ingest")
    assert record["pointers"] == [blob["pointer_id"]] and record["sender"] and record["conversation"]


@pytest.mark.parametrize("method", ["GET", "HEAD", "PUT", "PATCH", "POST", "DELETE"])
def test_no_route_reads_or_changes_a_blob(gateway, partner, method):
    blob = put(gateway)
    path = f"/quarantine/{blob['pointer_id']}"
    assert gateway.send(f"/_maskgate{path}", method, data="other").status_code == 404
    assert gateway.admin(method, f"/v1{path}").status_code == 404
    assert gateway.send("/partner", json=[blob["pointer_id"]]).json() == [blob["pointer_id"]]
    assert not partner.saw("kettle") and "kettle" in output(gateway, "attachment_text", blob)["text"]


@pytest.mark.parametrize("damage", ["changed", "cut at a chunk", "swapped"])
def test_a_file_that_was_tampered_with_does_not_open(gateway, damage):
    blob, other = (put(gateway, f"{word} " * 20_000) for word in ("first", "second"))
    path, others = (gateway.state / "quarantine" / one["pointer_id"] for one in (blob, other))
    sealed = path.read_bytes()
    damaged = {
        "changed": sealed[:99] + bytes([sealed[99] ^ 1]) + sealed[100:],
        "cut at a chunk": sealed[: 65536 + 29],
    }
    path.write_bytes(damaged.get(damage) or others.read_bytes())
    assert refusal(call(gateway, "redact_message", blob)) == "store_unavailable"


def test_a_class_follows_the_content_and_can_only_be_raised(gateway):
    assert put(gateway)["class"] == put(gateway, label="")["class"] == "pii.chat.message"
    assert put(gateway, b"\x89PNG", "image/png")["class"] == "pii.attachment"
    assert put(gateway, **{"class": "secret.token"})["class"] == "secret.token"
    for lower in "public", "pii.redacted":
        assert "never lower" in gateway.send(f"/_maskgate/quarantine?class={lower}", data="x").text


@pytest.mark.parametrize("query", ["chanel=x", "channel=a%20b", "class=open", "channel=maskgate.review"])
def test_a_wrong_query_is_refused(gateway, query):
    assert refusal(gateway.send(f"/_maskgate/quarantine?{query}", data="x")) == "unreadable"
    assert refusal(gateway.send("/_maskgate/quarantine", headers={"Maskgate-Key": "x"})) == "unknown_agent"


def test_the_limit_is_64_mib_however_the_content_comes(gateway):
    most = b"x" * (64 << 20)
    put(gateway, most)
    for data, headers in (most + b"x", {}), (gzip.compress(most + b"x", 1), {"Content-Encoding": "gzip"}):
        assert refusal(gateway.send("/_maskgate/quarantine", data=data, headers=headers)) == "too_large"
    assert len(files(gateway)) == 1


def test_a_blob_lives_as_long_as_its_channel_says_and_its_purge_is_attested(gateway):
    brief, usual = put(gateway, channel="brief"), put(gateway)
    hours = (datetime.fromisoformat(usual["expires_at"]) - datetime.now(UTC)).total_seconds() / 3600
    assert 23.9 < hours <= 24
    time.sleep(2)
    assert refusal(call(gateway, "redact_message", brief)) == "blocked"

    gateway.restart()
    [record] = eventually(lambda: events(gateway, "quarantine.purge"))
    assert record["pointers"] == [brief["pointer_id"]]
    eventually(lambda: files(gateway) == [usual["pointer_id"]])


@pytest.mark.parametrize("by", ["session", "sender"])
def test_a_purge_destroys_a_sessions_or_a_senders_blobs_and_their_keys(gateway, by):
    gone = [put(gateway, **{f"{by}_id": "chat-1"}) for _ in range(2)]
    kept = put(gateway, **{f"{by}_id": "another"})
    keys = sqlite3.connect(gateway.state / "maskgate.db").execute("SELECT key FROM blobs LIMIT 2").fetchall()
    assert gateway.command("quarantine", "purge", f"--{by}", "chat-1").stdout == "Blobs purged: 2\n"

    assert files(gateway) == [kept["pointer_id"]] and refusal(call(gateway, "redact_message", gone[0]))
    assert not any(key in path.read_bytes() for (key,) in keys for path in gateway.state.glob("maskgate.db*"))
    [record] = events(gateway, "quarantine.purge")
    assert sorted(record["pointers"]) == sorted(blob["pointer_id"] for blob in gone)
    assert gateway.admin("DELETE", f"/v1/quarantine?{by}_id=another").json() == {"purged": 1}
    assert gateway.admin("DELETE", "/v1/quarantine").status_code == 422


@pytest.mark.parametrize("erasure", [{"subject": "quinn"}, {"conversation": "chat-1"}])
def test_an_export_lists_a_senders_blobs_and_erasure_takes_them_and_their_masks(gateway, partner, erasure):
    blob = put(gateway, sender_id="quinn")
    tokens = [entity["value"] for entity in output(gateway, "extract_entities", blob)["entities"]]
    assert [
        one["pointer_id"] for one in gateway.admin("GET", "/v1/subjects/quinn").json()["quarantined"]
    ] == [blob["pointer_id"]]
    assert gateway.admin("POST", "/v1/erasures", json=erasure).ok

    assert files(gateway) == []
    gateway.send("/partner", json=tokens)
    assert partner.last.json() == tokens


def test_erasure_takes_a_blob_in_which_a_transform_found_the_subject(gateway):
    gateway.register("quinn", email=EMAIL)
    mentions, other = put(gateway, sender_id="zed", thread_id="zeds"), put(gateway, "Nice day.")
    for blob in mentions, other:
        output(gateway, "summarize_message", blob)
    [listed] = gateway.admin("GET", "/v1/subjects/quinn").json()["quarantined"]
    assert listed["pointer_id"] == mentions["pointer_id"]
    assert not any(id in json.dumps(listed) for id in ("zed", "chat-1"))

    gateway.admin("DELETE", "/v1/subjects/quinn")
    assert files(gateway) == [other["pointer_id"]]


@pytest.mark.parametrize("party", ["subject", "conversation"])
def test_a_reply_that_arrives_after_an_erasure_is_not_kept(gateway_for, partner, party):
    gateway, named = gateway_for(partner, "quarantine = true"), {f"Maskgate-{party}": "quinn"}
    assert gateway.send("/partner", json=[], headers=named).json()["pointer_id"]
    partner.answer = lambda _: (gateway.admin("POST", "/v1/erasures", json={party: "quinn"}), Reply(b"[]"))[1]
    assert "has been erased" in gateway.send("/partner", json=[], headers=named).text
    assert files(gateway) == []


@pytest.mark.parametrize("status", [302, 404, 409, 429, 500])
def test_an_error_or_a_redirect_keeps_its_status_and_is_sealed(status, make_gateway, partner):
    table = f'[recipients.store]\nurl = "{partner.url}"\npurposes = ["filing"]\nquarantine = true'
    gateway = make_gateway(f'capabilities = ["redact_message"]\n{table}')
    headers = [("Location", f"{partner.url}/{EMAIL}"), ("X-Error", EMAIL), ("Retry-After", "7")]
    partner.answer = lambda _: Reply(f"It is locked by {EMAIL}".encode(), "text/plain", status, headers)

    reply = gateway.send("/store/files/1", "GET")

    assert (reply.status_code, reply.headers["Retry-After"]) == (status, "7")
    assert EMAIL not in f"{reply.headers}{reply.text}"
    assert output(gateway, "redact_message", reply.json())["redacted_text"] == "It is locked by [EMAIL]"


def test_a_quarantined_reply_cannot_be_fetched_in_parts(gateway_for, partner):
    gateway = gateway_for(partner, 'quarantine = ["/files"]')
    for name in "Range", "X-Ms-Range":
        assert "without `Range`" in gateway.send("/partner/files", "GET", headers={name: "bytes=9-12"}).text
    assert not partner.received

    partner.answer = lambda _: Reply(b"7946", "text/plain", 206)
    assert refusal(gateway.send("/partner/files?from=9&to=12", "GET")) == "blocked"
    assert gateway.send("/partner/other", "GET", headers={"Range": "bytes=9-12"}).text == "7946"


def test_a_file_that_a_crash_left_without_a_row_is_swept(gateway):
    kept = put(gateway)["pointer_id"]
    (gateway.state / "quarantine/.tmp1").write_text("sealed")
    for path in (gateway.state / "quarantine").iterdir():
        os.utime(path, (0, 0))
    gateway.restart()
    eventually(lambda: files(gateway) == [kept])


def test_a_reply_on_a_quarantined_route_reaches_the_agent_only_as_a_pointer(make_gateway, make_partner):
    def answer(request):
        headers = [("Content-Encoding", "gzip"), ("Content-Disposition", f'attachment; filename="{NAME}"')]
        record = json.dumps({"ref": "77-4410-A", "note": EMAIL, "text": MESSAGE}).encode()
        return Reply(gzip.compress(record), headers=headers)

    gateway = make_gateway(f"""
        capabilities = ["attachment_text"]
        [recipients.store]
        url = "{make_partner(answer).url}/v1"
        purposes = ["filing"]
        quarantine = ["get /files/*/content"]
        fields = {{ "$.ref" = "account", "$.note" = "clear" }}""")
    for path in "files/1/content", "FILES/a/b/%63ontent?x", "/files/1/content/":
        reply = gateway.send(f"/store/{path}", "GET")
        assert NAME not in str(reply.headers) and list(reply.json()) == ["pointer_id", "class", "expires_at"]
    text = output(gateway, "attachment_text", reply.json())["text"]
    assert "kettle" in text and not any(value in text for value in ("77-4410-A", EMAIL, NAME))
    assert "kettle" in gateway.send("/store/files", "GET").text
