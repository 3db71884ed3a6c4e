"""Real clients, through both proxies, to a TLS partner."""

import json
import re
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from harness import AGENT_KEY, TOKEN, Reply
from harness.http2 import Http2Partner
from harness.planted import ALL, BY_KIND, EMAIL

both_modes = pytest.mark.parametrize("mode", ["reverse", "forward"])


@pytest.fixture
def partner(make_partner):
    return make_partner(tls=True)


@pytest.fixture
def curl(program):
    def run(gateway, partner, mode, *options):
        reverse = ["-H", f"Maskgate-Key: {AGENT_KEY}", f"{gateway.url}/partner/notes"]
        forward = ["--proxy", gateway.proxy_url, "--cacert", gateway.ca_file(), f"{partner.url}/notes"]
        command = [program("curl"), "-q", "-sS", *options, *(reverse if mode == "reverse" else forward)]
        return subprocess.run(command, env={}, capture_output=True, text=True, check=True, timeout=60).stdout

    return run


@pytest.fixture
def http2_partner(tmp_path):
    partner = Http2Partner(tmp_path / "http2.pem")
    yield partner
    partner.close()


def sdk(gateway, partner, mode):
    if mode == "reverse":
        base_url, options = f"{gateway.url}/partner/v1", {"headers": {"Maskgate-Key": AGENT_KEY}}
    else:
        trust = ssl.create_default_context(cafile=gateway.ca_file())
        base_url, options = f"{partner.url}/v1", {"proxy": gateway.proxy_url, "verify": trust}
    client = openai.DefaultHttpxClient(trust_env=False, **options)
    return openai.OpenAI(base_url=base_url, api_key="the-provider-key", http_client=client)


def chat(client, text):
    return client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}])


def repeat_the_prompt(request):
    message = {"role": "assistant", "content": request.json()["messages"][-1]["content"]}
    return Reply(
        json.dumps({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}).encode()
    )


def assert_all_masked(partner):
    [request] = partner.received
    assert [value for value in BY_KIND.values() if value.encode() in request.everything()] == []
    assert len(TOKEN.findall(request.body.decode())) == len(BY_KIND)


@both_modes
@pytest.mark.parametrize(
    "label", [[], ["-H", "Content-Type: application/json"]], ids=["as a form", "as json"]
)
def test_curl_gets_back_what_the_partner_never_saw(curl, gateway, partner, mode, label):
    body = json.dumps({"note": ALL})
    assert curl(gateway, partner, mode, *label, "--data", body) == body
    assert_all_masked(partner)
    assert list(partner.last.json()) == ["note"]


@both_modes
def test_requests_gets_back_what_the_partner_never_saw(gateway, partner, mode):
    send, base = (gateway.send, "/partner") if mode == "reverse" else (gateway.forward, partner.url)
    reply = send(f"{base}/notes", json={"note": ALL})
    assert reply.json() == {"note": ALL}
    assert_all_masked(partner)
    assert gateway.record(reply)["verdict"] == "forwarded"


@both_modes
def test_the_openai_sdk_gets_back_what_the_partner_never_saw(gateway, partner, mode):
    partner.answer = repeat_the_prompt
    assert chat(sdk(gateway, partner, mode), ALL).choices[0].message.content == ALL
    assert_all_masked(partner)
    assert partner.last.target == "/v1/chat/completions"
    assert partner.last.headers["Authorization"] == "Bearer the-provider-key"


@both_modes
def test_the_openai_sdk_shows_a_refusal_and_does_not_retry(gateway_for, partner, mode):
    gateway = gateway_for(partner, 'consent = "required"')
    with pytest.raises(openai.PermissionDeniedError, match="Maskgate-Subject") as refused:
        chat(sdk(gateway, partner, mode), EMAIL)
    assert refused.value.code == "consent_required"
    assert [record["verdict"] for record in gateway.records() if record["agent"]] == ["refused"]


@both_modes
def test_http2_works_on_both_sides(curl, gateway_for, http2_partner, mode):
    body, version = json.dumps({"note": ALL}), "--http2-prior-knowledge" if mode == "reverse" else "--http2"
    options = [version, "--data", body, "--write-out", " HTTP/%{http_version}"]
    assert curl(gateway_for(http2_partner), http2_partner, mode, *options) == f"{body} HTTP/2"
    assert_all_masked(http2_partner)


def test_an_http2_client_reaches_an_http1_partner(curl, gateway, partner):
    options = ["--http2", "--data", ALL, "-H", "Content-Type: text/plain", "-w", " HTTP/%{http_version}"]
    assert curl(gateway, partner, "forward", *options) == f"{ALL} HTTP/2"
    assert_all_masked(partner)


def test_an_http1_0_client_is_served(curl, gateway, partner):
    assert curl(gateway, partner, "reverse", "-0", "-H", "Content-Type: text/plain", "-d", ALL) == ALL
    assert_all_masked(partner)


def test_a_client_that_waits_for_100_continue_is_served(curl, gateway, partner):
    options = [
        "--http1.1",
        "-i",
        "-H",
        "Expect: 100-continue",
        "--expect100-timeout",
        "5",
        "-d",
        json.dumps([ALL]),
    ]
    printed = curl(gateway, partner, "forward", *options)
    assert re.search(r"^HTTP/\S+ 100", printed, re.MULTILINE)
    assert printed.endswith(json.dumps([ALL]))
    assert_all_masked(partner)


def test_one_upstream_connection_serves_both_proxies(gateway, partner):
    for _ in range(5):
        assert gateway.send("/partner", json=[EMAIL], headers={"Connection": "close"}).ok
        assert gateway.forward(partner.url, json=[EMAIL]).ok
    # A connection may return to the pool just after the next request has asked for one.
    assert len(partner.received) == 10 and partner.connections <= 2


def test_exchanges_at_once_share_one_http2_connection(gateway_for, http2_partner):
    gateway = gateway_for(http2_partner)
    assert gateway.send("/partner", json=[]).ok
    bodies = [[f"user{number}@example.test"] for number in range(24)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda body: gateway.send("/partner", json=body).json(), bodies)) == bodies
    assert http2_partner.connections == 1
