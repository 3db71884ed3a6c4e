"""The registry and the vectors, against the profile's own data."""

import csv
import json
import re

import pytest

from harness import Gateway
from harness.household import REGISTRY, TYPES, consent, facet


@pytest.fixture
def data(outside_data):
    return outside_data / "household"


@pytest.fixture
def conformance(tmp_path):
    def run(content):
        (tmp_path / "vectors.json").write_text(content)
        return Gateway(tmp_path, "").command(
            "household", "conformance", "vectors.json", check=False, cwd=tmp_path
        )

    return run


def test_the_registry_has_the_facts_of_every_facet_and_role(data):
    rows = list(csv.DictReader((data / "facets.tsv").read_text().splitlines(), delimiter="\t", restval=""))
    flat = [
        {name: ",".join(entry[name]) if isinstance(entry[name], list) else entry[name] for name in rows[0]}
        for entry in REGISTRY["entries"]
    ]
    assert flat == rows
    assert REGISTRY["recipientRoles"] == json.loads((data / "recipient-roles.json").read_text())["roles"]
    assert all(e["label"]["en"].isascii() and re.search("[ء-ي]", e["label"]["ar"]) for e in TYPES.values())


def test_the_command_passes_all_eight_vectors_and_needs_no_state(data, conformance, tmp_path):
    done = conformance((data / "disclosure_policy.json").read_text())
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "8 of 8 vectors passed")
    assert not (tmp_path / "state").exists()


def test_the_api_gives_what_each_vector_expects(data, home):
    for number, vector in enumerate(json.loads((data / "disclosure_policy.json").read_text())):
        given, expected = vector["input"], vector["expected"]
        names = [one["facet"].removeprefix("cw.facet.") for one in given["facets"]]
        if not set(names) <= set(TYPES):
            unknown = facet("space.layout", facet=given["facets"][0]["facet"])
            assert home.call("PUT", "facets", [unknown]).status_code == 422
            continue
        home.done("POST", "erase", {"scope": "all"})
        home.put(*map(facet, names))
        for fragment in given.get("consents", []):
            home.done("POST", "consents", consent(**fragment | {"id": f"cg-{number}"}))
        role = given["recipientRole"]
        derived = home.derive(role, "hub" if role == "planner" else role)

        assert [one["type"] for one in derived["constraints"]] == [c["type"] for c in expected["constraints"]]
        assert [one["facet"] for one in derived["disclosed"]] == expected["disclosed"]
        assert derived["withheld"] == expected["withheld"]


def test_the_command_fails_on_a_wrong_vector_and_on_a_file_without_any(conformance):
    given = {"facets": [{"facet": "cw.facet.space.layout"}], "recipientRole": "grocer"}
    expected = {"constraints": [], "disclosed": ["cw.facet.space.layout"], "withheld": []}
    wrong = conformance(
        json.dumps([{"id": "v", "kind": "disclosure_policy", "input": given, "expected": expected}])
    )
    assert wrong.returncode == 1 and "FAIL  v" in wrong.stdout and "never_travels" in wrong.stdout
    for content, cause in [("[]", "no vectors"), ("[{}]", "missing field `id`"), ("[", "line 1")]:
        done = conformance(content)
        assert done.returncode == 1 and cause in done.stderr
