"""The kitchen agent in examples/."""

import json
import re
import subprocess
import sys

from harness import BINARY
from harness.household import ROOT

EXAMPLE = ROOT / "examples/kitchen"
AT_HOME = (
    "child|ages|adrenaline|severe|schedule|16:45|15:10|nobody|condition|epilepsy|layout|nursery|flowerpot"
)


def test_the_grocer_learns_the_window_and_the_allergen_and_nothing_of_the_home(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    from kitchen import open_kitchen

    with open_kitchen(BINARY) as kitchen:
        assert kitchen.order() == {"packed": ["rice", "lentils"], "arrives": "17:00"}
        assert [slip["code"] for slip in kitchen.slips()] == ["blocked"] * 3

    [order] = kitchen.grocer.received
    constraints = json.loads(order.removeprefix("/orders "))["constraints"]
    assert {one["type"]: one["value"] for one in constraints} == {
        "allergen_block": {"allergens": ["peanuts"]},
        "labeling_required": {"require": ["allergens"]},
        "delivery_window": {"from": "17:00", "to": "18:00", "point": "front_door", "receivedBy": "robot"},
        "access_point": {"deliverTo": "front_door"},
    }
    assert re.findall(AT_HOME, re.sub(r"T[\d:]+Z", "", order).lower()) == []


def test_the_script_runs_to_its_end():
    shown = subprocess.check_output([sys.executable, EXAMPLE / "kitchen.py", BINARY], text=True)
    assert "cw.facet.space.layout: never_travels" in shown and shown.count("the request holds") == 3
