"""A damaged or missing file is refused with its cause, and never replaced. Put back, it has lost nothing."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from harness import refusal

from .acts import Exchange
from .evidence import assert_attested, verified_records

PAGE = 4096
DAMAGES = {
    "missing": None,
    "empty": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    "reversed": lambda content: content[::-1],
}


def settled(gateway):
    """Kills it, and moves the write-ahead log into the database, as the last process to close it does."""
    gateway.kill()
    with closing(sqlite3.connect(gateway.state / "maskgate.db")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


@pytest.fixture
def exchange(gateway, partner):
    exchange = Exchange(gateway, partner, 0)
    assert exchange.do().ok
    return exchange


def assert_refused_until_put_back(gateway, exchange, file, damage, words):
    sound = file.read_bytes()
    file.write_bytes(damage(sound)) if damage else file.unlink()
    for command in [["serve"], ["subject", "list"]]:
        done = gateway.command(*command, check=False, timeout=20)
        assert done.returncode == 1 and words in done.stderr
    assert file.read_bytes() == damage(sound) if damage else not file.exists()
    file.write_bytes(sound)
    gateway.start()
    assert exchange.is_done()
    assert_attested(exchange.partner.received, verified_records(gateway))


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize(("name", "word"), [("master.key", "master"), ("maskgate.db", "database")])
def test_a_key_or_a_database(gateway, exchange, name, word, damage):
    settled(gateway)
    words = name if damage == "missing" or (name, damage) == ("maskgate.db", "empty") else word
    assert_refused_until_put_back(gateway, exchange, gateway.state / name, DAMAGES[damage], words)


def test_a_write_ahead_log_that_is_missing_after_a_crash(gateway, exchange):
    gateway.kill()
    assert_refused_until_put_back(
        gateway, exchange, gateway.state / "maskgate.db-wal", None, "maskgate.db-wal"
    )


def test_a_write_ahead_log_that_goes_missing_in_use(gateway, partner):
    (gateway.state / "maskgate.db-wal").unlink()
    assert refusal(gateway.send("/partner")) == "store_unavailable"
    assert partner.connections == 0


def test_any_one_page_of_the_database(gateway, partner, exchange, tmp_path, is_long, measured):
    """The start or the exchange is refused, or else the exchange needed no such page and is right."""
    settled(gateway)
    sound, refusals = shutil.copytree(gateway.state, tmp_path / "sound"), 0
    content = (sound / "maskgate.db").read_bytes()
    pages = range(0, len(content), PAGE if is_long else 11 * PAGE)
    for at in pages:
        shutil.rmtree(gateway.state)
        shutil.copytree(sound, gateway.state)
        noise = random.Random(at).randbytes(PAGE)
        (gateway.state / "maskgate.db").write_bytes(content[:at] + noise + content[at + PAGE :])
        received = len(partner.received)
        if gateway.try_start() and (reply := exchange.do()).ok:
            assert (partner.last.body, reply.json()) == (partner.received[0].body, [exchange.value])
        else:
            refusals += 1
            assert len(partner.received) == received
            assert refusal(reply) == "store_unavailable" if gateway.url else gateway.process.wait() == 1
        gateway.kill()
    assert refusals and "panicked" not in gateway.log.read_text()
    measured(pages=len(pages), refusals=refusals)
