"""Users add patterns, `check` holds them to their examples, and `scan` explains itself."""

import os
import pty
import subprocess

import pytest

from harness import BINARY, TOKEN

BADGE = r"""
[patterns.badge]
kind = "employee"
pattern = 'EMP-\d{6}'
examples = ["ask «EMP-004211»", "EMP-12"]
"""


def test_a_users_pattern_masks_under_its_own_kind(gateway_for, partner):
    reply = gateway_for(partner, BADGE).send("/partner", data="ask EMP-123456, not TEMP-123456")
    assert TOKEN.sub("#", partner.last.body.decode()) == "ask #, not TEMP-123456"
    assert b"[EMPLOYEE_" in partner.last.body
    assert reply.text == "ask EMP-123456, not TEMP-123456"


def test_a_greedy_pattern_stays_within_its_field(gateway_for, partner):
    gateway = gateway_for(partner, BADGE.replace(r"\d{6}", ".+"))
    assert gateway.send("/partner", json=["EMP-1 x", "rest"]).json() == ["EMP-1 x", "rest"]
    assert TOKEN.sub("#", partner.last.body.decode()) == '["#", "rest"]'


def test_check_runs_a_users_examples(make_gateway):
    assert "pass their" in make_gateway(BADGE, start=False).command("check").stdout
    done = make_gateway(BADGE.replace('"EMP-12"', '"EMP-121212"'), start=False).command("check", check=False)
    assert done.returncode != 0
    assert 'rule `badge` finds ["EMP-121212"]' in done.stderr


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (r"\d{6}", "(", "unclosed group"),
        (r"EMP-\d{6}", "x*", "matches the empty text"),
        ("«EMP-004211»", "nobody", "between « and »"),
        ("patterns.badge", "patterns.email", "a built-in rule has this name"),
    ],
)
def test_a_wrong_pattern_is_refused_with_its_line(make_gateway, old, new, complaint):
    done = make_gateway(BADGE.replace(old, new), start=False).command("check", check=False)
    assert done.returncode != 0
    assert complaint in done.stderr and "maskgate.toml:" in done.stderr


def test_scan_says_which_rule_fired_and_why(make_gateway):
    report = make_gateway("", start=False).command("scan", input="dob: 19790714").stderr
    assert "rule birth-date-labelled: it stands under a label such as `date of birth`" in report
    assert "\x1b" not in report


def test_scan_shows_colour_and_progress_on_a_terminal(make_gateway, tmp_path):
    large = tmp_path / "large.txt"
    large.write_text("nothing to see here\n" * 300_000 + "qt@example.test")
    screen, terminal = pty.openpty()
    env = {**make_gateway("", start=False).env, "TERM": "xterm"}
    subprocess.run(
        [BINARY, "scan", large], env=env, stdout=subprocess.DEVNULL, stderr=terminal, check=True, timeout=60
    )
    os.set_blocking(screen, False)
    shown = b"".join(iter(lambda: os.fdopen(screen, "rb", 0, closefd=False).read(1 << 16), None))
    os.close(screen)
    os.close(terminal)
    assert b"scanning" in shown
    assert b"\x1b[36memail" in shown
