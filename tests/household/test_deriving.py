"""What is derived, for whom, and what is disclosed under a grant."""

import hashlib
import json
import re
from datetime import UTC, datetime, timedelta

import pytest
import rfc8785

from harness.household import REGISTRY, TYPES, consent, facet, reasons

USD = {"amount": "18.00", "currency": "USD"}
AFTER_SCHOOL = {"from": "15:00", "to": "15:30", "days": "weekdays"}
# For each type, a facet and what follows from the registry's hint for it.
EXPECTED = {
    "access_point": ("space.access_points", {"deliverTo": "front_door"}),
    "allergen_block": ("household.health.allergies", {"allergens": ["peanuts"]}),
    "avoid_ingredient": ("household.health.medications", {"ingredients": ["grapefruit"]}),
    "budget_cap": ("household.economics.budget_posture", {"perMeal": USD}),
    "caution_level": ("mandate.caution_level", {"level": "high"}),
    "child_safe_zones": ("household.people.children", {"zones": ["kitchen"]}),
    "cuisine_preference": ("household.tastes.cuisines", {"prefer": ["egyptian", "italian"]}),
    "delivery_window": (
        "commerce.receiving_rules",
        {"from": "17:00", "to": "18:00", "point": "front_door", "receivedBy": "robot"},
    ),
    "device_fault_summary": ("devices.issues", {"codes": ["hob_ignition"]}),
    "diet_rule": ("household.health.diets", {"rules": ["halal"]}),
    "equipment_available": ("space.appliances", {"available": ["blender", "oven"]}),
    "heat_sources": ("space.appliances", {"available": ["induction"]}),
    "labeling_required": ("household.health.allergies", {"require": ["allergens"]}),
    "no_movement_zone": ("space.environment.foot_traffic", {"during": [AFTER_SCHOOL | {"zone": "hallway"}]}),
    "packaging_preference": ("commerce.packaging", {"prefer": ["paper"]}),
    "pet_safe_storage": ("household.pets.animals", {"keepClosed": ["chocolate", "grapes"]}),
    "portion_count": ("household.people.composition", {"count": 4}),
    "presence_required": ("household.people.children", {"adultDuring": ["cooking"]}),
    "quiet_hours": ("space.environment.noise_limits", {"windows": [{"from": "21:00", "to": "07:00"}]}),
    "robot_runtime_minutes": ("self.battery", {"minutes": 95}),
    "serve_window": (
        "household.people.schedule",
        {"windows": [{"from": "17:30", "to": "24:00", "days": "weekdays"}]},
    ),
    "serving_form": ("service.serving_mode", {"forms": ["buffet"]}),
    "spice_level": ("household.tastes.spice", {"atMost": "mild"}),
    "texture_level": ("household.health.swallowing", {"level": "minced"}),
}
ROLES = REGISTRY["recipientRoles"]


def recipient(role):
    return "hub" if role == "planner" else role


def test_each_of_the_24_types_has_a_real_value(home):
    assert set(EXPECTED) == {wanted for types in ROLES.values() for wanted in types} and len(EXPECTED) == 24
    for wanted, (name, value) in EXPECTED.items():
        home.done("POST", "erase", {"scope": "facets"})
        home.put(facet(name, subject="zone:hallway"))
        role = next(role for role, types in ROLES.items() if wanted in types)
        assert home.values(role, recipient(role))[wanted] == value


def test_a_role_gets_exactly_its_types_and_no_raw_facet(home):
    facets = [facet(name, summary="canary", subject="person:canary") for name in TYPES]
    for one in facets:
        one["value"]["private"] = "canary"
        for window in [*one["value"].get("busy", []), one["value"].get("window", {})]:
            window["why"] = "canary"
    home.put(*facets)
    for role, types in ROLES.items():
        derived = home.derive(role, recipient(role))
        assert sorted(one["type"] for one in derived["constraints"]) == sorted(types)
        assert not re.search("canary|severe|moderate|evening|asthma", json.dumps(derived))
        assert "nothing_to_derive" not in reasons(derived).values()
        assert all(name in reasons(derived) for name in TYPES if TYPES[name]["travel"] != "derived")


