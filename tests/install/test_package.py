"""The archive and the Debian package, made by the release's own command from the binary under test."""

import re
import subprocess
from pathlib import Path

from harness import TOKEN
from harness.gateway import BINARY

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_both_install_a_working_binary_with_its_manual_completions_and_unit(program, tmp_path):
    for name in "dpkg-shlibdeps", "man", "systemd-analyze":
        program(name)
    made = run(ROOT / "gateway/package/build", "--binary", BINARY, "--out", "out", cwd=tmp_path)
    archive, package, sums = made.splitlines()[-3:]
    run("sha256sum", "--check", sums, cwd=tmp_path / "out")

    local = tmp_path / "local"
    local.mkdir()
    run("tar", "--extract", "--file", archive, "--strip-components=1", cwd=local)
    check_prefix(local, tmp_path)
    check_links(local / "share/doc/maskgate")

    root = tmp_path / "root"
    run("dpkg-deb", "--extract", package, root)
    assert "libc6 (>= " in run("dpkg-deb", "--field", package, "Depends")
    check_prefix(root / "usr", tmp_path)
    check_unit(root / "usr", tmp_path)


def check_prefix(prefix, home):
    assert TOKEN.search(run(prefix / "bin/maskgate", "demo", cwd=home, env={"HOME": str(home)}))

    assert "--public-key" in run("man", "--manpath", prefix / "share/man", "maskgate-audit-verify")
    complete = 'source "$0"; COMP_WORDS=(maskgate audit ver) COMP_CWORD=2; _maskgate maskgate ver audit'
    script = prefix / "share/bash-completion/completions/maskgate"
    assert run("bash", "-c", f'{complete}; echo "${{COMPREPLY[@]}}"', script) == "verify\n"
    for pattern in "zsh/*/_maskgate", "fish/*/maskgate.fish":
        assert "quarantine" in next((prefix / "share").glob(pattern)).read_text()
    notices = (prefix / "share/doc/maskgate/THIRD-PARTY").read_text()
    assert (
        "\nrustls 0." in notices and "Permission is hereby granted" in notices and "proptest" not in notices
    )


def check_links(manual):
    """Every link in the manual leads to a file in it, and to a heading there."""
    links = [
        (page, *target)
        for page in manual.rglob("*.md")
        for target in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    ]

    def leads(page, file, anchor):
        target = page.parent / file if file else page
        headings = re.findall(r"^#+ (.+)", target.read_text(), re.M) if anchor and target.exists() else []
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        return anchor in anchors if anchor else target.exists()

    assert links and [link for link in links if not leads(*link)] == []


def check_unit(prefix, folder):
    unit = folder / "maskgate.service"
    text = (prefix / "lib/systemd/system" / unit.name).read_text()
    unit.write_text(text.replace("=maskgate serve", f"={prefix}/bin/maskgate serve"))
    assert unit.name not in run("systemd-analyze", "verify", "--man=no", unit)
    run("systemd-analyze", "security", "--offline=yes", "--threshold=20", unit)


def test_installing_makes_a_user_and_folders_that_only_it_can_read(program, tmp_path):
    program("systemd-sysusers")
    for sort in "sysusers", "tmpfiles":
        run(
            "install",
            "-D",
            ROOT / f"gateway/package/{sort}.conf",
            tmp_path / f"usr/lib/{sort}.d/maskgate.conf",
        )
    (tmp_path / "etc").mkdir()
    steps = '"$0" configure && "$0" configure && stat -c "%a %u" etc/maskgate var/lib/maskgate'

    shown = run(
        program("fakeroot"),
        "env",
        f"DPKG_ROOT={tmp_path}",
        "sh",
        "-c",
        steps,
        ROOT / "gateway/package/postinst",
        cwd=tmp_path,
    )

    name, _, number, *_ = (tmp_path / "etc/passwd").read_text().split(":")
    assert name == "maskgate" and shown.count(f"700 {number}\n") == 2
