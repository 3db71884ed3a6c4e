"""Operators' roles, and who may call each admin route, as the OpenAPI file states them."""

import json
import re
from pathlib import Path

OPENAPI = json.loads((Path(__file__).parents[2] / "schemas/openapi.json").read_text())
ROUTES = [(path, method) for path, methods in OPENAPI["paths"].items() for method in methods]
ROLES = [
    role
    for choice in OPENAPI["components"]["schemas"]["Role"]["oneOf"]
    for role in choice.get("enum") or [choice["const"]]
]
GROUPS = {"any operator": ROLES, "any household role": ["owner", "adult_member", "guardian", "device"]}

KEYS = {role: f"key-of-the-{role}" for role in ROLES}
OPERATORS = "".join(
    f'[operators.the-{role}]\nkey_env = "{role.upper()}"\nrole = "{role}"\n' for role in ROLES
)
OPERATORS_ENV = {role.upper(): key for role, key in KEYS.items()}


def allowed(path: str, method: str) -> set[str] | None:
    """The roles in brackets at the end of the route's summary, and `admin`. `None` if it needs no key."""
    operation = OPENAPI["paths"][path][method]
    if operation.get("security") == []:
        return None
    stated = re.search(r"\(([^()]+)\)$", operation["summary"])
    assert stated, f"the summary of {method} {path} does not end in its roles"
    roles = GROUPS.get(stated[1]) or [role.replace(" ", "_") for role in re.split(", | or ", stated[1])]
    assert set(roles) <= set(ROLES), f"the summary of {method} {path} names an unknown role"
    return {"admin", *roles}