def test_facets_join_into_the_strictest_constraint(home):
    home.put(
        facet("household.health.allergies"),
        facet("household.health.allergies", {"allergens": ["Sesame", "peanuts"]}, id="second"),
        facet("household.health.swallowing", {"texture": "pureed"}),
        facet("household.people.older_adults", {"texture": "soft"}),
        facet("household.economics.budget_period", {"perMealCap": {"amount": "9.50", "currency": "USD"}}),
        facet("household.economics.budget_posture"),
        facet("household.people.composition"),
        facet("household.people.guests"),
        facet("space.appliances", {"heatSources": ["gas", "induction"]}),
        facet("resources.gas_quota"),
    )
    assert home.values("planner") == {
        "allergen_block": {"allergens": ["peanuts", "sesame"]},
        "texture_level": {"level": "pureed"},
        "budget_cap": {"perMeal": {"amount": "9.50", "currency": "USD"}},
        "portion_count": {"count": 7},
        "heat_sources": {"available": ["induction"], "unavailable": ["gas"]},
    }


def test_children_absences_and_behaviour_feed_only_a_recipient_in_the_home(home):
    names = ["household.people.children", "household.people.schedule", "household.behavior.waste"]
    home.put(*map(facet, names))
    for outside in ["planner", "undeclared", None]:
        derived = home.derive("planner", outside)
        assert (derived["constraints"], reasons(derived)) == ([], dict.fromkeys(names, "home_only"))
    assert home.derive("planner", "hub")["withheld"] == []
    as_grocer = home.call(
        "POST", "constraints", {"recipientRole": "grocer", "purpose": "p", "recipient": "hub"}
    )
    assert as_grocer.status_code == 422 and 'role = "grocer"' in as_grocer.json()["detail"]


def test_outside_the_home_a_secret_facet_is_named_only_by_its_family(home):
    home.put(
        facet("household.health.pregnancy", {"trimester": 2}),
        facet("household.tastes.dislikes", privacy="secret"),
        facet("commerce.exclusions"),
    )
    outside, inside = (home.derive("planner", name)["constraints"][0] for name in ("planner", "hub"))
    assert outside["derivedFrom"] == ["household.health", "household.tastes", "cw.facet.commerce.exclusions"]
    assert inside["derivedFrom"][0] == "cw.facet.household.health.pregnancy"


def test_an_inferred_facet_feeds_no_safety_constraint(home):
    home.put(
        facet("household.tastes.dislikes", source="inferred"),
        facet("household.tastes.spice", source="inferred"),
    )
    derived = home.derive("planner")
    assert [one["type"] for one in derived["constraints"]] == ["spice_level"]
    assert reasons(derived) == {"household.tastes.dislikes": "inferred"}


def test_a_consented_facet_leaves_as_a_salted_disclosure(home):
    value = {"version": "4.2.1", "größe": 1e21, "a": 10.0}
    home.put(
        facet("self.firmware", value, summary="canary"), facet("self.hygiene"), facet("history.overrides")
    )
    home.done("POST", "consents", consent())
    [first], [second] = (home.derive("device_maker")["disclosed"] for _ in range(2))
    salt = first["disclosure"]["salt"]
    digest = "sha256:" + hashlib.sha256(rfc8785.dumps([salt, value])).hexdigest()
    assert first == {
        "facet": "cw.facet.self.firmware",
        "disclosure": {"digest": digest, "salt": salt, "value": value},
    }
    assert re.fullmatch(r"[\w-]{22,}", salt) and second["disclosure"]["salt"] != salt


def at(hours):
    return (datetime.now(UTC) + timedelta(hours=hours)).isoformat()


@pytest.mark.parametrize(
    ("terms", "discloses"),
    [
        (
            {
                "scope": {"facets": ["cw.facet.self.firmware"]},
                "recipient": "device_maker",
                "expiresAt": at(9),
            },
            True,
        ),
        ({"scope": {"facets": ["cw.facet.self.warranty"], "families": ["history"]}}, False),
        ({"purpose": "marketing"}, False),
        ({"recipient": "rival"}, False),
        ({"recipientRole": "insurer"}, False),
        ({"expiresAt": at(-1)}, False),
        ({"grantedAt": at(9)}, False),
        ({"withdrawnAt": at(-1)}, False),
    ],
)
def test_a_grants_scope_purpose_recipient_and_time_all_count(home, terms, discloses):
    home.put(facet("self.firmware"))
    home.done("POST", "consents", consent(**terms))
    derived = home.derive("device_maker", "device_maker")
    assert (len(derived["disclosed"]), reasons(derived)) == (
        (1, {}) if discloses else (0, {"self.firmware": "no_consent"})
    )


@pytest.mark.parametrize("role", ["program", "dataset"])
def test_a_program_or_dataset_gets_nothing_even_with_a_grant(home, role):
    home.put(*map(facet, TYPES))
    home.done("POST", "consents", consent(recipientRole=role))
    derived = home.derive(role)
    assert (derived["constraints"], derived["disclosed"], len(derived["withheld"])) == ([], [], 139)
