"""The verifier in examples/, which shares no code with the gateway."""

import json
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from harness.auditor import Auditor, lines
from harness.planted import EMAIL

VERIFIER = Path(__file__).parents[2] / "examples/verify_export.py"
FILTER = "--verdict", "refused"


def verify(export, key):
    done = subprocess.run([sys.executable, VERIFIER, export, key], capture_output=True, text=True, timeout=60)
    assert bool(done.returncode) == bool(done.stderr) and "Traceback" not in done.stderr
    return (done.stdout + done.stderr).strip()


def refuse(gateway, count):
    for _ in range(count):
        gateway.send("/nobody")


def archive(auditor):
    before = datetime.now(UTC).isoformat()
    auditor.gateway.command("audit", "archive", "--before", before, "--out", str(path := auditor.file()))
    return path


def changed(line):
    return line | {"record": line["record"] | {"verdict": "forwarded"}}


ALTERATIONS = {
    "first changed": lambda rows: [changed(rows[0]), *rows[1:]],
    "last changed": lambda rows: [*rows[:-2], changed(rows[-2]), rows[-1]],
    "hmac changed": lambda rows: [rows[0], rows[1] | {"hmac": "0" * 64}, *rows[2:]],
    "first removed": lambda rows: rows[1:],
    "one removed": lambda rows: rows[:2] + rows[3:],
    "all removed": lambda rows: rows[-1:],
    "one added": lambda rows: rows[:3] + rows[2:],
    "two swapped": lambda rows: [rows[0], rows[2], rows[1], *rows[3:]],
    "records swapped": lambda rows: [
        rows[0],
        rows[1] | {"record": rows[2]["record"], "hmac": rows[2]["hmac"]},
        rows[2] | {"record": rows[1]["record"], "hmac": rows[1]["hmac"]},
        *rows[3:],
    ],
    "tail cut": lambda rows: rows[:-1],
    "note changed": lambda rows: [*rows[:-1], rows[-1] | {"contents": "x" + rows[-1]["contents"]}],
    "emptied": lambda rows: [],
}


def test_it_accepts_full_and_filtered_exports(gateway, auditor):
    assert verify(auditor.export(), auditor.key) == "verified 0 records"
    gateway.register("quinn", email=EMAIL)
    for count in range(1, 6):
        refuse(gateway, 1)
        assert verify(auditor.export(), auditor.key) == f"verified {count + 1} records"
        assert verify(auditor.export(*FILTER), auditor.key) == f"verified {count} records"
    assert gateway.send("/partner/", json={"to": EMAIL}).ok
    assert verify(auditor.export(), auditor.key).startswith("verified")


def test_it_accepts_archives_and_what_follows_them(gateway, auditor):
    for count, archived in (5, 5), (2, 3), (30, 31):
        refuse(gateway, count)
        assert verify(auditor.export(), auditor.key) == f"verified {archived} records"
        assert verify(archive(auditor), auditor.key) == f"verified {archived} records"


def test_it_follows_handovers_forward_only(gateway, auditor, make_gateway):
    before, keys = auditor.export(), [auditor.key]
    for _ in range(2):
        gateway.command("key", "rotate")
        keys.append(Auditor(gateway).key)
    after = auditor.export()

    assert [verify(after, key) for key in keys] == ["verified 2 records"] * 3
    assert "not signed with this key" in verify(before, keys[-1])
    assert "not signed with this key" in verify(after, Auditor(make_gateway("")).key)


@pytest.mark.parametrize("options", [(), FILTER], ids=["full", "filtered"])
def test_it_refuses_altered_exports(gateway, auditor, options):
    refuse(gateway, 3)
    archive(auditor)
    refuse(gateway, 6)
    rows = lines(auditor.export(*options))

    def verdict(rows):
        return verify(auditor.file("".join(json.dumps(row) + "\n" for row in rows)), auditor.key)

    assert verdict(rows).startswith("verified")
    for name, alter in ALTERATIONS.items():
        assert verdict(alter(rows)).startswith("not verified: "), name
