"""Backing up, restoring and moving a state."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Gateway, refusal
from harness.conversation import Conversation
from harness.postgres import MASTER_KEY, STORE
from harness.quarantine import call, output, put

SETTINGS = """
capabilities = ["redact_message"]
[recipients.partner]
url = "{url}"
purposes = ["support"]
accepts = ["email"]
review = ["/pay"]
"""
ADDRESSES = {name: f"{name}@example.test" for name in ("kept", "withdrawn", "erased", "unnamed", "forgotten")}


@pytest.fixture
def make(make_gateway, partner, postgres):
    def make(store, start=True) -> Gateway:
        if store == "sqlite":
            return make_gateway(SETTINGS.format(url=partner.url), start=start)
        env = {"DATABASE_URL": postgres.new_url(), "MASKGATE_MASTER_KEY": MASTER_KEY}
        return make_gateway(SETTINGS.format(url=partner.url) + STORE, env, start)

    return make


def masked(gateway, partner, text, **headers):
    assert gateway.send("/partner", data=text, headers=headers).ok
    return partner.last.body.decode()


def restored(gateway, text, **headers):
    return gateway.send("/_maskgate/restore?recipient=partner", data=text, headers=headers).text


def verifies_since(gateway, checkpoint, key):
    log = str(gateway.folder / "log.jsonl")
    gateway.command("audit", "export", "--out", log)
    return (
        "only grown"
        in gateway.command("audit", "verify", log, "--public-key", key, "--since", checkpoint).stdout
    )


@pytest.mark.parametrize(
    ("source", "target"), [("sqlite", "sqlite"), ("postgres", "postgres"), ("sqlite", "postgres")]
)
def test_a_restore_does_later_erasures_and_withdrawals_again(make, partner, tmp_path, source, target):
    old, backup, log = make(source), str(tmp_path / "backup"), str(tmp_path / "later.jsonl")
    grants = {}
    for name in ("kept", "withdrawn", "erased"):
        old.register(name, email=ADDRESSES[name])
        grants[name] = old.grant(name, "email")
    tokens = {
        name: masked(old, partner, address) for name, address in ADDRESSES.items() if name != "forgotten"
    }
    chat = {"Maskgate-Conversation": "chat-9"}
    forgotten = masked(old, partner, ADDRESSES["forgotten"], **chat)
    blobs = [put(old, "Ring me. " * 150_000), put(old, session_id="chat-2")]
    hold = old.send("/partner/pay", data="Pay.").headers["Maskgate-Hold"]
    old.admin("POST", f"/v1/holds/{hold}/approve")
    old.command("store", "backup", backup)

    old.admin("DELETE", f"/v1/grants/{grants['withdrawn']}")
    old.command("subject", "erase", "erased")
    assert old.admin("POST", "/v1/erasures", json={"value": ADDRESSES["unnamed"]}).ok
    assert Conversation(old, "chat-9").control("forget_this_conversation").ok
    old.command("quarantine", "purge", "--session", "chat-2")
    assert old.send(f"/_maskgate/holds/{hold}/apply").ok
    old.stop()
    old.command("audit", "export", "--out", log)

    new = make(target, start=False)
    assert "--log" in new.command("store", "restore", backup, check=False).stderr
    assert "done again: 5" in new.command("store", "restore", backup, "--log", log).stdout
    new.start()
    assert [name for name, token in tokens.items() if restored(new, token) != token] == ["kept", "withdrawn"]
    assert restored(new, forgotten, **chat) == forgotten
    sent = {name: masked(new, partner, ADDRESSES[name], **{"Maskgate-Subject": name}) for name in grants}
    assert [name for name in grants if sent[name] == ADDRESSES[name]] == ["kept"]
    assert output(new, "redact_message", blobs[0])["redacted_text"].startswith("Ring me.")
    assert not call(new, "redact_message", blobs[1], session_id="chat-2").ok
    assert refusal(new.send(f"/_maskgate/holds/{hold}/apply")) and put(new)
    assert verifies_since(new, log, old.command("audit", "public-key").stdout.strip())


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_a_backup_under_load_is_whole(make, partner, tmp_path, store):
    old, backup = make(store), str(tmp_path / "backup")
    token = masked(old, partner, ADDRESSES["kept"])
    with ThreadPoolExecutor(1) as pool:
        done, sent = pool.submit(old.command, "store", "backup", backup), 0
        while not done.done():
            assert old.send("/partner", data=f"q{(sent := sent + 1)}@example.test").ok
    done.result()

    new = make(store, start=False)
    new.command("store", "restore", backup, "--lose-later-erasures")
    assert restored(new.start(), token) == ADDRESSES["kept"]
    (tmp_path / "now").write_text(new.command("audit", "checkpoint").stdout)
    assert verifies_since(new, str(tmp_path / "now"), old.command("audit", "public-key").stdout.strip())


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_nothing_is_overwritten_and_no_foreign_log_is_taken(make, partner, tmp_path, store):
    gateway, other, backup, log = make(store), make("sqlite"), str(tmp_path / "backup"), str(tmp_path / "log")
    gateway.command("store", "backup", backup)
    token = masked(gateway, partner, ADDRESSES["kept"])
    other.command("audit", "export", "--out", log)

    for command in (["backup", backup], ["restore", backup, "--lose-later-erasures"]):
        assert "never overwritten" in gateway.command("store", *command, check=False).stderr
    assert restored(gateway, token) == ADDRESSES["kept"]
    assert (
        "not signed"
        in make(store, start=False).command("store", "restore", backup, "--log", log, check=False).stderr
    )


def test_a_state_moves_to_postgres_with_everything_still_verifying(make, partner, postgres, tmp_path):
    gateway, checkpoint = make("sqlite"), tmp_path / "checkpoint"
    gateway.register("kept", email=ADDRESSES["kept"])
    gateway.grant("kept", "email")
    token, blob, ca = (
        masked(gateway, partner, ADDRESSES["unnamed"]),
        put(gateway),
        gateway.command("ca").stdout,
    )
    checkpoint.write_text(gateway.command("audit", "checkpoint").stdout)
    key, alone = gateway.command("audit", "public-key").stdout.strip(), gateway.config.read_text()

    gateway.config.write_text(alone + STORE)
    gateway.env |= {"DATABASE_URL": postgres.new_url(), "MASKGATE_MASTER_KEY": MASTER_KEY}
    assert "stop it first" in gateway.command("store", "move", check=False).stderr
    gateway.stop()
    assert "maskgate store move" in gateway.command("serve", check=False).stderr
    gateway.command("store", "move")
    gateway.config.write_text(alone)
    assert "has moved" in gateway.command("serve", check=False).stderr
    gateway.config.write_text(alone + STORE)
    shutil.rmtree(gateway.state)

    gateway.start()
    assert restored(gateway, token) == ADDRESSES["unnamed"] and gateway.command("ca").stdout == ca
    assert masked(gateway, partner, ADDRESSES["kept"], **{"Maskgate-Subject": "kept"}) == ADDRESSES["kept"]
    assert "[EMAIL]" in output(gateway, "redact_message", blob)["redacted_text"] and put(gateway)
    assert gateway.register("new", email="new@example.test") and verifies_since(gateway, str(checkpoint), key)
