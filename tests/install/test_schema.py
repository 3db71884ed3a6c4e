"""The configuration's JSON Schema follows its types, and agrees with `maskgate check`."""

import json
import re
import tomllib
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).parents[2]
FILE = ROOT / "schemas/config.schema.json"
VALIDATOR = jsonschema.Draft7Validator(json.loads(FILE.read_text()))
RECIPIENT = '[recipients.a]\nurl = "https://a.example"\npurposes = ["support"]\n'


def test_the_file_matches_the_types(make_gateway):
    generated = make_gateway("", start=False).command("generate", "schema").stdout

    assert generated == FILE.read_text(), "run `cargo run -- generate schema > schemas/config.schema.json`"
    VALIDATOR.check_schema(VALIDATOR.schema)


def test_the_first_configuration_and_the_examples_are_valid(make_gateway):
    idle = make_gateway("", start=False)
    idle.config.unlink()
    idle.command("agent", "list")
    documented = re.search("```toml\n(.*?)```", (ROOT / "docs/configuration.md").read_text(), re.DOTALL)[1]

    for text in (
        documented,
        *(file.read_text() for file in [idle.config, *ROOT.glob("examples/*/maskgate.toml")]),
    ):
        VALIDATOR.validate(tomllib.loads(text))


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        (RECIPIENT + 'review = ["DELETE"]\nquarantine = true', True),
        (RECIPIENT + 'review = "DELETE"', False),
        (RECIPIENT + 'consent = "maybe"', False),
        (RECIPIENT + 'persnoa = "partner"', False),
        ('[recipients.a]\nurl = "https://a.example"', False),
        ('[limits]\ndepth = "deep"', False),
        ('[terms]\nmask = { project = ["Amber Falcon"] }', True),
        ('[terms]\nmask = { Project = ["Amber Falcon"] }', False),
    ],
)
def test_it_agrees_with_the_gateway(text, is_valid, make_gateway):
    idle = make_gateway(text, start=False)

    assert VALIDATOR.is_valid(tomllib.loads(idle.config.read_text())) == is_valid
    assert (idle.command("check", check=False).returncode == 0) == is_valid
