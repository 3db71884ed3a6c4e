"""Every route in the OpenAPI file against every role, by key and by session."""

import re

import pytest

from harness import AGENT_KEY
from harness.console import session
from harness.roles import KEYS, ROLES, ROUTES, allowed

NOBODYS_ID = "00000000-0000-7000-8000-000000000000"


@pytest.mark.parametrize(("path", "method"), ROUTES)
def test_a_route_admits_the_roles_that_it_states_and_no_other(shared_gateway, path, method):
    gateway, roles = shared_gateway, allowed(path, method)

    def answer(headers):
        url = gateway.admin_url + re.sub(r"\{\w+\}", NOBODYS_ID, path)
        with gateway.session.request(method, url, headers=headers, stream=True, timeout=60) as reply:
            assert reply.status_code < 500 and reply.status_code != 405, reply.text
            assert reply.ok or "no such route" not in reply.text
            return {401: "unknown", 403: "forbidden"}.get(reply.status_code, "admitted")

    for role in ROLES:
        expected = "admitted" if roles is None or role in roles else "forbidden"
        assert answer({"Authorization": f"Bearer {KEYS[role]}"}) == expected, role
        is_log_in = (path, method) == ("/v1/session", "post")
        assert answer(session(gateway, KEYS[role])) == ("unknown" if is_log_in else expected), role

    cookie, token = session(gateway, KEYS["admin"]).items()
    strangers = [{}, {"Authorization": f"Bearer {AGENT_KEY}"}, {"Authorization": "Bearer wrong"}]
    for headers in [*strangers, dict([cookie]), dict([token])]:
        assert answer(headers) == ("admitted" if roles is None else "unknown"), list(headers)
