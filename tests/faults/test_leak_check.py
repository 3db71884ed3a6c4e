"""The check that every gateway of the suite gets when it stops can fail, wherever a value is."""

import pytest

from harness import Gateway
from harness.planted import CARD, EMAIL, IP, NAME


@pytest.fixture
def stopping(tmp_path, partner):
    """Gives what the check says of a gateway that has a recipient of this name."""

    def stop(act, name="partner", purpose="support"):
        table = f'[recipients.{name}]\nurl = "{partner.url}"\npurposes = ["{purpose}"]'
        gateway = Gateway(tmp_path / "gateway", table).start()
        try:
            act(gateway)
        finally:
            with pytest.raises(AssertionError) as failure:
                gateway.stop()
        return str(failure.value)

    return stop


def test_a_log_a_metric_an_attestation_and_the_database(stopping):
    # All four name the recipient.
    name = "n" + CARD.replace(" ", "")
    found = stopping(lambda gateway: gateway.send(f"/{name}").raise_for_status(), name)
    assert all(place in found for place in ["gateway/log", "/metrics", "/v1/attestations", "maskgate.db"])


def test_a_refusal(stopping):
    def act(gateway):
        gateway.send("/partner", headers={"Maskgate-Purpose": "other"})

    assert "is in an error 403" in stopping(act, purpose=NAME)


def test_the_error_of_a_command(stopping):
    assert "the error of `scan`" in stopping(lambda gateway: gateway.command("scan", IP, check=False))


@pytest.mark.parametrize("spelling", [EMAIL.upper(), EMAIL.encode().hex(), EMAIL.replace("@", "%40")])
def test_any_file_of_the_state_in_any_spelling(stopping, spelling):
    assert "is in" in stopping(lambda gateway: (gateway.state / "gateways/stray").write_text(spelling))
