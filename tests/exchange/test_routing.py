"""Who may call, and where a request may go."""

import pytest

from harness import AGENT_KEY, OPERATOR_KEY, refusal
from harness.planted import EMAIL
from harness.sockets import BASIC, ask, connect

KEY = f"Maskgate-Key: {AGENT_KEY}"


def recipient(name, url, more=""):
    return f'[recipients.{name}]\nurl = "{url}"\npurposes = ["support"]\n{more}\n'


def get(gateway, target, *headers):
    with connect(gateway) as connection:
        return ask(connection, f"GET {target} HTTP/1.1", "Host: 127.0.0.1", *headers)


def test_strangers_are_refused_and_only_counted(gateway, partner):
    before = gateway.records()
    for key in ["", "wrong", AGENT_KEY[:-1], AGENT_KEY + "x", OPERATOR_KEY]:
        reply = gateway.send("/partner", json=[EMAIL], headers={"Maskgate-Key": key})
        assert (reply.status_code, refusal(reply)) == (401, "unknown_agent")
        assert "Maskgate-Attestation" not in reply.headers
    assert partner.connections == 0
    assert gateway.records() == before
    assert 'maskgate_refusals_total{code="unknown_agent"} 5' in gateway.admin("GET", "/metrics").text


def test_the_forward_proxy_asks_strangers_for_credentials(gateway, partner):
    for user in ["", "support:wrong@", f"other:{AGENT_KEY}@", f"admin:{OPERATOR_KEY}@"]:
        reply = gateway.forward(partner.url, proxies={"http": gateway.url.replace("://", f"://{user}")})
        assert (reply.status_code, refusal(reply)) == (407, "unknown_agent")
    with connect(gateway) as connection:
        reply = ask(connection, f"CONNECT 127.0.0.1:{partner.port} HTTP/1.1", "Host: 127.0.0.1")
    assert reply.status == 407
    assert reply.headers["Proxy-Authenticate"].startswith("Basic")
    assert partner.connections == 0


def test_an_undeclared_or_unlisted_recipient_is_refused_before_any_connection(make_gateway, make_partner):
    listed, unlisted, undeclared = make_partner(), make_partner(), make_partner()
    tables = recipient("listed", listed.url) + recipient("unlisted", unlisted.url)
    gateway = make_gateway(f'recipients = ["listed"]\n{tables}')
    replies = [gateway.send(path) for path in ["/", "/nobody/x", "/listedx", "/unlisted"]]
    for reply in [*replies, gateway.forward(unlisted.url), gateway.forward(undeclared.url)]:
        assert (reply.status_code, refusal(reply)) == (403, "unknown_recipient")
        assert gateway.record(reply)["verdict"] == "refused"
    assert listed.connections == unlisted.connections == undeclared.connections == 0


def test_a_purpose_must_be_declared_and_named_where_there_are_several(make_gateway, partner):
    gateway = make_gateway(f'[recipients.partner]\nurl = "{partner.url}"\npurposes = ["support", "billing"]')
    for purpose in [None, "marketing"]:
        assert (
            refusal(gateway.send("/partner", headers={"Maskgate-Purpose": purpose})) == "purpose_not_declared"
        )
    assert partner.connections == 0
    reply = gateway.send("/partner", headers={"Maskgate-Purpose": "billing"})
    assert gateway.record(reply)["purpose"] == "billing"


def test_the_gateways_own_headers_are_not_forwarded(gateway, partner):
    own = {"Maskgate-Subject": "c1", "Maskgate-Conversation": "t1", "Maskgate-Purpose": "support"}
    assert gateway.send("/partner", headers={**own, "Connection": "x-hop", "X-Hop": "1"}).ok
    assert [name for name in partner.last.headers if name.lower().startswith(("maskgate", "x-hop"))] == []
    assert not partner.saw(AGENT_KEY)


