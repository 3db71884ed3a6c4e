"""The everyday work of a coding agent goes on under `maskgate run`."""

import base64
import hashlib
import io
import json
import os
import shlex
import subprocess
import tarfile
import zipfile
from urllib.parse import parse_qs

import pytest

from harness import Reply, refusal
from harness.planted import EMAIL

from .planted import with_verdict
from .recipes import recipe

# As the web is declared in a first configuration.
WEB = 'persona = "public"\nread_only = true\n'
SOURCE = f"# Maintained by {EMAIL}\n"


@pytest.fixture
def git_server(program, make_partner, tmp_path):
    """Serves a repository with `git http-backend`. Its many branches make git compress its request."""
    git = program("git")
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "GIT_PROJECT_ROOT": str(tmp_path)}
    (tmp_path / "project.git").mkdir()
    (tmp_path / "project.git/sample.py").write_text(SOURCE)
    script = f"""
        git init -q && git config user.name ci && git config user.email {EMAIL}
        git config http.receivepack true
        git add . && for n in $(seq 30); do git commit -q --allow-empty -m $n && git branch topic-$n; done
    """
    subprocess.run(["sh", "-ec", script], cwd=tmp_path / "project.git", env=env, check=True)

    def answer(request):
        path, _, query = request.target.partition("?")
        cgi = {"REQUEST_METHOD": request.method, "PATH_INFO": path, "QUERY_STRING": query}
        cgi |= {"CONTENT_TYPE": request.headers.get("Content-Type", ""), "GIT_HTTP_EXPORT_ALL": "1"}
        cgi |= {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in request.headers.items()}
        output = subprocess.check_output([git, "http-backend"], input=request.body, env=env | cgi)
        head, _, body = output.partition(b"\r\n\r\n")
        return Reply(body, None, headers=[line.split(": ", 1) for line in head.decode().split("\r\n")])

    return make_partner(answer, tls=True)


@pytest.mark.parametrize("version", ["0", "2"])
def test_git_clones_from_a_read_only_recipient(version, git_server, gateway_for, shell):
    gateway = gateway_for(git_server, WEB, start=False)
    config = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "protocol.version", "GIT_CONFIG_VALUE_0": version}

    shell(gateway, recipe("git", git_server.url), **config)

    assert (shell.folder / "project/sample.py").read_text() == SOURCE
    assert len(with_verdict(gateway, "forwarded")) == len(git_server.received)


def test_git_cannot_push_to_a_read_only_recipient(git_server, gateway_for, shell):
    gateway = gateway_for(git_server, WEB)
    shell(gateway, recipe("git", git_server.url))

    done = shell(gateway, "maskgate run -- git -C project push origin HEAD:refs/heads/new", check=False)

    assert done.returncode != 0
    assert not any(request.target.endswith("/git-receive-pack") for request in git_server.received)
    assert with_verdict(gateway, "refused")


def test_the_route_of_a_git_fetch_is_no_way_to_write(gateway_for, partner):
    gateway = gateway_for(partner, WEB)
    headers = {"Content-Type": "application/x-git-upload-pack-request"}

    reply = gateway.send("/partner/project.git/git-upload-pack", json={"note": "any text"})
    gateway.send("/partner/project.git/git-upload-pack", data=f"0019want {EMAIL}\n0000", headers=headers)

    assert refusal(reply) == "blocked"
    assert not partner.saw(EMAIL)


def test_pip_installs_a_wheel(make_partner, gateway_for, shell):
    wheel, name = io.BytesIO(), "sample-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("sample.py", SOURCE)
        archive.writestr(
            "sample-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: sample\nVersion: 1.0\n"
        )
        archive.writestr("sample-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("sample-1.0.dist-info/RECORD", "")
    link = f'<a href="/files/{name}#sha256={hashlib.sha256(wheel.getvalue()).hexdigest()}">{name}</a>'
    pages = {
        "/simple/sample/": Reply(link.encode(), "text/html"),
        f"/files/{name}": Reply(wheel.getvalue(), "application/octet-stream"),
    }
    index = make_partner(lambda request: pages.get(request.target, Reply(status=404)), tls=True)
    gateway = gateway_for(index, WEB, start=False)

    shell(gateway, recipe("pip", index.url), PIP_CONFIG_FILE=os.devnull, PIP_DISABLE_PIP_VERSION_CHECK="1")

    assert (shell.folder / "vendor/sample.py").read_text() == SOURCE
    assert len(with_verdict(gateway, "forwarded")) == len(index.received)


def test_npm_installs_a_package(program, make_partner, gateway_for, shell):
    program("npm")
    manifest, package = {"name": "sample", "version": "1.0.0"}, io.BytesIO()
    with tarfile.open(fileobj=package, mode="w:gz") as archive:
        for name, text in {"package.json": json.dumps(manifest), "notes.txt": SOURCE}.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(package.getvalue()).digest()).decode()

    def answer(request):
        if request.target.endswith(".tgz"):
            return Reply(package.getvalue(), "application/octet-stream")
        dist = {"tarball": f"{registry.url}/sample/-/sample-1.0.0.tgz", "integrity": integrity}
        return Reply(
            json.dumps({"name": "sample", "versions": {"1.0.0": {**manifest, "dist": dist}}}).encode()
        )

    registry = make_partner(answer, tls=True)
    # Behind a proxy, npm accepts no certificate for an IP address.
    registry.url = registry.url.replace("127.0.0.1", "localhost")
    gateway = gateway_for(registry, WEB, start=False)
    (shell.folder / "package.json").write_text("{}")

    shell(
        gateway, recipe("npm", registry.url), npm_config_update_notifier="false", npm_config_fetch_retries="0"
    )

    assert (shell.folder / "node_modules/sample/notes.txt").read_text() == SOURCE
    assert len(with_verdict(gateway, "forwarded")) == len(registry.received)


