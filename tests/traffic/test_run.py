"""`maskgate run` puts one command behind a gateway."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from harness import BINARY, OPERATOR_KEY
from harness.planted import CARD, EMAIL

from .planted import BLOCK_CARDS, unnumbered, with_verdict
from .recipes import recipe

CA_VARIABLES = [
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
]
POST = """
import sys, requests
reply = requests.post(sys.argv[1], json={"note": sys.argv[2]})
print(reply.headers.get("Maskgate-Refusal") or reply.text)
"""
# Says where its proxy is, and waits for its input to end.
WAIT = "import os, sys; print(os.environ['HTTPS_PROXY'], flush=True); sys.stdin.read()\n"


@pytest.fixture
def partner(make_partner):
    return make_partner(tls=True)


@pytest.fixture
def gateway(gateway_for, partner):
    return gateway_for(partner, BLOCK_CARDS, start=False)


@pytest.fixture
def start():
    """Starts a Python script under `run`. Gives the process, and the first line that it prints."""
    processes = []

    def start(gateway, *script):
        command = [BINARY, "run", "--", sys.executable, "-c", *script]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        processes.append(subprocess.Popen(command, env=gateway.env, text=True, **pipes))
        return processes[-1], processes[-1].stdout.readline().strip()

    yield start
    for process in processes:
        process.kill()
        process.wait()


def run(gateway, *script, flags=(), **options):
    return gateway.command("run", *flags, "--", sys.executable, "-c", *script, **options)


def stops_listening(url):
    for _ in range(300):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", urlsplit(url).port)):
                return True
        time.sleep(0.1)
    return False


def test_a_command_is_masked_and_the_summary_counts_kinds(gateway, partner):
    done = run(gateway, POST, partner.url, EMAIL)

    assert json.loads(done.stdout) == {"note": EMAIL}
    assert unnumbered(partner.last.json()["note"]) == "[EMAIL]"
    assert "email" in done.stderr
    assert EMAIL not in done.stderr
    assert "no traffic" not in done.stderr


def test_the_summary_tells_of_refusals_and_only_of_this_command(gateway, partner):
    gateway.start().send("/partner/", json={"note": EMAIL})

    done = run(gateway, POST, partner.url, CARD)

    assert done.stdout == "blocked\n"
    assert "refused" in done.stderr
    assert "email" not in done.stderr


def test_the_summary_does_not_count_a_held_request_as_sent(gateway_for, partner):
    done = run(gateway_for(partner, "review = true\n", start=False), POST, partner.url, EMAIL)

    assert "1 held for partner" in done.stderr and "sent" not in done.stderr


def test_it_says_when_no_traffic_came(gateway):
    done = run(gateway, "print(input())", input="hello\n")

    assert done.stdout == "hello\n"
    assert "no traffic" in done.stderr


def test_it_runs_on_the_first_configuration(gateway):
    """Only the ports are changed, since the usual ones may be taken."""
    gateway.config.unlink()
    gateway.command("agent", "list")
    gateway.config.write_text(gateway.config.read_text().replace(":8780", ":0").replace(":8781", ":0"))

    done = run(gateway, "import os; print(os.environ['HTTPS_PROXY'])")

    assert (urlsplit(done.stdout).username, urlsplit(done.stdout).hostname) == ("local", "127.0.0.1")


def test_the_command_gets_every_proxy_variable_and_no_operators_key(gateway_for, partner):
    master_key = "bWFzdGVyLWtleS1vZi10aGlydHktdHdvLWJ5dGVzISE="
    env = {"MASKGATE_MASTER_KEY": master_key, "PARTNER_AUTH": "partner-key", "NO_PROXY": "*", "no_proxy": "*"}
    credential = 'credential = { header = "Authorization", value_env = "PARTNER_AUTH" }\n'
    gateway = gateway_for(partner, credential, env={**env, "MINE": "kept"}, start=False)

    printed = run(gateway, "import json, os; print(json.dumps(dict(os.environ)))").stdout

    env = json.loads(printed)
    proxies = {
        env[case(name)] for name in ("http_proxy", "https_proxy", "all_proxy") for case in (str, str.upper)
    }
    assert len(proxies) == 1
    assert (env["NODE_USE_ENV_PROXY"], env["MINE"]) == ("1", "kept")
    assert not env.get("NO_PROXY") and not env.get("no_proxy")
    assert [key for key in (OPERATOR_KEY, master_key, "partner-key") if key in printed] == []


def test_the_command_gets_no_secret_that_the_configuration_names(gateway_for, partner):
    outlets = f"""
