"""Exporting, verifying and archiving."""

import hashlib
import json
import shutil
import sqlite3
from datetime import UTC, datetime
from pathlib import Path

import jsonschema
import pytest

from harness.auditor import Auditor, lines
from harness.planted import EMAIL

SCHEMAS = Path(__file__).parents[2] / "schemas"


def refuse(gateway, count):
    """A refusal has one record and no outcome, so the log has a known size."""
    return [gateway.send("/nobody").headers["Maskgate-Attestation"] for _ in range(count)]


def archive(auditor):
    before = datetime.now(UTC).isoformat()
    auditor.gateway.command("audit", "archive", "--before", before, "--out", str(path := auditor.file()))
    return path


def test_an_export_verifies_without_the_state_and_fits_its_schemas(gateway, auditor):
    assert "Verified 0 records" in auditor.run("verify", auditor.export()).stdout
    gateway.register("quinn", email=EMAIL)
    refuse(gateway, 4)
    export = auditor.export()

    assert auditor.run("verify", export).stdout == "Verified 5 records of a log of 5\n"
    assert gateway.command("audit", "export", "--out", "-").stdout == export.read_text()
    for line, name in zip(lines(export), ["line"] * 5 + ["end"], strict=True):
        jsonschema.validate(line, json.loads((SCHEMAS / f"export-{name}.schema.json").read_text()))


def test_an_export_and_a_checkpoint_verify_as_other_programs_save_them(gateway, auditor):
    refuse(gateway, 3)
    held = auditor.checkpoint().read_text()
    refuse(gateway, 3)
    export = auditor.export()
    resaved = [
        json.dumps(line | {"record": dict(reversed(line["record"].items()))}) for line in lines(export)[:-1]
    ]
    resaved = auditor.file("\ufeff" + "\r\n\r\n".join([*resaved, json.dumps(lines(export)[-1])]))

    for since in auditor.file("\ufeff" + held.replace("\n", "\r\n")), auditor.file(held.strip()), export:
        assert not auditor.fault(resaved, "--since", since, key=f" {auditor.key}\n")
    assert "no checkpoint" in auditor.fault(export, "--since", auditor.file("5\n"))
    assert "no public key" in auditor.fault(export, key=auditor.key[:-4])
    assert "no export" in auditor.fault(auditor.file(held))


def test_a_field_that_comes_twice_is_a_change(gateway, auditor):
    ids = refuse(gateway, 2)
    text = auditor.export().read_text().replace(f'"id":"{ids[1]}"', f'"policy":"other","id":"{ids[1]}"')
    assert "line 2 (record 1" in auditor.fault(auditor.file(text))


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        ("UPDATE attestations SET record = replace(record, 'refused', 'forwarded') WHERE position = 5", 5),
        ("UPDATE attestations SET hmac = zeroblob(32) WHERE position = 0", 0),
        ("DELETE FROM attestations WHERE position = 3", 4),
    ],
)
def test_an_edit_of_the_database_is_named_and_never_archived(gateway, auditor, edit, named):
    ids = refuse(gateway, 8)
    with sqlite3.connect(gateway.state / "maskgate.db") as database:
        database.execute(edit)

    assert f"(record {named}, id {ids[named]})" in auditor.fault(auditor.export())
    done = gateway.command(
        "audit", "archive", "--before", "2100-01-01", "--out", str(auditor.file()), check=False
    )
    assert "nothing was archived" in done.stderr
    assert gateway.admin("GET", f"/v1/attestations/{ids[1]}").ok


def test_an_operator_who_goes_back_to_a_backup_is_caught_by_an_earlier_checkpoint(
    gateway, auditor, make_gateway
):
    refuse(gateway, 3)
    gateway.stop()
    shutil.copytree(gateway.state, backup := gateway.folder / "backup")
    gateway.start()
    refuse(gateway, 2)
    held = auditor.checkpoint()
    gateway.stop()
    shutil.rmtree(gateway.state)
    backup.rename(gateway.state)
    gateway.start()

    assert "has shrunk" in auditor.fault(auditor.export(), "--since", held)
    refuse(gateway, 4)
    assert not auditor.fault(auditor.export())
    assert "was rewritten" in auditor.fault(auditor.export(), "--since", held)
    other = Auditor(make_gateway(""))
    assert "not signed by this key" in other.fault(auditor.export())
    assert "not signed by any key" in auditor.fault(auditor.export(), "--since", other.checkpoint())


