"""An operator's reload takes a good file at once, and leaves the old one in force beside a wrong one."""

import signal

import pytest

from harness import AGENT_KEY, Gateway, refusal
from harness.planted import EMAIL

from .support import edit, eventually, metric

BLOCK = 'purposes = ["support"]\npersona = "strict"\n[personas.strict]\nemail = "block"'


@pytest.fixture(params=["signal", "api"])
def reload(request):
    """Returns whether the file was loaded."""

    def reload(gateway):
        if request.param == "api":
            return gateway.admin("POST", "/v1/reload").ok
        attempts, loaded = metric(gateway, "reloads_total"), metric(gateway, "reloads_total", result="loaded")
        gateway.process.send_signal(signal.SIGHUP)
        eventually(lambda: metric(gateway, "reloads_total") > attempts)
        return metric(gateway, "reloads_total", result="loaded") > loaded

    return reload


def test_a_reload_applies_and_is_attested_while_a_stream_goes_on(gateway, gate, reload):
    stream = gateway.send("/partner/stream", data=EMAIL, stream=True)
    edit(gateway, 'purposes = ["support"]', BLOCK)
    assert gateway.send("/partner", json=[EMAIL]).ok

    assert reload(gateway)
    refused = gateway.send("/partner", json=[EMAIL])
    assert refusal(refused) == "blocked"
    [change] = [record for record in gateway.records() if record["event"] == "policy.change"]
    assert change["policy"] == gateway.record(refused)["policy"] != gateway.record(stream)["policy"]
    gate.set()
    assert stream.text.endswith(f"data: {EMAIL}\n\n")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("purposes =", "purpose =", "did you mean `purposes`"),
        ('"AGENT_KEY"', '"NOT_SET"', "NOT_SET is not set"),
        ('admin = "127.0.0.1:0"', 'admin = "127.0.0.2:0"', "needs a restart"),
        ("[listen]", '[store]\nurl_env = "DATABASE_URL"\n[listen]', "`[store]` needs a restart"),
    ],
)
def test_a_wrong_file_leaves_the_old_one_in_force(gateway, reload, old, new, words):
    before = gateway.record(gateway.send("/partner"))["policy"]
    edit(gateway, old, new)

    assert not reload(gateway)
    assert words in gateway.log.read_text()
    assert gateway.record(gateway.send("/partner"))["policy"] == before
    ready = gateway.admin("GET", "/readyz")
    assert ready.ok and ready.headers["Maskgate-Policy"] == before


def test_only_an_admin_reloads_and_is_told_the_outcome(gateway_for, partner):
    gateway = gateway_for(
        partner, '[operators.shop]\nkey_env = "SHOP"\nrole = "app"', env={"SHOP": "shop-key"}
    )
    statuses = [gateway.admin("POST", "/v1/reload", key).status_code for key in ("shop-key", AGENT_KEY)]
    assert statuses == [403, 401]

    done = gateway.admin("POST", "/v1/reload").json()
    record = gateway.admin("GET", f"/v1/attestations/{done['attestation']}").json()["record"]
    assert (record["operator"], record["policy"]) == ("admin", done["policy"])
    edit(gateway, "url =", "uri =")
    wrong = gateway.admin("POST", "/v1/reload")
    assert wrong.status_code == 422 and "maskgate.toml:" in wrong.json()["detail"]


@pytest.fixture
def second(gateway, tmp_path):
    """Another node on the same state, with a file of its own."""
    node = Gateway(tmp_path / "second", "", {"MASKGATE_STATE": str(gateway.state)})
    node.config.write_text(gateway.config.read_text())
    yield node.start()
    node.stop()


def test_a_reload_does_not_make_another_node_load_its_wrong_file(gateway, second, reload):
    edit(second, "url =", "uri =")
    assert reload(gateway)
    assert second.send("/partner").ok


def test_a_commands_edit_that_does_not_load_refuses_until_a_reload_mends_it(gateway, second, reload):
    edit(second, "url =", "uri =")
    gateway.command("agent", "add", "another")
    assert refusal(second.send("/partner")) == "store_unavailable"
    assert not reload(second)
    assert refusal(second.send("/partner")) == "store_unavailable"
    assert metric(second, "policy") == 0

    edit(second, "uri =", "url =")
    assert reload(second)
    assert second.send("/partner").ok and metric(second, "policy") == 1