def python(script, *arguments):
    return shlex.join(["maskgate", "run", "--", "python", "-c", script, *arguments])


REFRESH = """
import json, sys, requests
token_url, api, style, form = sys.argv[1:]
token = requests.post(token_url, **{style: json.loads(form)}).json()["access_token"]
requests.get(api, headers={"Authorization": f"Bearer {token}"}).raise_for_status()
"""
OAUTH = {
    "grant_type": "refresh_token",
    "refresh_token": "rt-9Zq4Lm7Xw2Kd8Vb5",
    "client_secret": "cs-3Hn6Tp1Yr8Jf",
}


@pytest.mark.parametrize("style", ["data", "json"])
def test_an_oauth_refresh_passes_clear_and_nothing_else_does(style, make_partner, gateway_for, shell):
    issuer = make_partner(lambda request: Reply(b'{"access_token": "at-5Gs2Wc9Ue4Nx7Qa1"}'))
    api = make_partner(tls=True)
    gateway = gateway_for(api, f'token_url = "{issuer.url}/token"\n', start=False)

    shell(
        gateway, python(REFRESH, f"{issuer.url}/token", api.url, style, json.dumps({**OAUTH, "note": EMAIL}))
    )

    form = {name: value for name, [value] in parse_qs(issuer.last.body.decode()).items()}
    assert (issuer.last.json() if style == "json" else form).items() >= OAUTH.items()
    assert not issuer.saw("example.test")
    assert api.last.headers["Authorization"] == "Bearer at-5Gs2Wc9Ue4Nx7Qa1"


def test_oauth_parameters_pass_clear_only_at_the_token_url(gateway_for, partner):
    gateway = gateway_for(partner, f'token_url = "{partner.url}/token"\n')

    for path in ("/notes", "/token/more", "/tokens"):
        gateway.send(f"/partner{path}", data=OAUTH).raise_for_status()
    assert not partner.saw(OAUTH["client_secret"])

    gateway.send("/partner/token", data=OAUTH)
    assert partner.saw(OAUTH["client_secret"])


DEV_SERVER = """
import subprocess, sys
command = [sys.executable, "-um", "http.server", "-b", "127.0.0.1", "0"]
server = subprocess.Popen(command, stdout=subprocess.PIPE)
try:
    port = server.stdout.readline().split()[5].decode()
    subprocess.run(sys.argv[1].replace("PORT", port), shell=True, check=True)
finally:
    server.kill()
"""


@pytest.mark.parametrize(
    "fetch",
    [
        f"curl -sf http://127.0.0.1:PORT/{EMAIL}",
        f"curl -sf --proxytunnel http://localhost:PORT/{EMAIL}",
        f"python -c \"import requests; print(requests.get('http://localhost:PORT/{EMAIL}').text, end='')\"",
    ],
    ids=["curl", "tunnel", "requests"],
)
def test_the_commands_own_dev_server_is_reached_unmasked(fetch, program, gateway, shell):
    program("curl")
    (shell.folder / EMAIL).write_text(SOURCE)

    assert shell(gateway, python(DEV_SERVER, fetch)).stdout == SOURCE


def test_another_loopback_server_is_refused(make_partner, gateway, shell):
    stranger = make_partner()
    script = "import sys, requests; print(requests.get(sys.argv[1]).headers['Maskgate-Refusal'])"

    for url in (stranger.url, f"{gateway.admin_url}/healthz"):
        assert shell(gateway, python(script, url)).stdout == "unknown_recipient\n"

    assert stranger.connections == 0


def test_a_dev_server_that_was_left_in_the_background_is_reached(program, gateway, shell):
    program("curl")
    (shell.folder / "page").write_text(SOURCE)
    script = """
        (python -um http.server -b 127.0.0.1 0 > log 2>&1 & echo $! > pid)
        trap 'kill $(cat pid)' EXIT
        until grep -qs port log; do sleep 0.1; done
        curl -sf "http://127.0.0.1:$(head -1 log | cut -d ' ' -f 6)/page"
    """

    assert shell(gateway, shlex.join(["maskgate", "run", "--", "sh", "-ec", script])).stdout == SOURCE
