"""Many nodes on one PostgreSQL."""

import hashlib
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from threading import Event

import pytest
import requests

from harness import AGENT_KEY, TOKEN, Reply, refusal
from harness.auditor import eventually
from harness.conversation import Conversation
from harness.planted import EMAIL, NAME
from harness.postgres import MASTER_KEY, STORE
from harness.quarantine import output, put

ROOT = Path(__file__).parents[2]
QUINN = {"Maskgate-Subject": "quinn"}
NEW_KEY = "YW5vdGhlci1rZXktb2YtdGhpcnR5LXR3by1ieXRlcyE="


def restored(node, text, **headers):
    return node.send("/_maskgate/restore?recipient=partner", data=text, headers=headers).text


def verified(node, *options):
    log = node.folder / "log.jsonl"
    node.command("audit", "export", "--out", str(log))
    key = node.command("audit", "public-key").stdout.strip()
    return log, node.command("audit", "verify", str(log), "--public-key", key, *options).stdout


def test_the_stores_own_tests_pass_on_postgres(postgres, program):
    command = [program("cargo"), "test", "--workspace", "--locked", "--test", "vault", "--test", "household"]
    url = postgres.new_url().split("?")[0]
    schemas = "SELECT count(*) FROM pg_tables WHERE tablename = 'entries'"
    before = int(postgres.sql(url, schemas))
    subprocess.run(command, cwd=ROOT, env=os.environ | {"MASKGATE_TEST_POSTGRES": url}, check=True)
    assert int(postgres.sql(url, schemas)) > before


def test_nodes_that_start_at_once_share_masks_and_a_ca_and_hold_no_state(make_nodes, partner):
    nodes = make_nodes(3, start=False)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda node: node.start(), nodes))

    assert all(node.send("/partner", data=EMAIL).text == EMAIL for node in nodes)
    (token,) = {request.body.decode() for request in partner.received}
    assert nodes[0].send("/partner", data=NAME + " wrote.").ok
    assert restored(nodes[1], f"{token} {partner.last.body.decode()}") == f"{EMAIL} {NAME} wrote."
    assert len({node.command("ca").stdout for node in nodes}) == 1
    assert [path.name for path in nodes[0].state.iterdir()] == ["gateways"]


@pytest.mark.parametrize(("value", "headers"), [("kT9vQ2xLm4Zp", {}), ("4817", QUINN)])
def test_a_value_masked_on_one_node_is_a_finding_on_the_next_at_once(make_nodes, partner, value, headers):
    first, second = make_nodes(2, 'fields = { "$.code" = "account" }')
    assert second.send("/partner", json={"note": "Warming up."}, headers=headers).ok

    assert first.send("/partner", json={"code": value}, headers=headers).ok
    assert second.send("/partner", json={"note": f"Use {value} now."}, headers=headers).ok
    assert not partner.saw(value)


def test_withdrawal_erasure_and_controls_hold_on_every_node(make_nodes, partner):
    nodes = make_nodes(3, 'accepts = ["email"]')

    def seen():
        return [
            node.send("/partner", data=EMAIL, headers=QUINN) and partner.last.body.decode() for node in nodes
        ]

    nodes[0].register("quinn", email=EMAIL)
    grant = nodes[1].grant("quinn", "email")
    assert seen() == [EMAIL] * 3
    chats = [Conversation(node, subject="quinn") for node in nodes]
    assert [chat.noticed(f"A divorce: {EMAIL}") for chat in chats] == ["relationships", None, None]
    assert chats[0].control("switch_to_private").ok
    assert all(chat.say(EMAIL).ok and EMAIL.encode() not in partner.last.body for chat in chats)

    assert nodes[2].admin("DELETE", f"/v1/grants/{grant}").ok
    (token,) = set(seen())
    assert [restored(node, token, **QUINN) for node in nodes] == [EMAIL] * 3
    nodes[0].command("subject", "erase", "quinn")
    assert [restored(node, token, **QUINN) for node in nodes] == [token] * 3


def test_a_blob_is_read_on_any_node_and_racing_applies_send_once(make_nodes, partner):
    nodes = make_nodes(3, "review = true")
    for node in nodes:
        node.config.write_text(
            node.config.read_text().replace('"AGENT_KEY"', '"AGENT_KEY"\ncapabilities = ["redact_message"]')
        )
        node.restart()
    assert "[EMAIL]" in output(nodes[1], "redact_message", put(nodes[0]))["redacted_text"]

    hold = nodes[0].send("/partner", data="Pay.").headers["Maskgate-Hold"]
    assert nodes[1].admin("POST", f"/v1/holds/{hold}/approve").ok
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda node: node.send(f"/_maskgate/holds/{hold}/apply"), nodes))
    assert sum(reply.ok for reply in replies) == len(partner.received) == 1


