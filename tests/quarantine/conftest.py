import json

import pytest

from harness.quarantine import BARE_KEY, CAPABILITIES, OTHER_KEY


@pytest.fixture
def gateway(make_gateway, partner):
    config = f"""
        capabilities = {json.dumps(CAPABILITIES)}
        raw_export = "Legal holds"
        [agents.other]
        key_env = "OTHER_KEY"
        capabilities = {json.dumps(CAPABILITIES)}
        channels = ["shared"]
        [agents.bare]
        key_env = "BARE_KEY"
        channels = ["shared"]
        [quarantine.channels]
        brief = "2s"
        [recipients.partner]
        url = "{partner.url}"
        purposes = ["support"]
        accepts = ["email"]
        """
    return make_gateway(config, {"OTHER_KEY": OTHER_KEY, "BARE_KEY": BARE_KEY})
