"""Erasure and expiry from outside. `gateway/store/tests/household.rs` has them on a controlled clock."""

import json

import pytest

from harness import refusal
from harness.household import NOTE, consent, facet, incident

NAMES = ["space.layout", "space.environment.water", "self.firmware"]
IDS = [*NAMES, "spare", "inc-1"]


@pytest.fixture
def home(home):
    home.put(*map(facet, NAMES), facet("self.firmware", id="spare"))
    home.done("POST", "incidents", incident())
    home.done("POST", "consents", consent())
    return home


@pytest.mark.parametrize(
    ("request_", "erased"),
    [
        ({"scope": "all"}, IDS),
        ({"scope": "facets"}, IDS[:4]),
        ({"scope": "incidents"}, ["inc-1"]),
        ({"scope": "family", "target": "space"}, ["space.layout"]),
        ({"scope": "facet", "target": "spare"}, ["spare"]),
        ({"scope": "facet", "target": "cw.facet.self.firmware"}, ["self.firmware", "spare"]),
    ],
)
def test_an_erasure_takes_its_scope_at_once_and_is_logged(home, gateway, request_, erased):
    entry = home.done("POST", "erase", request_)
    gateway.restart()
    context = home.context()
    assert home.ids() == [name for name in IDS if name not in erased]
    assert (
        context["erasures"]
        == [entry]
        == [request_ | dict.fromkeys(["requestedAt", "completedAt"], entry["requestedAt"])]
    )
    assert len(context["consents"]) == (request_["scope"] != "all")
    assert gateway.records()[-1]["event"] == "household.erase"


def test_an_erasure_that_names_nothing_does_not_seem_to_work(home):
    for wrong, status in [
        ({"scope": "family", "target": "spaec"}, 422),
        ({"scope": "family"}, 422),
        ({"scope": "all", "target": "spare"}, 422),
        ({"scope": "facet", "target": "sprae"}, 404),
    ]:
        assert home.call("POST", "erase", wrong).status_code == status
    assert home.call("DELETE", "facets/inc-1").status_code == 404
    assert (home.ids(), home.context()["erasures"]) == (IDS, [])


def test_erasing_all_unlinks_the_records_and_leaves_a_log_without_targets(home, gateway):
    home.done("DELETE", "facets/spare")
    assert home.context()["erasures"][0]["target"] == "spare"
    before = gateway.records()[-1]["subject"]
    home.done("POST", "erase", {"scope": "all"})
    assert [(one["scope"], one.get("target")) for one in home.context()["erasures"]] == [
        ("facet", None),
        ("all", None),
    ]
    assert gateway.admin("GET", "/v1/subjects/household").json()["pseudonym"] != before


def test_erasing_the_subject_erases_the_household(home, gateway):
    assert gateway.admin("DELETE", "/v1/subjects/household").ok
    assert (home.ids(), home.context()["consents"]) == ([], [])


def test_an_expired_facet_is_not_read_or_used_and_is_then_deleted(home, gateway):
    home.put(facet("household.health.allergies", observedAt="2020-01-01T00:00:00Z", validFor="P1M"))
    assert (home.ids(), home.values("grocer")) == (IDS, {})
    gateway.restart()
    home.derive("grocer")
    assert "household.expire" in [record["event"] for record in gateway.records()]


def test_commands_beside_a_gateway_take_effect_at_once(home, gateway, tmp_path):
    text = "the spare key is under the blue flowerpot"
    assert gateway.send("/llm", data=text).ok
    file = tmp_path / "facets.json"
    file.write_text(
        json.dumps([facet("space.layout", summary=text), facet("commerce.packaging")]), "utf-8-sig"
    )
    gateway.command("household", "put", str(file))
    assert refusal(gateway.send("/llm", data=text)) == "blocked"
    derived = json.loads(
        gateway.command("household", "derive", "--role", "delivery", "--purpose", "p").stdout
    )
    assert [one["value"] for one in derived["constraints"]] == [{"prefer": ["paper"]}]

    gateway.command("household", "erase", "incidents")
    assert home.context()["incidents"] == [] and gateway.send("/llm", data=NOTE).ok
    context = home.context()
    gateway.stop()
    assert json.loads(gateway.command("household", "context").stdout) == context
    mistyped = gateway.command("household", "erase", "all", "--state", str(tmp_path / "none"), check=False)
    assert mistyped.returncode == 1 and "no state" in mistyped.stderr
