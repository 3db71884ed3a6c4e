"""What must hold after any fault."""

import hashlib
import json

from harness.auditor import Auditor, lines


def restored(gateway, text, recipient="partner", **headers):
    reply = gateway.send(f"/_maskgate/restore?recipient={recipient}", data=text, headers=headers)
    assert reply.ok, reply.text
    return reply.text


def verified_records(gateway, *options):
    """Those of an export that an auditor accepts."""
    auditor = Auditor(gateway)
    assert not auditor.fault(export := auditor.export(), *options)
    return [line["record"] for line in lines(export) if "record" in line]


def assert_attested(requests, records):
    digests = {record.get("sent_sha256") for record in records if record.get("verdict") == "forwarded"}
    assert [one.body for one in requests if hashlib.sha256(one.body).hexdigest() not in digests] == []


def assert_restorable(gateway, requests, original):
    """`original` gives the document that a masked one was made from."""
    for start in range(0, len(requests), 500):
        masked = [one.json() for one in requests[start : start + 500]]
        originals = list(map(original, masked))
        assert all(one != other for one, other in zip(masked, originals, strict=True))
        assert json.loads(restored(gateway, json.dumps(masked))) == originals
