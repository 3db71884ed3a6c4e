"""Boundary manifests."""

import hashlib
import json
from pathlib import Path

import jsonschema
import pytest

from harness import refusal

RECIPIENTS = """
[recipients.courier]
url = "{url}/path-secret"
purposes = ["delivery", "returns"]
consent = "required"
accepts = ["address"]
fields = {{ "$.note" = "clear" }}
[recipients.trial]
url = "{url}/trial"
purposes = ["testing"]
mode = "observe"
"""


@pytest.fixture
def gateway(make_gateway, partner):
    """It is held to a manifest of its own configuration, and is not started."""
    gateway = make_gateway(RECIPIENTS.format(url=partner.url), start=False)
    gateway.config.write_text('boundary = "boundary.json"\n' + gateway.config.read_text())
    gateway.command("boundary", "export")
    return gateway


def manifest(gateway, **changes):
    path = gateway.folder / "boundary.json"
    path.write_text(json.dumps(document := json.loads(path.read_text()) | changes))
    return document


def fault(gateway, *command):
    done = gateway.command(*map(str, command), check=False)
    assert bool(done.returncode) == bool(done.stderr)
    return done.stderr


def test_the_example_manifest_validates(gateway, outside_data):
    example = outside_data.parent / "specs/boundary-manifest.example.json"
    assert not fault(gateway, "boundary", "check", example, "--no-fingerprint")
    assert '"README.md" is not in' in fault(gateway, "boundary", "check", example)


def test_an_export_says_what_is_really_in_force(gateway, partner):
    exported = manifest(gateway)
    jsonschema.validate(
        exported, json.loads((Path(__file__).parents[2] / "schemas/boundary.schema.json").read_text())
    )
    courier, trial = exported["external_boundaries"]

    assert (courier["id"], courier["destination"], courier["purpose"]) == (
        "courier",
        partner.url,
        "delivery, returns",
    )
    assert "$.note" in courier["content"] and "`clear`: place" in courier["content"]
    assert "Nothing leaves without a named subject and their grant." in courier["controls"]
    assert "in clear" in trial["content"] and "Nothing is masked" in trial["controls"][0]
    assert exported["runtime_profiles"] == courier["runtime_profiles"] == ["support"]
    assert "path-secret" not in json.dumps(exported)


def test_the_fingerprint_covers_names_and_contents_in_order(gateway, tmp_path):
    files = {"src/a.b": b"1", "src/a/b": b"22", "src/Z": b"", "src/\u00e9": b"4"}
    skipped = {"src/.git/HEAD": b"x", "src/__pycache__/a.txt": b"x", "src/a.pyc": b"x"}
    for path, content in [(gateway.folder / name, content) for name, content in (files | skipped).items()] + [
        (tmp_path / "lib/c", b"5")
    ]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    manifest(gateway, governed_paths=["./src/", "src/a"], governed_shared_paths=["lib"], service_ids=["kept"])
    assert "--shared-root" in fault(gateway, "boundary", "review")
    gateway.command("boundary", "review", "--shared-root", str(tmp_path), "--by", "privacy-team")

    digest = hashlib.sha256()
    for name, content in sorted((files | {"vera-shared/lib/c": b"5"}).items()):
        digest.update(len(name.encode()).to_bytes(4) + name.encode() + len(content).to_bytes(8) + content)
    renewed = manifest(gateway)
    assert renewed["review"]["source_fingerprint"] == digest.hexdigest()
    assert (renewed["review"]["reviewed_by"], renewed["service_ids"]) == ("privacy-team", ["kept"])
    (gateway.folder / "src/a/b").write_text("23")
    assert "is stale" in fault(gateway, "boundary", "check", "--shared-root", tmp_path)


@pytest.mark.parametrize("path", ["../outside", "/", "link", "folder"])
def test_a_governed_path_cannot_leave_the_root(gateway, tmp_path, path):
    (tmp_path / "outside").write_text("")
    (gateway.folder / "folder").mkdir()
    for link in "link", "folder/link":
        (gateway.folder / link).symlink_to(tmp_path / "outside")
    manifest(gateway, governed_paths=[path])
    assert "leaves" in fault(gateway, "boundary", "review")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"id": "trial"}, "comes twice"),
        ({"kind": "other"}, "unknown variant"),
        ({"controls": []}, "no `controls`"),
        ({"requires_confirmation": True, "optional": False}, "must be `optional`"),
        ({"runtime_profiles": ["other"]}, "not among"),
    ],
)
def test_a_wrong_manifest_is_refused_with_its_cause(gateway, change, cause):
    courier, trial = manifest(gateway)["external_boundaries"]
    manifest(gateway, external_boundaries=[courier | change, trial])
    assert cause in fault(gateway, "boundary", "check", "--no-fingerprint")


def test_a_stale_review_or_a_lacking_recipient_stops_the_start_and_no_withdrawal(gateway):
    gateway.config.write_text(gateway.config.read_text() + "# a change\n")
    for command in ["boundary", "check"], ["check"], ["serve"]:
        assert "is stale" in fault(gateway, *command)
    gateway.command("subject", "add", "quinn", "email=qt@example.test")
    gateway.command("grant", "add", "--subject", "quinn", "--recipient", "trial", "--purpose", "testing")
    gateway.command("grant", "withdraw", "--subject", "quinn")
    gateway.command("boundary", "review")
    assert not fault(gateway, "check")

    manifest(gateway, external_boundaries=manifest(gateway)["external_boundaries"][:1])
    assert "no external boundary with the id `trial`" in fault(gateway, "serve")


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('consent = "required"', "", "courier"),
        ("[recipients.trial]", '[terms]\nkeep = ["qt@example.test"]\n[recipients.trial]', "courier"),
        ("[recipients.trial]", "[recipients.other]", "other"),
        ('boundary = "boundary.json"', "", "reviewed-boundary"),
    ],
)
def test_a_review_cannot_vouch_for_a_control_that_is_gone(gateway, old, new, named):
    gateway.config.write_text(gateway.config.read_text().replace(old, new))
    assert f"in force for `{named}`" in fault(gateway, "boundary", "review", gateway.folder / "boundary.json")
    gateway.command("boundary", "export")
    assert not fault(gateway, "check")


def test_an_edit_beside_a_running_gateway_waits_for_its_review(gateway):
    gateway.start()
    added = "recipient", "add", "new", "--url", "https://new.example", "--purpose", "x"
    assert "left as it is" in fault(gateway, *added) and gateway.send("/trial").ok

    assert "now refused" in gateway.command("recipient", "update", "trial", "--title", "Trial").stderr
    assert refusal(gateway.send("/trial")) == "store_unavailable"
    gateway.command("boundary", "review")
    assert gateway.send("/trial").ok
