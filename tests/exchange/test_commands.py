"""Every command, as a user runs it."""

import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BINARY, TOKEN, refusal
from harness.planted import ALL, EMAIL, PHONE

GRANT = ["--subject", "c1", "--recipient", "partner", "--purpose", "support"]


@pytest.fixture
def stopped(gateway_for, partner):
    return gateway_for(partner, 'accepts = ["email"]', start=False)


@pytest.fixture
def newcomer(tmp_path):
    """Options for running the binary as a user who has never run it."""
    for name in ["home", "cwd"]:
        (tmp_path / name).mkdir()
    return {"env": {"HOME": str(tmp_path / "home")}, "cwd": tmp_path / "cwd", "text": True}


def items(gateway, group, *options):
    return json.loads(gateway.command(group, "list", "--json", *options).stdout)["items"]


def test_a_first_start_needs_nothing_and_says_what_to_do_next(newcomer, tmp_path):
    try:
        for port in [8780, 8781]:
            socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        pytest.skip("the default ports are in use")
    with subprocess.Popen([BINARY, "serve"], stdout=subprocess.PIPE, **newcomer) as server:
        try:
            assert "http://127.0.0.1:8780" in server.stdout.readline()
        finally:
            server.terminate()
        printed = server.stdout.read()
    assert server.returncode == 0
    [config] = (tmp_path / "home").rglob("maskgate.toml")
    assert str(config) in printed
    assert "HTTPS_PROXY" in printed
    assert list(newcomer["cwd"].iterdir()) == []
    assert "is valid" in subprocess.check_output([BINARY, "check"], **newcomer)
    agents = json.loads(subprocess.check_output([BINARY, "agent", "list", "--json"], **newcomer))["items"]
    assert [agent["name"] for agent in agents] == ["local"]


def test_a_port_in_use_stops_the_start_with_the_fix(stopped, partner):
    stopped.config.write_text(stopped.config.read_text().replace(":0", f":{partner.port}", 1))
    done = stopped.command("serve", check=False, timeout=20)
    assert done.returncode != 0
    assert "listen.proxy" in done.stderr


def test_the_demo_shows_each_side_and_leaves_nothing_behind(newcomer, tmp_path):
    printed = subprocess.check_output([BINARY, "demo"], **newcomer)
    assert any(line.count(EMAIL) == 2 and TOKEN.search(line) for line in printed.splitlines())
    assert "consent_required" in printed
    assert '"hmac"' in printed
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_scan_masks_files_and_standard_input_without_any_setup(newcomer):
    (newcomer["cwd"] / "notes.txt").write_text(ALL)
    for arguments, given in [(["notes.txt"], ""), ([], ALL)]:
        done = subprocess.run([BINARY, "scan", *arguments], input=given, capture_output=True, **newcomer)
        assert TOKEN.sub("#", done.stdout) == "#; #; #; #; #; #"
        assert EMAIL in done.stderr


def test_scan_gives_spans_in_utf8_bytes(stopped):
    lines = [{"id": 7, "text": f"é😀 {EMAIL}"}, {"id": "none", "text": ""}]
    printed = stopped.command("scan", "--jsonl", input="\n".join(map(json.dumps, lines))).stdout
    span = {"start": 7, "end": 7 + len(EMAIL), "kind": "email"}
    assert list(map(json.loads, printed.splitlines())) == [
        {"id": 7, "spans": [span]},
        {"id": "none", "spans": []},
    ]


def test_scan_names_a_bad_line_without_repeating_it(stopped):
    done = stopped.command("scan", "--jsonl", input=f'{{"id":1,"text":""}}\n"{EMAIL}"', check=False)
    assert done.returncode != 0
    assert "line 2" in done.stderr
    assert EMAIL not in done.stderr


def test_config_and_state_may_stand_before_or_after_the_command(stopped):
    stopped.command("subject", "add", "c1")
    places = ["--config", str(stopped.config), "--state", str(stopped.state)]
    for arguments in [[*places, "subject", "list"], ["subject", "list", *places]]:
        assert "c1" in stopped.command(*arguments, env={"HOME": str(stopped.folder)}).stdout.split()


def test_an_agent_works_as_soon_as_it_is_added_and_until_it_is_removed(gateway):
    key = gateway.command("agent", "add", "second", "--recipient", "partner").stdout.strip()
    assert gateway.record(gateway.send("/partner", headers={"Maskgate-Key": key}))["agent"] == "second"
    assert [agent["name"] for agent in items(gateway, "agent")] == ["second", "support"]
    assert key not in gateway.config.read_text() + gateway.command("agent", "list").stdout
    gateway.command("agent", "remove", "second")
    assert refusal(gateway.send("/partner", headers={"Maskgate-Key": key})) == "unknown_agent"