def test_a_due_audit_runs_on_one_node(make_nodes, postgres):
    nodes = make_nodes(3, start=False)
    nodes[0].command("ca")
    postgres.sql(nodes[0].env["DATABASE_URL"], "UPDATE audits SET time = time - 90000")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda node: node.start(), nodes))

    deadline = time.monotonic() + 30
    while not nodes[0].admin("GET", "/v1/retention").json()["audits"] and time.monotonic() < deadline:
        time.sleep(0.05)
    assert [len(node.admin("GET", "/v1/retention").json()["audits"]) for node in nodes] == [1] * 3


def test_one_export_covers_every_log_and_shows_a_missing_one(make_nodes, postgres, tmp_path):
    nodes = make_nodes(3, 'accepts = ["email"]')
    subject = nodes[2].register("quinn", email=EMAIL)
    grant = nodes[2].grant("quinn", "email")
    replies = [node.send("/partner", data=EMAIL, headers=QUINN) for node in nodes]
    nodes[1].admin("DELETE", f"/v1/grants/{grant}")
    nodes[2].stop()
    held = tmp_path / "checkpoint"
    held.write_text(nodes[0].admin("GET", "/v1/checkpoint").text)

    proofs = [
        nodes[0].admin("GET", f"/v1/attestations/{one.headers['Maskgate-Attestation']}/proof")
        for one in replies
    ]
    assert [proof.json()["log"] for proof in proofs] == [0, 1, 2]
    log, said = verified(nodes[0], "--since", str(held))
    assert "of 3 logs" in said
    key = nodes[0].command("audit", "public-key").stdout.strip()
    subprocess.run([sys.executable, ROOT / "examples/verify_export.py", log, key], check=True)
    answer = json.loads(nodes[0].command("audit", "consent", str(log), "--subject", subject, "--json").stdout)
    assert (answer["exchanges"], answer["violations"]) == (3, 0)

    lines = log.read_text().splitlines()
    log.write_text("\n".join(line for line in lines if json.loads(line).get("log") != 1))
    assert (
        "in log 1" in nodes[0].command("audit", "verify", str(log), "--public-key", key, check=False).stderr
    )
    postgres.sql(nodes[0].env["DATABASE_URL"], "DELETE FROM logs WHERE number = 2")
    log.unlink()
    nodes[0].command("audit", "export", "--out", str(log))
    done = nodes[0].command(
        "audit", "verify", str(log), "--public-key", key, "--since", str(held), check=False
    )
    assert "in log 2, the log has shrunk" in done.stderr


def test_several_logs_are_archived_together(make_nodes, tmp_path):
    nodes = make_nodes(2)
    assert all(node.send("/partner", data=EMAIL).ok for node in nodes)
    archive = str(tmp_path / "archive.jsonl")
    nodes[0].command("audit", "archive", "--before", "0s", "--out", archive)
    assert nodes[1].send("/partner", data=EMAIL).ok

    log, said = verified(nodes[0])
    assert "are archived" in said
    key = nodes[0].command("audit", "public-key").stdout.strip()
    assert (
        "archived" not in nodes[0].command("audit", "verify", archive, str(log), "--public-key", key).stdout
    )


def test_nothing_is_lost_when_a_node_is_killed_and_the_database_restarts(make_nodes, partner, postgres):
    nodes, numbers, is_done = make_nodes(3), count(), Event()
    partner.answer = lambda _: Reply(b"{}")
    answers = {node.url: [] for node in nodes}

    def load(url):
        with requests.Session() as session:
            session.trust_env = False
            while not is_done.is_set():
                number = next(numbers)
                document = {
                    "number": number,
                    "to": [f"q{number}@example.test", f"r{number // 9}@example.test"],
                }
                try:
                    reply = session.post(f"{url}/partner", json=document, headers={"Maskgate-Key": AGENT_KEY})
                    answers[url].append(refusal(reply))
                except requests.RequestException:
                    return

    def until(nodes, answer):
        starts, deadline = {node.url: len(answers[node.url]) for node in nodes}, time.monotonic() + 60
        while not all(answers[url][start:].count(answer) >= 20 for url, start in starts.items()):
            assert time.monotonic() < deadline
            time.sleep(0.02)

    with ThreadPoolExecutor(9) as pool:
        loads = [pool.submit(load, node.url) for node in nodes * 3]
        try:
            until(nodes, None)
            assert {answer for some in answers.values() for answer in some} == {None}
            nodes[2].stop()
            postgres.stop()
            try:
                until(nodes[:2], "store_unavailable")
                assert nodes[0].admin("GET", "/readyz").status_code == 503
            finally:
                postgres.start()
            until(nodes[:2], None)
        finally:
            is_done.set()
    assert [done.exception() for done in loads] == [None] * 9

    log, _ = verified(nodes[0])
    attested = {
        json.loads(line).get("record", {}).get("sent_sha256") for line in log.read_text().splitlines()
    }
    bodies = [request.body for request in partner.received]
    assert {hashlib.sha256(body).hexdigest() for body in bodies} <= attested
    assert all(len(TOKEN.findall(body.decode())) == 2 for body in bodies)
    for line in restored(
        nodes[1], b"\n".join(bodies), **{"Content-Type": "application/x-ndjson"}
    ).splitlines():
        number = json.loads(line)["number"]
        assert json.loads(line)["to"] == [f"q{number}@example.test", f"r{number // 9}@example.test"]


