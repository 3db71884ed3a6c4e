"""Generated requests, valid and not, held to the OpenAPI file that the gateway serves."""

import subprocess
import sys
from pathlib import Path

from harness import OPERATOR_KEY, shop


def test_schemathesis_finds_no_fault(gateway, tmp_path):
    env = {"HOLD": shop.trade(gateway)["held"].headers["Maskgate-Hold"]}
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "--config-file",
        Path(__file__).with_name("schemathesis.toml"),
    ]
    command += [
        "run",
        f"{gateway.admin_url}/openapi.json",
        "--header",
        f"Authorization: Bearer {OPERATOR_KEY}",
    ]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "panicked" not in gateway.log.read_text()