def test_a_recipient_works_as_soon_as_it_is_added_and_until_it_is_removed(gateway, make_partner):
    other = make_partner(tls=True)
    assert refusal(gateway.send("/other")) == "unknown_recipient"
    options = ["--url", other.url, "--purpose", "support", "--ca-file", str(other.ca_file)]
    gateway.command("recipient", "add", "other", *options)
    assert gateway.send("/other", json=[EMAIL]).json() == [EMAIL]
    assert [recipient["name"] for recipient in items(gateway, "recipient")] == ["other", "partner"]
    gateway.command("recipient", "remove", "other")
    assert refusal(gateway.send("/other")) == "unknown_recipient"
    assert len(other.received) == 1


def test_an_edit_keeps_the_files_comments(gateway_for, partner):
    gateway = gateway_for(partner, "# agreed in March\nprivate = true  # on this machine\n", start=False)
    before = gateway.config.read_text()
    gateway.command("agent", "add", "second")
    gateway.command("agent", "remove", "second")
    assert gateway.config.read_text() == before


def test_subjects_and_grants_are_managed_without_a_server(stopped, partner):
    stopped.command("subject", "add", "c1", f"email={EMAIL}")
    stopped.command("subject", "add", "c1", f"phone={PHONE}")
    grant = stopped.command("grant", "add", *GRANT, "--kind", "email", "--expires", "30d").stdout.strip()
    assert json.loads(stopped.command("subject", "export", "c1").stdout)["values"] == {
        "email": [EMAIL],
        "phone": [PHONE],
    }
    assert [subject["id"] for subject in items(stopped, "subject")] == ["c1"]
    assert [one["id"] for one in items(stopped, "grant", "--subject", "c1")] == [grant]
    stopped.start().send("/partner", json=[EMAIL], headers={"Maskgate-Subject": "c1"})
    assert partner.last.json() == [EMAIL]

    stopped.stop()
    stopped.command("grant", "withdraw", "--subject", "c1")
    assert "withdrawn" in stopped.command("grant", "list").stdout
    stopped.command("subject", "erase", "c1")
    assert items(stopped, "subject") == []


def test_audit_shows_what_the_admin_api_does(gateway):
    attestation = gateway.send("/partner", json=[EMAIL]).headers["Maskgate-Attestation"]
    served = gateway.admin("GET", f"/v1/attestations/{attestation}").json()
    gateway.stop()
    assert json.loads(gateway.command("audit", "show", attestation).stdout) == served
    assert attestation in gateway.command("audit", "list", "--since", "1h").stdout


def test_a_failed_act_exits_non_zero_and_changes_nothing(stopped, partner):
    before = stopped.config.read_text()
    for arguments in [
        ["agent", "add", "support"],
        ["agent", "add", "second", "--recipient", "nobody"],
        ["agent", "remove", "nobody"],
        ["recipient", "add", "partner", "--url", partner.url, "--purpose", "support"],
        ["recipient", "add", "other", "--url", "nowhere", "--purpose", "support"],
        ["recipient", "remove", "nobody"],
        ["subject", "add", "c1", f"emial={EMAIL}"],
        ["subject", "add", "c1", EMAIL],
        ["subject", "show", "nobody"],
        ["subject", "erase", "nobody"],
        ["grant", "add", *GRANT, "--expires", "soon"],
        ["grant", "withdraw", "unknown"],
        ["audit", "show", "00000000-0000-0000-0000-000000000000"],
        ["scan", "missing.txt"],
        ["check", "--config", "missing.toml"],
    ]:
        done = stopped.command(*arguments, check=False)
        assert done.returncode in (1, 2) and done.stderr, arguments
    assert stopped.config.read_text() == before
    assert items(stopped, "subject") == items(stopped, "grant") == []


def test_commands_at_once_on_a_new_state_lose_nothing(stopped):
    names = [f"n{number}" for number in range(4)]
    commands = [[group, "add", name] for name in names for group in ["agent", "subject"]]
    with ThreadPoolExecutor(len(commands)) as pool:
        list(pool.map(lambda arguments: stopped.command(*arguments), commands))
    assert [agent["name"] for agent in items(stopped, "agent")] == [*names, "support"]
    assert sorted(subject["id"] for subject in items(stopped, "subject")) == names


def test_values_that_are_added_to_one_subject_at_once_are_all_kept(stopped):
    emails = [f"user{number}@example.test" for number in range(8)]
    with ThreadPoolExecutor(len(emails)) as pool:
        list(pool.map(lambda email: stopped.command("subject", "add", "c1", f"email={email}"), emails))
    assert sorted(json.loads(stopped.command("subject", "export", "c1").stdout)["values"]["email"]) == emails

    many = [f"email=more{number}@example.test" for number in range(993)]
    assert "at most 1000 values" in stopped.command("subject", "add", "c1", *many, check=False).stderr


def test_an_erasure_in_a_mistyped_state_folder_gets_no_receipt(stopped, tmp_path):
    done = stopped.command(
        "--state", str(tmp_path / "typo"), "subject", "erase", "--value", EMAIL, check=False
    )
    assert (done.returncode, done.stdout) == (1, "") and "there is no state" in done.stderr
