import subprocess
from functools import partial

import pytest

from harness.attaching import send_file


@pytest.fixture
def upload(partner):
    """Sends a file as a body. Gives the reply, and the file as it left, if it did."""
    return partial(send_file, "body", partner)


@pytest.fixture
def convert(program, tmp_path, tmp_path_factory):
    """Has LibreOffice open a file and save it in a format."""
    soffice, profile = program("soffice"), tmp_path_factory.getbasetemp() / "libreoffice"

    def run(data, extension, target):
        source, folder = tmp_path / f"file.{extension}", tmp_path / "converted"
        source.write_bytes(data)
        options = [f"-env:UserInstallation={profile.as_uri()}", "--headless", "--outdir", folder]
        done = subprocess.run(
            [soffice, "--convert-to", target, *options, source], capture_output=True, text=True, timeout=200
        )
        result = folder / f"file.{target.partition(':')[0]}"
        assert result.exists(), done.stdout + done.stderr
        converted = result.read_bytes()
        result.unlink()
        return converted

    return run
