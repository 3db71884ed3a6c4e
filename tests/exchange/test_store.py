"""No record, no exchange. The store is made to fail from outside, through its SQLite file."""

import sqlite3
from contextlib import closing

import pytest

from harness import refusal
from harness.planted import EMAIL


@pytest.fixture
def database(gateway):
    with closing(sqlite3.connect(gateway.state / "maskgate.db", isolation_level=None)) as connection:
        yield connection


def assert_fails_closed(gateway, partner):
    for reply in gateway.send("/partner", json=[EMAIL]), gateway.forward(partner.url, json=[EMAIL]):
        assert (reply.status_code, refusal(reply)) == (503, "store_unavailable")
        assert EMAIL not in reply.text
    assert partner.connections == 0


@pytest.mark.parametrize("table", ["scopes", "entries", "attestations"])
def test_nothing_leaves_while_a_write_fails_and_nothing_is_lost_after(gateway, partner, database, table):
    database.execute(f"CREATE TRIGGER broken BEFORE INSERT ON {table} BEGIN SELECT RAISE(ABORT, 'full'); END")
    assert_fails_closed(gateway, partner)
    assert "forwarded" not in [record["verdict"] for record in gateway.records()]

    database.execute("DROP TRIGGER broken")
    assert gateway.send("/partner", json=[EMAIL]).json() == [EMAIL]
    gateway.restart()
    assert gateway.send("/partner", json=partner.last.json()).json() == [EMAIL]


def test_nothing_leaves_while_grants_cannot_be_read(gateway, partner, database):
    gateway.register("c1", email=EMAIL)
    gateway.session.headers["Maskgate-Subject"] = "c1"
    database.execute("ALTER TABLE grants RENAME TO elsewhere")
    assert_fails_closed(gateway, partner)


def test_nothing_leaves_while_another_process_holds_the_store(gateway, partner, database):
    database.execute("BEGIN IMMEDIATE")
    assert refusal(gateway.send("/partner", json=[EMAIL])) == "store_unavailable"
    assert partner.connections == 0
    database.execute("ROLLBACK")
    assert gateway.send("/partner", json=[EMAIL]).ok


def test_nothing_leaves_once_the_database_is_deleted(gateway, partner):
    (gateway.state / "maskgate.db").unlink()
    assert_fails_closed(gateway, partner)
    assert [gateway.admin("GET", route).status_code for route in ["/healthz", "/readyz"]] == [200, 503]


def test_a_changed_record_fails_its_check(gateway, database):
    attestation = gateway.send("/partner").headers["Maskgate-Attestation"]
    database.execute("UPDATE attestations SET record = replace(record, 'forwarded', 'refused')")
    done = gateway.command("audit", "show", attestation, check=False)
    assert done.returncode != 0
    assert "signature" in done.stderr


def test_the_state_is_for_its_owner_only(gateway):
    gateway.send("/partner", json=[EMAIL])
    gateway.command("agent", "add", "second")
    assert [path for path in [gateway.state, *gateway.state.rglob("*")] if path.stat().st_mode & 0o077] == []
