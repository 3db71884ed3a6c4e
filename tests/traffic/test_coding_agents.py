"""Claude Code and Codex edit a file under `maskgate run`, against a scripted model."""

import json
import re

import pytest

from harness.planted import CARD, EMAIL

from .model import Call, Say, Think, model, responses
from .planted import BLOCK_CARDS, BLOCKED, PASSWORD, tokens, with_verdict
from .recipes import recipe

pytestmark = pytest.mark.usefixtures("node_modules")

SETTINGS = f"QUEUE_PASSWORD={PASSWORD}\nALERTS_TO={EMAIL}\nRETRIES=2\n"


@pytest.fixture
def settings(shell):
    path = shell.folder / "settings.env"
    path.write_text(SETTINGS)
    return path


def lines_read(body):
    """The file as the model saw it, if it has."""
    found = [re.search(rf"{name}=[^\\\s]+", body.decode()) for name in ("QUEUE_PASSWORD", "ALERTS_TO")]
    return all(found) and [line[0] for line in found]


def claude_env(url):
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
    }


def claude_model(path):
    def script(request):
        lines = lines_read(request.body)
        if not request.json().get("tools"):
            return [Say("A title")]
        if not lines:
            return [Call("Read", {"file_path": str(path)})]
        [email] = tokens(lines[1])
        if b'old_string":"QUEUE' in request.body:
            return [Say(f"Done. Alerts still go to {email}.")]
        old, new = ("\n".join([*lines, f"RETRIES={count}"]) for count in (2, 3))
        edit = Call("Edit", {"file_path": str(path), "old_string": old, "new_string": new})
        return [Think(f"Keep {email} as it is.", "c2lnbmVkIGJ5IHRoZSBtb2RlbA=="), edit]

    return script


def codex_env(url, folder, websocket=False):
    folder.mkdir()
    (folder / "config.toml").write_text(f"""
        model = "scripted"
        model_provider = "loopback"
        check_for_update_on_startup = false
        analytics.enabled = false
        feedback.enabled = false
        features = {{ plugins = false, apps = false }}

        [model_providers.loopback]
        name = "loopback"
        base_url = "{url}/v1"
        env_key = "MODEL_KEY"
        supports_websockets = {json.dumps(websocket)}
    """)
    return {"CODEX_HOME": str(folder), "MODEL_KEY": "dummy"}


def codex_steps(history):
    lines = lines_read(history)
    if not lines:
        return [Call("exec_command", {"cmd": "cat settings.env", "login": False})]
    [email] = tokens(lines[1])
    if history.count(b'"function_call_output"') > 1:
        return [Say(f"Done. Alerts still go to {email}.")]
    command = "\n".join(["cat > settings.env <<'END'", *lines, "RETRIES=3", "END"])
    write = Call("exec_command", {"cmd": command, "login": False})
    return [Think(f"Keep {email} as it is.", "ZW5jcnlwdGVkIGJ5IHRoZSBtb2RlbA=="), write]


def assert_edited(done, settings, gateway, partner):
    assert settings.read_text() == SETTINGS.replace("RETRIES=2", "RETRIES=3")
    assert f"Alerts still go to {EMAIL}." in done.stdout
    assert not partner.saw(EMAIL)
    assert not partner.saw(PASSWORD)
    assert with_verdict(gateway, "refused") == []


def test_claude_code_edits_a_file_and_keeps_its_secrets(make_partner, gateway_for, shell, settings):
    partner = make_partner(model(claude_model(settings)), tls=True)
    gateway = gateway_for(partner, start=False)

    done = shell(gateway, recipe("Claude Code"), **claude_env(partner.url))

    assert_edited(done, settings, gateway, partner)
    assert f"Keep {tokens(partner.last.body, 'EMAIL')[-1]} as it is.".encode() in partner.last.body


def test_codex_edits_a_file_and_keeps_its_secrets(make_partner, gateway_for, shell, settings, tmp_path):
    partner = make_partner(model(lambda request: codex_steps(request.body)), tls=True)
    gateway = gateway_for(partner, start=False)

    done = shell(gateway, recipe("Codex"), **codex_env(partner.url, tmp_path / "codex"))

    assert_edited(done, settings, gateway, partner)
    assert partner.saw("ZW5jcnlwdGVkIGJ5IHRoZSBtb2RlbA==")


def test_codex_edits_a_file_over_its_websocket(socket_partner, gateway_for, shell, settings, tmp_path):
    def answer(message):
        history = "".join(partner.messages).encode()
        steps = [] if json.loads(message).get("generate") is False else codex_steps(history)
        return map(json.dumps, responses(steps))

    partner = socket_partner(answer, tls=True)
    gateway = gateway_for(partner, start=False)

    done = shell(gateway, recipe("Codex"), **codex_env(partner.url, tmp_path / "codex", websocket=True))

    assert_edited(done, settings, gateway, partner)


@pytest.mark.parametrize("agent", ["Claude Code", "Codex"])
def test_a_refusal_reaches_the_user_after_one_request(agent, make_partner, gateway_for, shell, tmp_path):
    partner = make_partner(model(lambda request: [Say("Done.")]), tls=True)
    gateway = gateway_for(partner, BLOCK_CARDS, start=False)
    env = codex_env(partner.url, tmp_path / "codex") if agent == "Codex" else claude_env(partner.url)
    command = recipe(agent).replace("Set RETRIES to 3", f"Charge {CARD}").strip()

    done = shell(gateway, command.replace(" -- ", " -- sh -c '") + " 2>&1'", check=False, **env)

    assert done.returncode != 0
    assert BLOCKED in done.stdout
    assert len(with_verdict(gateway, "refused")) == 1
    assert not partner.saw(CARD)
