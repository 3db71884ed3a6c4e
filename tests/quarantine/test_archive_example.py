"""The archive organiser in examples/."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from harness import BINARY, TOKEN

EXAMPLE = Path(__file__).parents[2] / "examples/archive"


@pytest.fixture
def office(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    import organise

    with organise.open_office(BINARY) as office:
        yield office


def folders(office):
    return [file.folder for file in office.archive.files.values()]


def test_approved_items_move_on_apply_and_rollback_restores_everything(office):
    before, hold = office.archive.paths(), office.organiser.plan()
    listing = office.organiser.seen[0]
    assert len(listing) == 4 and all(TOKEN.fullmatch(value) for file in listing for value in file.values())

    first = office.approver("GET", hold)["items"][0]
    assert first["request"]["url"] == f"{office.archive.url}/files/f-70412/move"
    assert json.loads(first["undo"]["body"]) == {"to": "Scans 2026"}
    office.approver("POST", hold, "/approve", {"items": [0, 1, 2]})
    assert office.organiser.apply(hold)["code"] == "held"
    assert office.approver("POST", hold, "/deny", {"rest": True})["state"] == "approved"
    assert office.archive.paths() == before

    assert office.organiser.apply(hold)["state"] == "applied"
    assert folders(office) == ["Invoices", "Contracts", "Invoices", "Desk of Ingrid"]
    assert "rolled_back" in office.roll_back(hold) and office.archive.paths() == before

    real = [
        part
        for key, file in office.archive.files.items()
        for part in (key, file.folder, file.name, file.etag)
    ]
    told = json.dumps(office.organiser.seen)
    assert [
        value for value in [*real, "Ingrid", "Halvorsen", "Wieczorek", "tw@", "GB82"] if value in told
    ] == []


def test_a_file_that_changed_since_the_review_stops_the_plan(office):
    before, hold = office.archive.paths(), office.organiser.plan()
    office.approver("POST", hold, "/approve")
    office.archive.files["f-71503"].content += " Paid."
    ended = office.organiser.apply(hold)

    assert [item["progress"] for item in ended["items"]] == ["undone", "undone", "failed", None]
    assert (ended["state"], ended["items"][2]["status"]) == ("failed", 412)
    assert office.archive.paths() == before


def test_the_script_runs_to_its_end():
    shown = subprocess.check_output([sys.executable, EXAMPLE / "organise.py", BINARY], text=True)
    assert "Invoices/halvorsen-0311.txt" in shown and "'failed'" in shown