def test_a_filtered_export_carries_proofs(gateway, auditor):
    for _ in range(3):
        pseudonym = gateway.register("quinn", email=EMAIL)
        gateway.grant("quinn")
        refuse(gateway, 3)
    held = auditor.checkpoint()
    refuse(gateway, 1)
    options = "--subject", pseudonym, "--event", "grant.give"
    export = auditor.export(*options)

    assert [line["record"]["event"] for line in lines(export)[:-1]] == ["grant.give"] * 3
    assert pseudonym in auditor.run("verify", export).stdout
    assert "were removed or added" in auditor.fault(auditor.file(export.read_text().split("\n", 1)[1]))
    assert "--checkpoint" in auditor.fault(export, "--since", held)
    assert not auditor.fault(auditor.export(*options, "--checkpoint", held), "--since", held)


def test_archived_records_leave_the_store_and_later_proofs_hold(gateway, auditor):
    gateway.register("quinn", email=EMAIL)
    old, held = refuse(gateway, 36), auditor.checkpoint()
    first = archive(auditor)
    refuse(gateway, 5)
    second = archive(auditor)
    [new] = refuse(gateway, 1)
    rest = auditor.export()

    assert [record.get("archived") for record in gateway.records()] == [43, None]
    assert gateway.admin("GET", f"/v1/attestations/{old[0]}").status_code == 404
    assert gateway.admin("GET", f"/v1/attestations/{new}/proof").json()["index"] == 44
    assert sqlite3.connect(gateway.state / "maskgate.db").execute("SELECT * FROM mentions").fetchall() == []
    assert "The first 43 are archived" in auditor.run("verify", rest).stdout
    assert "Verified 45 records" in auditor.run("verify", first, second, rest, "--since", held).stdout
    assert not auditor.fault(auditor.export("--checkpoint", held), "--since", held)
    assert "does not start at record 37" in auditor.fault(first, rest)


def test_no_command_overwrites_an_archive(gateway, auditor):
    refuse(gateway, 2)
    before = (path := archive(auditor)).read_bytes()
    for command in ["export"], ["archive", "--before", "2100-01-01"]:
        assert gateway.command("audit", *command, "--out", str(path), check=False).returncode
    assert path.read_bytes() == before


def test_no_other_file_is_overwritten_either(gateway, auditor):
    refuse(gateway, 1)
    for path in gateway.state / "master.key", gateway.config, auditor.checkpoint():
        before = path.read_bytes()
        for group in "audit", "boundary":
            assert gateway.command(group, "export", "--out", str(path), check=False).returncode
        assert path.read_bytes() == before
    gateway.command("audit", "export", "--out", str(auditor.export()))


def test_records_that_were_deleted_do_not_pass_for_archived(gateway, auditor):
    refuse(gateway, 8)
    with sqlite3.connect(gateway.state / "maskgate.db") as database:
        database.executescript("UPDATE logs SET archived = 5; DELETE FROM attestations WHERE position < 5")
    assert "no record says that they were archived" in auditor.fault(auditor.export())


def test_an_archive_that_was_emptied_does_not_verify(gateway, auditor):
    refuse(gateway, 3)
    end = lines(archive(auditor))[-1]
    header, root, _, _, *rest = end["contents"].split("\n")
    end["contents"] = "\n".join([header, root, "0", hashlib.sha256().hexdigest(), *rest])
    assert "an archive before it" in auditor.fault(auditor.file(json.dumps(end)), auditor.export())


@pytest.mark.parametrize("command", ["key rotate", "audit export --out -", "audit report"])
def test_a_mistyped_state_is_an_error(gateway, command):
    assert (
        "there is no state"
        in gateway.command(*command.split(), "--state", str(gateway.folder / "typo"), check=False).stderr
    )
