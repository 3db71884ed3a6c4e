"""Backing up, restoring and moving a state."""

import os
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


@pytest.fixture
def restore(make, tmp_path):
    """Backs a gateway up, and gives a function that restores it with its log as it is by then."""

    def back_up(old):
        old.command("store", "backup", str(tmp_path / "backup"))

        def restore():
            old.command("audit", "export", "--out", str(tmp_path / "log"))
            new = make("sqlite", start=False)
            said = new.command(
                "store", "restore", str(tmp_path / "backup"), "--log", str(tmp_path / "log")
            ).stdout
            return new.start(), said

        return restore

    return back_up


def test_a_value_that_was_registered_after_the_backup_is_erased_with_its_subject(make, partner, restore):
    old = make("sqlite")
    token, later = masked(old, partner, ADDRESSES["erased"]), restore(old)
    old.register("erased", email=ADDRESSES["erased"])
    old.command("subject", "erase", "erased")

    new, said = later()
    assert restored(new, token) == token and "every token was dropped" in said


def test_a_conversation_is_erased_though_its_pseudonym_changed(make, partner, restore):
    old, chat = make("sqlite"), {"Maskgate-Conversation": "chat"}
    token, later = masked(old, partner, ADDRESSES["unnamed"], **chat), restore(old)
    masked(old, partner, "Hello.", **chat, **{"Maskgate-Subject": "erased"})
    old.command("subject", "erase", "erased")
    assert old.admin("POST", "/v1/erasures", json={"conversation": "chat"}).ok

    assert restored(later()[0], token, **chat) == token


def test_a_mask_that_was_made_and_erased_after_the_backup_stays_dead(make, partner, restore):
    old = make("sqlite")
    kept, later = masked(old, partner, ADDRESSES["kept"]), restore(old)
    token = masked(old, partner, ADDRESSES["unnamed"])
    assert old.admin("POST", "/v1/erasures", json={"value": ADDRESSES["unnamed"]}).ok

    new, _ = later()
    assert (
        masked(new, partner, ADDRESSES["unnamed"]) != token
        and masked(new, partner, ADDRESSES["kept"]) == kept
    )


def test_grants_that_are_sent_again_after_a_restore_bring_nothing_back(make, partner, restore):
    old = make("sqlite")
    for name in ("withdrawn", "erased"):
        old.register(name, email=ADDRESSES[name])
    later, terms = restore(old), {"recipient": "partner", "purpose": "support", "kinds": ["email"]}
    assert old.admin("DELETE", "/v1/grants?subject=withdrawn").ok
    grant = old.grant("erased", "email")
    old.command("subject", "erase", "erased")

    new, _ = later()
    new.grant("withdrawn", "email", granted_at="2020-01-01T00:00:00Z")
    assert (
        masked(new, partner, ADDRESSES["withdrawn"], **{"Maskgate-Subject": "withdrawn"})
        != ADDRESSES["withdrawn"]
    )
    assert new.admin("PUT", f"/v1/grants/{grant}", json=terms | {"subject": "erased"}).status_code == 409


def test_a_retired_key_does_not_come_back(make, partner, restore):
    old = make("sqlite")
    token, later = masked(old, partner, ADDRESSES["kept"]), restore(old)

    def keys(gateway):
        printed = {gateway.command("audit", name).stdout for name in ("public-key", "key")}
        return printed | {(gateway.state / "master.key").read_text()}

    retired = keys(old)
    old.command("key", "rotate")
    new, said = later()
    assert not keys(new) & retired and "new again" in said and restored(new, token) == ADDRESSES["kept"]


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


def test_a_command_that_opened_the_state_before_it_moved_does_not_act_on_it(make, postgres, tmp_path):
    gateway, rows = make("sqlite", start=False), tmp_path / "rows.csv"
    os.mkfifo(rows)
    with ThreadPoolExecutor() as pool:
        late = pool.submit(gateway.command, "subject", "import", str(rows), check=False)
        # This opens once the command, which has the state open by then, starts to read.
        with rows.open("w") as pipe:
            gateway.config.write_text(gateway.config.read_text() + STORE)
            gateway.env |= {"DATABASE_URL": postgres.new_url(), "MASKGATE_MASTER_KEY": MASTER_KEY}
            gateway.command("store", "move")
            pipe.write("subject,email\nlate,late@example.test\n")
    assert late.result().returncode == 1 and "has moved" in late.result().stderr