def test_tls_to_the_database_is_verified(make_nodes, postgres):
    url = postgres.new_url() + "&sslmode=verify-full"
    (stranger,) = make_nodes(1, url=url, start=False)
    assert "certificate" in stranger.command("ca", check=False).stderr

    (node,) = make_nodes(1, f"{STORE}ca_file = '{postgres.ca_file}'", url=url)
    assert node.send("/partner", data=EMAIL).text == EMAIL
    assert (
        int(
            postgres.sql(node.env["DATABASE_URL"].split("&")[0], "SELECT count(*) FROM pg_stat_ssl WHERE ssl")
        )
        > 0
    )


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"MASKGATE_MASTER_KEY": ""}, "every node needs the same MASKGATE_MASTER_KEY"),
        ({"MASKGATE_MASTER_KEY": "c2hvcnQ="}, "32 bytes in base64"),
        ({"MASKGATE_MASTER_KEY": NEW_KEY}, "master key is not this state's"),
        ({"DATABASE_URL": ""}, "DATABASE_URL is not set"),
        ({"DATABASE_URL": "postgres://u:hunter2@127.0.0.1/db?colour=red"}, "colour"),
    ],
)
def test_a_wrong_setting_names_its_cause(make_nodes, env, cause):
    (node,) = make_nodes(1)
    done = node.command("serve", check=False, env=node.env | env)
    assert done.returncode == 1 and cause in done.stderr and "hunter2" not in done.stderr


def test_the_master_key_is_rotated_under_running_nodes(make_nodes, partner):
    first, second = make_nodes(2, env={"MASKGATE_NEXT_MASTER_KEY": NEW_KEY})
    token = first.send("/partner", data=EMAIL) and partner.last.body.decode()
    only = {
        key: first.env | {"MASKGATE_MASTER_KEY": key, "MASKGATE_NEXT_MASTER_KEY": ""}
        for key in (MASTER_KEY, NEW_KEY)
    }
    assert (
        "MASKGATE_NEXT_MASTER_KEY" in first.command("key", "rotate", check=False, env=only[MASTER_KEY]).stderr
    )

    first.command("key", "rotate")
    assert restored(second, token) == EMAIL and second.send("/partner", data=NAME, headers=QUINN).ok
    assert [first.command("ca", check=False, env=env).returncode for env in only.values()] == [1, 0]


def test_a_command_under_run_gets_no_way_into_the_database(make_nodes):
    (node,) = make_nodes(1, env={"MASKGATE_NEXT_MASTER_KEY": NEW_KEY})
    printed = node.command("run", "--agent", "support", "--", "env").stdout
    assert "HTTPS_PROXY" in printed and not any(
        secret in printed for secret in (MASTER_KEY, NEW_KEY, "postgres:")
    )


def test_a_zero_byte_in_a_cursor_matches_nothing(make_nodes):
    assert make_nodes(1)[0].admin("GET", "/v1/grants?after=z%00").json()["items"] == []


def test_a_database_that_lost_commits_is_not_trusted_from_the_cache(make_nodes, partner, postgres):
    (node,) = make_nodes(1)
    assert node.send("/partner", data=EMAIL).ok
    # A fail-over would end the transaction of the outcome's record, and this must not run beside it.
    outcomes = "SELECT count(*) FROM attestations WHERE event = 'outcomes'"
    eventually(lambda: postgres.sql(node.env["DATABASE_URL"], outcomes) == "1")
    postgres.sql(node.env["DATABASE_URL"], "DELETE FROM entries; UPDATE logs SET entries = 0")

    assert [node.send("/partner", data=EMAIL) for _ in range(2)][-1].text == EMAIL
    assert postgres.sql(node.env["DATABASE_URL"], "SELECT count(*) FROM entries") == "1"
