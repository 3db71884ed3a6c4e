import json
from pathlib import Path

import jsonschema
import pytest
import referencing

DEFAULT_POLICY = Path(__file__).parents[2] / "gateway/src/config/topics.json"
COMMON = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "$defs": {
        "id": {"type": "string", "pattern": "^[A-Za-z0-9._:-]{1,128}$"},
        "timestamp": {"type": "string", "pattern": r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$"},
        "sensitivity": {"enum": ["public", "personal", "sensitive", "restricted"]},
    },
}


@pytest.fixture
def validator(outside_data):
    """For the published schema of policies, notices and audits."""
    schema = json.loads((outside_data.parent / "specs/topic-privacy.schema.json").read_text())
    common = schema["$id"].rsplit("/", 1)[0] + "/common.schema.json"
    registry = referencing.Registry().with_resource(common, referencing.Resource.from_contents(COMMON))
    return jsonschema.Draft202012Validator(schema, registry=registry)


@pytest.fixture
def policy():
    return json.loads(DEFAULT_POLICY.read_text())


@pytest.fixture
def make(gateway_for, partner, tmp_path):
    """A gateway with the recipients `partner` and `notes`, which is a memory, and a second agent."""

    def make(more="", policy=None, memory="true", **options):
        more += f"""
            [recipients.notes]
            url = "{partner.url}/notes"
            purposes = ["support"]
            memory = {memory}
            [agents.other]
            key_env = "OTHER_KEY"
            capabilities = ["attachment_text"]
            """
        if policy:
            (tmp_path / "topics.json").write_text(policy if isinstance(policy, str) else json.dumps(policy))
            more += f"[topics]\npolicy = '{tmp_path / 'topics.json'}'\n"
        return gateway_for(partner, more, env={"OTHER_KEY": "key-of-the-other-agent"}, **options)

    return make