@pytest.mark.parametrize("method", ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
def test_the_path_goes_below_the_recipients_prefix(make_gateway, partner, method):
    gateway = make_gateway(recipient("shop", f"{partner.url}/v2"))
    assert gateway.send("/shop/a%2Fb//c?x=1&x=%20+&y", method).ok
    assert (partner.last.method, partner.last.target) == (method, "/v2/a%2Fb//c?x=1&x=%20+&y")
    assert partner.last.headers["Host"] == f"127.0.0.1:{partner.port}"


def test_a_prefix_cannot_be_left(make_gateway, partner):
    gateway = make_gateway(recipient("shop", f"{partner.url}/v2"))
    climbs = [
        "..",
        "a/../..",
        "%2e%2e",
        "%2E.",
        "..%2f",
        "..%2F..",
        "%2e%2e%2f",
        "..%5c",
        "..\\",
        "..;x",
        "%252e%252e",
    ]
    for climb in climbs:
        assert refusal(get(gateway, f"/shop/{climb}/admin", KEY)) == "unknown_recipient", climb
    for path in [*(f"/v2/{climb}/admin" for climb in climbs), "/v2x", "/v2%2fadmin", "/v2%2f..%2fadmin", "/"]:
        reply = get(gateway, partner.url + path, f"Proxy-Authorization: {BASIC}")
        assert refusal(reply) == "unknown_recipient", path
    assert partner.connections == 0


def test_the_longest_match_wins_however_the_path_is_spelt(make_gateway, partner):
    strict = recipient("strict", f"{partner.url}/pay", 'consent = "required"')
    gateway = make_gateway(recipient("loose", partner.url) + strict)
    assert refusal(gateway.forward(f"{partner.url}/pay/now")) == "consent_required"
    for path in ["/pay/now", "//pay/now", "/./pay", "/%70ay", "/pay%2fnow", "/pay;x/now"]:
        assert refusal(get(gateway, f"/loose{path}", KEY)) == "unknown_recipient", path
    assert partner.connections == 0
    assert gateway.record(gateway.forward(f"{partner.url}/payroll"))["recipient"] == "loose"


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_a_wildcard_does_not_reach_private_addresses(make_gateway, partner, host):
    gateway = make_gateway('recipients = ["web"]\n' + recipient("web", "*"))
    reply = gateway.forward(f"http://{host}:{partner.port}/", "GET")
    assert refusal(reply) == "upstream_failed"
    assert "private = true" in reply.json()["detail"]
    assert partner.connections == 0


def test_a_private_address_is_reached_where_the_recipient_says_so(make_gateway, partner):
    url = f"http://localhost:{partner.port}"
    assert make_gateway(recipient("local", url)).send("/local").ok
    assert make_gateway('recipients = ["web"]\n' + recipient("web", "*", "private = true")).forward(url).ok


def test_a_wildcard_serves_only_agents_that_list_it(make_gateway, partner):
    gateway = make_gateway(recipient("web", "*", "private = true"))
    assert refusal(gateway.forward(partner.url, "GET")) == "unknown_recipient"
    assert partner.connections == 0


def test_a_read_only_recipient_takes_no_writes(gateway_for, partner):
    gateway = gateway_for(partner, "read_only = true")
    for method, body in [("POST", ""), ("PUT", "x"), ("PATCH", "x"), ("DELETE", ""), ("GET", "x")]:
        assert refusal(gateway.send("/partner", method, data=body)) == "blocked"
    assert partner.connections == 0
    assert gateway.send("/partner", "GET").ok


@pytest.mark.parametrize(
    "identity",
    [
        {"Maskgate-Key": AGENT_KEY, "Authorization": "Bearer the-agents-own"},
        {"Maskgate-Key": None, "Authorization": f"Bearer {AGENT_KEY}"},
        {"Maskgate-Key": None, "X-Api-Key": AGENT_KEY},
    ],
    ids=["own header", "bearer", "api key"],
)
def test_a_credential_takes_the_place_of_the_agents_key(gateway_for, partner, identity):
    setting = 'credential = { header = "Authorization", value_env = "PARTNER_AUTH" }'
    gateway = gateway_for(partner, setting, env={"PARTNER_AUTH": "Bearer held-by-the-gateway"})
    assert gateway.send("/partner", headers=identity).ok
    assert partner.last.headers.get_all("Authorization") == ["Bearer held-by-the-gateway"]
    assert not partner.saw(AGENT_KEY)


def test_an_agents_key_never_reaches_a_recipient(gateway, partner):
    as_api_key = {"Authorization": f"Bearer {AGENT_KEY}"}
    assert refusal(gateway.send("/partner", headers={"Maskgate-Key": None, **as_api_key})) == "unknown_agent"
    assert gateway.send("/partner", data=f"keys: {AGENT_KEY} {OPERATOR_KEY}").ok
    gateway.send("/partner", headers=as_api_key)
    assert not partner.saw(AGENT_KEY)
    assert not partner.saw(OPERATOR_KEY)
