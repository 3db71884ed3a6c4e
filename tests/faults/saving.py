"""Saves a state of today's format in `saved/`, for every later version to open.

From `tests/`: ../target/venv/bin/python -m faults.saving
"""

import hashlib
import json
import os
import sqlite3
import tarfile
import tempfile
import time
from contextlib import closing
from pathlib import Path

from cryptography.hazmat.primitives.ciphers.aead import AESGCMSIV

from harness import Gateway, Partner, household
from harness.auditor import Auditor
from harness.conversation import Conversation
from harness.planted import ADDRESS, CARD, EMAIL, IBAN, NAME, OTHER_EMAIL, PHONE
from harness.quarantine import put

SAVED = Path(__file__).with_name("saved")
MASTER_KEY = hashlib.sha256(b"This phrase is public, and guards only invented values.").digest()
QUINN = {"Maskgate-Subject": "quinn"}
SETTINGS = """
capabilities = ["attachment_text"]
[recipients.partner]
url = "{url}"
purposes = ["support"]
accepts = ["email", "phone"]
[recipients.courier]
url = "{url}/courier"
purposes = ["delivery"]
persona = "partner"
accepts = ["address"]
[recipients.bank]
url = "{url}/bank"
purposes = ["refunds"]
review = true
"""


def gateway_in(folder, partner):
    return Gateway(folder, SETTINGS.format(url=partner.url) + household.config(partner.url), household.KEYS)


def format_of(state):
    with closing(sqlite3.connect(state / "maskgate.db")) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def fill(gateway, partner):
    """Returns what the world outside the state then holds."""

    def exchange(path, text, **headers):
        assert gateway.send(path, data=text, headers=headers).text == text
        return {"path": path, "text": text, "headers": headers, "sent": partner.last.body.decode()}

    auditor = Auditor(gateway)
    gateway.register("quinn", person=NAME, email=EMAIL, phone=PHONE, address=ADDRESS)
    gateway.register("gone", email=OTHER_EMAIL)
    gateway.grant("quinn", "email")
    gateway.admin("DELETE", "/v1/grants/" + gateway.grant("quinn", "phone")).raise_for_status()
    erased = exchange("/partner", OTHER_EMAIL)["sent"]
    gateway.admin("DELETE", "/v1/subjects/gone").raise_for_status()
    exchanges = [exchange("/partner", f"{NAME}, {CARD}"), exchange("/partner", f"{EMAIL}, {PHONE}", **QUINN)]
    checkpoint = auditor.checkpoint().read_text()
    gateway.command("key", "rotate")
    exchanges += [
        exchange("/courier", f"{EMAIL}, {CARD}"),
        exchange("/partner", IBAN, **{"Maskgate-Conversation": "chat-2"}),
    ]
    household.Home(gateway).put(household.facet(next(iter(household.TYPES))))
    assert Conversation(gateway).noticed("I was diagnosed with diabetes.")
    return {
        "time": int(time.time()),
        "exchanges": exchanges,
        "erased": erased,
        "subject": gateway.admin("GET", "/v1/subjects/quinn").json()["values"],
        "hold": gateway.send("/courier", data=ADDRESS, headers=QUINN).headers["Maskgate-Hold"],
        "review": gateway.send("/bank", data=IBAN).headers["Maskgate-Hold"],
        "blob": put(gateway),
        "facets": household.Home(gateway).context()["facets"],
        "topics": Conversation(gateway).topics(),
        "ca": gateway.command("ca").stdout,
        "public_key": auditor.key,
        "checkpoint": checkpoint,
    }


def seal_under_public_key(state):
    """The master key seals one row. Closing the database also empties its write-ahead log into it."""
    own, nonce = AESGCMSIV(bytes.fromhex((state / "master.key").read_text())), os.urandom(12)
    with closing(sqlite3.connect(state / "maskgate.db", isolation_level=None)) as database:
        (old,) = database.execute("SELECT sealed FROM secrets WHERE name = 'ring'").fetchone()
        new = AESGCMSIV(MASTER_KEY).encrypt(nonce, own.decrypt(old[1:13], old[13:], b"ring"), b"ring")
        database.execute("UPDATE secrets SET sealed = ? WHERE name = 'ring'", [old[:1] + nonce + new])


def save():
    with tempfile.TemporaryDirectory() as folder, closing(Partner()) as partner:
        gateway = gateway_in(Path(folder), partner).start()
        try:
            outside = fill(gateway, partner)
        finally:
            gateway.stop()
        seal_under_public_key(gateway.state)
        stem = SAVED / str(format_of(gateway.state))
        stem.with_suffix(".json").write_text(json.dumps(outside, indent=2) + "\n")
        with tarfile.open(stem.with_suffix(".tar.xz"), "w:xz") as archive:
            for path in gateway.state.iterdir():
                if path.name not in ("master.key", "gateways"):
                    archive.add(path, path.name)


if __name__ == "__main__":
    save()
