"""A wrong setting stops the start, and names the file, the line and the fix."""

import pytest

from harness import AGENT_KEY

RECIPIENT = '[recipients.partner]\nurl = "http://127.0.0.1:1"\npurposes = ["support"]\n'

# The last line of each is the wrong one.
MISTAKES = {
    "misspelt key": (RECIPIENT + 'concent = "required"', "`consent`"),
    "misspelt agent key": ("require_subjet = true", "`require_subject`"),
    "misspelt table": ("[recipents.partner]", "`recipients`"),
    "misspelt value": (RECIPIENT + 'consent = "requird"', "`required`"),
    "wrong type": (RECIPIENT + 'read_only = "yes"', "boolean"),
    "repeated key": (RECIPIENT + 'purposes = ["billing"]', "duplicate"),
    "broken syntax": ('recipients = "partner', "string"),
    "unknown persona": (RECIPIENT + 'persona = "asistant"', "`assistant`"),
    "unknown parent": ('[personas.own]\nextends = "publik"', "`public`"),
    "unknown action": ('[personas.own]\nemail = "encrypt"', "token"),
    "unknown kind in a persona": ('[personas.own]\nemial = "block"', "`email`"),
    "unknown kind accepted": (RECIPIENT + 'accepts = ["shoe_size"]', "email"),
    "unknown kind in a field": (RECIPIENT + 'fields = { "$.a" = "acount" }', "`account`"),
    "unknown recipient": ('recipients = ["nobody"]', "declare"),
    "unknown role": ('[operators.own]\nkey_env = "OWN_KEY"\nrole = "auditer"', "`auditor`"),
    "bad selector": (RECIPIENT + 'fields = { "customer.ref" = "account" }', "`$`"),
    "field that is never inspected": (RECIPIENT + 'fields = { "header:Cookie" = "secret" }', "never"),
    "accepted secret": (RECIPIENT + 'accepts = ["secret"]', "no grant"),
    "accepted block": (
        f'[personas.own]\ncard = "block"\n{RECIPIENT}persona = "own"\naccepts = ["card"]',
        "block",
    ),
    "basis without kinds": (RECIPIENT + 'basis = "contract"', "`accepts`"),
    "kind without terms": ("[terms]\nmask = { project = [] }", "list some"),
    "term that cannot be found": ('[terms]\nmask = { project = [""] }', "never"),
    "no purpose": ('[recipients.partner]\nurl = "http://127.0.0.1:1"\npurposes = []', "at least one"),
    "url without a scheme": ('[recipients.partner]\npurposes = ["support"]\nurl = "127.0.0.1:1"', "http"),
    "missing root": (RECIPIENT + 'ca_file = "missing.pem"', "missing.pem"),
    "root that is none": (RECIPIENT + 'ca_file = "maskgate.toml"', "CA file"),
    "unset key": ('[agents.own]\nkey_env = "UNSET_KEY"', "UNSET_KEY"),
    "inline key": (f'[agents.own]\nkey = "{AGENT_KEY}"', "key_env"),
    "limit of nothing": ("[limits]\nbody_mib = 0", "from 1"),
}


@pytest.mark.parametrize(("config", "fix"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_named_with_its_line_and_fix(make_gateway, config, fix):
    gateway = make_gateway(config, start=False)
    line = len(gateway.config.read_text().splitlines())
    for command in ["check", "serve"]:
        done = gateway.command(command, check=False, timeout=20)
        assert done.returncode != 0
        assert fix in done.stderr.partition(f"{gateway.config}:{line}:")[2], done.stderr
        assert AGENT_KEY not in done.stderr


def test_two_callers_cannot_share_a_key(make_gateway):
    done = make_gateway('[agents.twin]\nkey_env = "OPERATOR_KEY"', start=False).command("check", check=False)
    assert done.returncode != 0
    assert "same key" in done.stderr
