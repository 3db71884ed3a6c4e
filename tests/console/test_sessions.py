"""What a session is worth, where, and for how long."""

import pytest

from harness import Gateway, Reply, shop
from harness.console import session
from harness.roles import KEYS


def role(gateway, headers):
    return gateway.session.get(f"{gateway.admin_url}/v1/session", headers=headers).json().get("role")


def test_a_session_works_on_another_gateway_of_the_same_state_only(gateway, make_gateway, tmp_path):
    headers = session(gateway, KEYS["auditor"])
    second = Gateway(tmp_path / "second", "", gateway.env).start()
    try:
        assert role(second, headers) == "auditor"
    finally:
        second.stop()
    stranger = make_gateway("", env={"OPERATOR_KEY": KEYS["auditor"]})
    assert role(stranger, headers) is None


def test_a_session_follows_its_key(gateway):
    ended, demoted = session(gateway, KEYS["app"]), session(gateway, KEYS["approver"])
    gateway.env["APP"] = "a-new-key-for-the-app"
    gateway.config.write_text(gateway.config.read_text().replace('role = "approver"', 'role = "auditor"'))
    gateway.restart()
    assert (role(gateway, ended), role(gateway, demoted)) == (None, "auditor")


def test_logging_out_ends_that_session_and_no_other_for_good(gateway):
    ended, kept = (session(gateway, KEYS["app"]) for _ in range(2))
    assert gateway.session.delete(f"{gateway.admin_url}/v1/session", headers=ended).status_code == 204
    assert (role(gateway, ended), role(gateway, kept)) == (None, "app")
    gateway.command("retention", "run")
    gateway.restart()
    assert (role(gateway, ended), role(gateway, kept)) == (None, "app")


def test_logging_out_in_one_tab_clears_the_others(console):
    other = console.log_in().context.new_page()
    other.goto(f"{console.url}/#subjects")
    other.get_by_role("heading", name="Subjects", level=1).wait_for()
    console.page.get_by_role("button", name="Log out").click()
    other.get_by_label("Operator key").wait_for()


def test_a_feed_ends_with_the_role_that_opened_it(gateway):
    lines = gateway.admin("GET", "/v1/watch", KEYS["admin"], stream=True).iter_lines()
    gateway.send("/llm/first")
    assert b"/first" in next(lines)
    demoted = gateway.config.read_text().replace('"ADMIN"\nrole = "admin"', '"ADMIN"\nrole = "auditor"')
    gateway.config.write_text(demoted)
    assert gateway.admin("POST", "/v1/reload").ok
    gateway.send("/llm/second")
    assert next(lines, None) is None


def test_rotating_the_master_key_ends_every_session(gateway):
    headers = session(gateway, KEYS["admin"])
    gateway.stop()
    gateway.command("key", "rotate", "master")
    gateway.start()
    assert (role(gateway, headers), role(gateway, session(gateway, KEYS["admin"]))) == (None, "admin")


def test_a_cookie_opens_only_with_its_own_token(shared_gateway):
    admin, auditor = (session(shared_gateway, KEYS[name]) for name in ("admin", "auditor"))
    assert role(shared_gateway, admin) == "admin"
    assert role(shared_gateway, {**auditor, "Cookie": admin["Cookie"]}) is None
    assert role(shared_gateway, {**admin, "Cookie": admin["Cookie"][:-4]}) is None


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_cookie_is_kept_from_scripts_other_sites_and_plain_connections(shared_gateway, scheme):
    headers = {"Authorization": f"Bearer {KEYS['admin']}", "Origin": f"{scheme}://console.example"}
    reply = shared_gateway.session.post(f"{shared_gateway.admin_url}/v1/session", headers=headers)
    shared_gateway.session.cookies.clear()
    attributes = set(reply.headers["Set-Cookie"].split("; ")[1:])
    assert attributes == {"Max-Age=43200", "HttpOnly", "SameSite=Strict"} | (
        {"Secure"} if scheme == "https" else set()
    )


def test_a_page_on_another_port_cannot_act_with_the_browsers_cookie(console, gateway, make_partner):
    hold = shop.trade(gateway)["held"].headers["Maskgate-Hold"]
    console.log_in()
    form = (
        f'<form method="post" action="{gateway.admin_url}/v1/holds/{hold}/approve"><button>Go</button></form>'
    )
    other = console.page.context.new_page()
    other.goto(make_partner(lambda _: Reply(form.encode(), "text/html")).url)
    with other.expect_response("**/approve") as answered:
        other.get_by_role("button").click()
    assert "maskgate_session=" in answered.value.request.all_headers()["cookie"]
    assert answered.value.status == 401
    assert gateway.admin("GET", f"/v1/holds/{hold}").json()["state"] == "open"


def test_the_browser_enforces_a_policy_under_which_no_string_becomes_markup(browser, shared_gateway):
    headers = browser.goto(shared_gateway.admin_url).headers
    assert "default-src 'none'" in headers["content-security-policy"]
    assert "frame-ancestors 'none'" in headers["content-security-policy"]
    with pytest.raises(Exception, match="TrustedHTML"):
        browser.evaluate("document.body.innerHTML = '<b>bold</b>'")
    assert shared_gateway.admin("GET", "/v1/subjects").headers["Cache-Control"] == "no-store"
