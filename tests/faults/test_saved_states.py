"""A state that any earlier version saved opens, and has lost nothing. `saving.py` makes one."""

import json
import subprocess
import time

import pytest

from harness import TOKEN
from harness.auditor import Auditor
from harness.conversation import Conversation
from harness.household import Home
from harness.planted import ADDRESS, EMAIL, PHONE
from harness.quarantine import output

from .evidence import restored
from .saving import MASTER_KEY, QUINN, SAVED, format_of, gateway_in


@pytest.fixture(params=sorted(SAVED.glob("*.json")), ids=lambda path: f"format {path.stem}")
def saved(request, tmp_path, partner, faketime):
    """A gateway on the state a minute after it was saved, and what was then known outside it."""
    gateway, outside = gateway_in(tmp_path / "gateway", partner), json.loads(request.param.read_text())
    gateway.state.mkdir(mode=0o700)
    subprocess.run(["tar", "-xof", request.param.with_suffix(".tar.xz"), "-C", gateway.state], check=True)
    (gateway.state / "master.key").write_text(MASTER_KEY.hex())
    shift = outside["time"] + 60 - int(time.time())
    gateway.env |= faketime | {"FAKETIME": f"{shift:+}", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    yield gateway.start(), outside
    gateway.stop()


def test_todays_format_is_among_them(gateway_for, partner):
    gateway = gateway_for(partner, start=False)
    gateway.command("ca")
    assert (SAVED / f"{format_of(gateway.state)}.tar.xz").exists()


def test_masks_grants_and_erasures_hold(saved, partner):
    gateway, outside = saved
    for one in outside["exchanges"]:
        assert restored(gateway, one["sent"], one["path"][1:], **one["headers"]) == one["text"]
        assert gateway.send(one["path"], data=one["text"], headers=one["headers"]).text == one["text"]
        assert partner.last.body.decode() == one["sent"]
    assert partner.saw(EMAIL) and not partner.saw(PHONE)
    assert gateway.admin("GET", "/v1/subjects/quinn").json()["values"] == outside["subject"]
    assert gateway.admin("GET", "/v1/subjects/gone").status_code == 404
    assert restored(gateway, outside["erased"]) == outside["erased"]


def test_holds_can_be_approved(saved, partner):
    gateway, outside = saved
    assert "[IBAN_" in gateway.admin("GET", f"/v1/holds/{outside['review']}").text
    for hold in outside["hold"], outside["review"]:
        assert gateway.admin("POST", f"/v1/holds/{hold}/approve").ok
    assert gateway.send("/courier", data=ADDRESS, headers=QUINN).ok and partner.saw(ADDRESS)


def test_the_quarantine_the_household_the_topics_and_the_ca_are_there(saved):
    gateway, outside = saved
    text = output(gateway, "attachment_text", outside["blob"])["text"]
    assert "The kettle arrived broken" in text and len(TOKEN.findall(text)) == 3
    assert Home(gateway).context()["facets"] == outside["facets"]
    assert Conversation(gateway).topics() == outside["topics"]
    assert gateway.command("ca").stdout == outside["ca"]


def test_the_log_goes_on_from_a_checkpoint_under_a_key_that_was_rotated(saved):
    gateway, outside = saved
    assert gateway.send("/partner").ok
    auditor = Auditor(gateway)
    assert auditor.key != outside["public_key"]
    since = auditor.file(outside["checkpoint"])
    assert not auditor.fault(auditor.export(), "--since", since, key=outside["public_key"])