[webhook]
url = "{partner.url}/hook"
secret_env = "HOOK"
[traces]
url = "{partner.url}/v1/traces"
credential = {{ header = "Authorization", value_env = "COLLECTOR" }}
"""
    env = {"HOOK": "the-secret-of-the-webhook", "COLLECTOR": "the-key-of-the-collector"}
    gateway = gateway_for(partner, outlets, env=env, start=False)

    printed = run(gateway, "import os; print(os.environ)").stdout

    assert "MASKGATE_URL" in printed and [value for value in env.values() if value in printed] == []


def test_every_ca_variable_names_a_file_with_the_gateways_ca(gateway):
    script = "import json, os, sys; print(json.dumps([open(os.environ[n]).read() for n in sys.argv[1:]]))"

    files = json.loads(run(gateway, script, *CA_VARIABLES).stdout)

    authority = gateway.command("ca").stdout.strip()
    assert [authority in text for text in files] == [True] * len(CA_VARIABLES)


def test_flags_give_each_exchange_its_context(make_gateway, partner):
    table = f'url = "{partner.url}"\nca_file = "{partner.ca_file}"\npurposes = ["support", "billing"]\n'
    gateway = make_gateway(f"[recipients.partner]\n{table}")
    headers = {"Maskgate-Subject": "zoë: 1@x", "Maskgate-Purpose": "billing", "Maskgate-Conversation": "c1"}
    gateway.send("/partner/", json={"note": EMAIL}, headers={k: v.encode() for k, v in headers.items()})

    for conversation in ("c1", "c2"):
        flags = ["--subject", "zoë: 1@x", "--purpose", "billing", "--conversation", conversation]
        run(gateway, POST, partner.url, EMAIL, flags=flags)

    direct, same, other = (request.body for request in partner.received)
    assert direct == same != other
    records = with_verdict(gateway, "forwarded")
    assert len({(record["subject"], record["purpose"]) for record in records}) == 1


def test_the_agent_is_chosen_by_name_where_there_are_several(gateway_for, partner):
    gateway = gateway_for(
        partner, '[agents.second]\nkey_env = "SECOND"\n', env={"SECOND": "key-of-the-second-agent"}
    )

    unnamed = run(gateway, "print('ran')", check=False)
    run(gateway, POST, partner.url, "hello", flags=["--agent", "second"])

    assert (unnamed.returncode != 0, unnamed.stdout, "--agent" in unnamed.stderr) == (True, "", True)
    assert [record["agent"] for record in with_verdict(gateway, "forwarded")] == ["second"]


def test_the_exit_status_is_passed_on(gateway):
    assert run(gateway, "raise SystemExit(37)", check=False).returncode == 37
    assert run(gateway, "import os; os.kill(os.getpid(), 9)", check=False).returncode in (-9, 137)
    missing = gateway.command("run", "--", "no-such-program", check=False)
    assert (missing.returncode != 0, "no-such-program" in missing.stderr) == (True, True)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_is_passed_on(number, gateway, start):
    # Python runs no handler for a signal that comes just before a read blocks, so this one waits for it.
    blocked = f"signal.pthread_sigmask(signal.SIG_BLOCK, [{number}])"
    process, _ = start(
        gateway, f"import signal; {blocked}; print(flush=True); exit(signal.sigwait([{number}]))"
    )

    process.send_signal(number)

    assert process.wait(20) == number


def test_a_gateway_that_it_started_lasts_until_its_last_user_exits(gateway, partner, start):
    first, proxy = start(gateway, WAIT)
    second, same_proxy = start(gateway, WAIT + POST, partner.url, EMAIL)
    assert urlsplit(proxy).port == urlsplit(same_proxy).port

    first.communicate(timeout=20)

    assert json.loads(second.communicate(timeout=20)[0]) == {"note": EMAIL}
    assert stops_listening(proxy)


def test_a_gateway_that_it_started_stops_even_if_it_is_killed(gateway, start):
    process, proxy = start(gateway, WAIT)

    process.kill()
    process.communicate(timeout=20)

    assert stops_listening(proxy)


def test_commands_that_start_together_share_one_gateway(gateway, start):
    with ThreadPoolExecutor() as pool:
        started = list(pool.map(lambda _: start(gateway, WAIT), range(4)))

    [port] = {urlsplit(proxy).port for _, proxy in started}
    assert port


def test_it_uses_a_running_gateway_and_leaves_it_running(gateway, start):
    process, proxy = start(gateway.start(), WAIT)
    process.communicate(timeout=20)

    assert urlsplit(proxy).port == urlsplit(gateway.url).port
    assert gateway.send("/partner/", json={}).status_code == 200


def test_a_commands_key_ends_with_the_command(gateway, partner, start):
    process, proxy = start(gateway.start(), WAIT)
    key = {"Maskgate-Key": urlsplit(proxy).password}
    assert gateway.send("/partner/", json={}, headers=key).status_code == 200
    assert gateway.admin("GET", "/v1/attestations", key=urlsplit(proxy).password).status_code == 401

    process.communicate(timeout=20)

    assert gateway.send("/partner/", json={}, headers=key).headers["Maskgate-Refusal"] == "unknown_agent"


def test_it_starts_a_gateway_after_one_crashed(gateway, partner):
    gateway.start().stop()

    assert json.loads(run(gateway, POST, partner.url, EMAIL).stdout) == {"note": EMAIL}


@pytest.mark.usefixtures("node_modules")
def test_a_node_script_does_not_bypass_the_gateway(gateway, partner, shell):
    done = shell(gateway, recipe("Node", partner.url))

    assert done.stdout == f"Write to {EMAIL}\n"
    assert unnumbered(partner.last.body.decode()) == "Write to [EMAIL]"
    assert len(with_verdict(gateway, "forwarded")) == 1


@pytest.mark.parametrize(("version", "warns"), [("v20.20.2", True), ("v22.20.0", True), ("v24.24.0", False)])
def test_it_warns_of_a_node_that_ignores_the_proxy(version, warns, gateway, tmp_path):
    node = tmp_path / "node"
    node.write_text(f"#!/bin/sh\necho {version}\n")
    node.chmod(0o755)
    env = {**gateway.env, "PATH": f"{tmp_path}{os.pathsep}{gateway.env['PATH']}"}

    done = gateway.command("run", "--", "node", "agent.js", env=env)

    assert ("Node" in done.stderr) == warns
