"""The routes that the console adds to the admin API."""

from collections import Counter

import pytest

from harness import TOKEN, shop
from harness.planted import ALL, CARD, EMAIL


@pytest.mark.parametrize(("span", "length"), [("hour", 60), ("day", 48), ("week", 56)])
def test_activity_counts_what_left_and_what_was_stopped_across_a_restart(gateway, span, length):
    shop.trade(gateway)
    gateway.restart()
    gateway.admin("GET", "/v1/activity")
    shop.send(gateway, "support", "/llm", text=EMAIL)
    activity = gateway.admin("GET", "/v1/activity", params={"span": span}).json()

    flows = {(flow.pop("agent"), flow.pop("recipient")): flow for flow in activity["flows"]}
    assert {
        names: {key: counts for key, counts in flow.items() if counts} for names, flow in flows.items()
    } == {
        ("support", "llm"): {"verdicts": {"forwarded": 2}, "masked": {"email": 2, "card": 1}},
        ("support", "courier"): {"verdicts": {"forwarded": 1}, "clear": {"address": 1}},
        ("research", "search"): {"verdicts": {"refused": 1}, "refusals": {"blocked": 1}},
        ("billing", "bank"): {"verdicts": {"held": 1}},
    }
    verdicts = sum((Counter(period["verdicts"]) for period in activity["periods"]), Counter())
    assert verdicts == {"forwarded": 3, "refused": 1, "held": 1}
    assert (len(activity["periods"]), activity["partial"]) == (length, None)


def test_an_observed_exchange_counts_as_clear(gateway_for, partner):
    gateway = gateway_for(partner, 'mode = "observe"')
    gateway.send("/partner", data=EMAIL)
    [flow] = gateway.admin("GET", "/v1/activity").json()["flows"]
    assert (flow["verdicts"], flow["masked"], flow["clear"]) == ({"observed": 1}, {}, {"email": 1})


def test_what_left_unread_is_counted(gateway_for, partner):
    gateway = gateway_for(partner, 'uninspected = ["audio/*"]')
    sound = b"RIFF\x24\x01\x00\x00WAVEfmt " + bytes(range(256))
    assert gateway.send("/partner", data=sound, headers={"Content-Type": "audio/wav"}).ok
    gateway.send("/partner")
    [flow] = gateway.admin("GET", "/v1/activity").json()["flows"]
    assert (flow["verdicts"], flow["uninspected"]) == ({"forwarded": 2}, 1)


def test_a_trial_masks_as_the_proxy_does_and_leaves_no_trace(gateway, partner):
    tried = gateway.admin("POST", "/v1/trials", json={"text": ALL}).json()
    assert [record for record in gateway.records() if record["findings"]] == []
    assert EMAIL not in gateway.log.read_text()
    gateway.send("/llm", data=ALL, headers={"Content-Type": "text/plain"})
    assert TOKEN.sub("*", tried["masked"]) == TOKEN.sub("*", partner.last.body.decode())
    assert [finding["value"] for finding in tried["findings"]] == ALL.split("; ")
    assert [finding["mask"] for finding in tried["findings"]] == tried["masked"].split("; ")


def test_a_trial_says_what_is_blocked_or_wrong(shared_gateway):
    def trial(**request):
        return shared_gateway.admin("POST", "/v1/trials", json=request).json()

    assert trial(text=CARD, persona="courier") == {"masked": None, "blocked": "card", "findings": []}
    assert trial(text="Nothing here")["masked"] == "Nothing here"
    assert "use one of: assistant, careful" in trial(text=CARD, persona="nobody")["detail"]
    assert "at most 64 KiB" in trial(text="a " * 40_000)["detail"]
