"""A gateway with a household: its operators, its recipients and its documents."""

import json
import uuid
from pathlib import Path
from typing import Any

import jsonschema
import requests

from .gateway import Gateway
from .planted import NOTE

ROOT = Path(__file__).parents[2]
REGISTRY = json.loads((ROOT / "vocab/facets.json").read_text())
TYPES = {entry["id"].removeprefix("cw.facet."): entry for entry in REGISTRY["entries"]}
SCHEMA = json.loads((ROOT / "schemas/household.schema.json").read_text())
ROLES = ["owner", "adult_member", "guardian", "device", "app", "auditor"]
KEYS = {role.upper(): f"key-of-the-{role}" for role in ROLES}


def config(url: str) -> str:
    """Each role has a recipient of its name. `hub` is a planner in the home, and `llm` has no role."""
    tables = [f'[operators.{role}]\nkey_env = "{role.upper()}"\nrole = "{role}"' for role in ROLES]
    recipients = {role: f'role = "{role}"' for role in REGISTRY["recipientRoles"]} | {
        "hub": 'role = "planner"\nin_home = true',
        "rival": 'role = "device_maker"',
        "llm": 'fields = { "$.raw" = "clear" }',
    }
    for name, more in recipients.items():
        tables.append(f'[recipients.{name}]\nurl = "{url}/{name}"\npurposes = ["service"]\n{more}')
    return "\n".join(tables) + "\n"


def facet(name: str, value: Any = None, source: str | None = None, **more: Any) -> dict[str, Any]:
    """By default it has the registry's hint as its value, and its first source."""
    entry = TYPES[name]
    return {
        "id": name,
        "facet": entry["id"],
        "subject": "household",
        "value": json.loads(entry["valueHint"]) if value is None else value,
        "source": {"kind": source or entry["sources"][0]},
        "observedAt": "2026-10-01T09:00:00Z",
        "privacy": entry["privacy"],
        **more,
    }


def incident(**more: Any) -> dict[str, Any]:
    terms = {"id": "inc-1", "date": "2026-10-02", "category": "cw.incident.spill", "involved": ["child"]}
    return terms | {"note": NOTE, "resolved": True} | more


def consent(**more: Any) -> dict[str, Any]:
    terms = {"id": "cg-1", "grantedBy": "owner", "scope": {"families": ["self"]}, "purpose": "service"}
    when = {"grantedAt": "2026-01-01T00:00:00Z", "withdrawable": True}
    return terms | {"recipientRole": "device_maker"} | when | more


def validate(document: Any, name: str) -> None:
    checker = jsonschema.Draft202012Validator
    checker(SCHEMA).validate(document)
    checker({"$ref": f"#/$defs/{name}", "$defs": SCHEMA["$defs"]}).validate(document)


class Home:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway

    def call(
        self, method: str, path: str, body: Any = None, role: str = "owner", key: str = "", **headers: Any
    ) -> requests.Response:
        own = {"Authorization": f"Bearer key-of-the-{role}", "Idempotency-Key": key or uuid.uuid4().hex}
        url = f"{self.gateway.admin_url}/household/{path}"
        return self.gateway.session.request(method, url, json=body, headers=own | headers, timeout=60)

    def done(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        reply = self.call(method, path, body, **options)
        assert reply.ok, reply.text
        return reply.json() if reply.content else None

    def put(self, *facets: Any) -> None:
        self.done("PUT", "facets", facets)

    def context(self) -> Any:
        context = self.done("GET", "context")
        validate(context, "HouseholdContext")
        return context

    def ids(self) -> list[str]:
        context = self.context()
        return [item["id"] for item in context["facets"] + context["incidents"]]

    def derive(self, role: str, recipient: str | None = None, purpose: str = "service", key: str = "") -> Any:
        request = {"recipientRole": role, "purpose": purpose, "recipient": recipient}
        derived = self.done("POST", "constraints", request, role="device", key=key)
        for constraint in derived["constraints"]:
            validate(constraint, "DerivedConstraint")
        return derived

    def values(self, role: str, recipient: str | None = None) -> dict[str, Any]:
        return {one["type"]: one["value"] for one in self.derive(role, recipient)["constraints"]}


def reasons(derived: Any) -> dict[str, str]:
    return {one["facet"].removeprefix("cw.facet."): one["reason"] for one in derived["withheld"]}
