"""Logging in and out, and what holds for every page."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from harness import AGENT_KEY, shop
from harness.console import PAGES
from harness.roles import KEYS

SOURCES = Path(__file__).parents[2] / "gateway/console"


def test_every_file_is_served_from_the_binary(shared_gateway):
    for file in SOURCES.rglob("*.*"):
        path = "/" if file.name == "index.html" else f"/console/{file.relative_to(SOURCES)}"
        assert shared_gateway.session.get(shared_gateway.admin_url + path).content == file.read_bytes(), path


def test_only_an_operators_key_logs_in_and_it_is_not_kept(console):
    page = console.page
    page.goto(console.url)
    page.get_by_label("Operator key").fill(AGENT_KEY)
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_role("alert")).to_have_text("No operator has this key.")
    console.log_in().reload()
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    assert KEYS["admin"] not in str(page.context.storage_state())

    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_label("Operator key")).to_be_visible()
    assert page.context.cookies() == []


def test_a_session_that_ends_takes_what_was_shown_with_it(console, gateway):
    shop.trade(gateway)
    page = console.log_in()
    console.visit("subjects").get_by_role("button", name="c1", exact=True).click()
    expect(console.dialog("Subject")).to_contain_text("courier")
    page.context.clear_cookies()
    console.press("Show values")
    expect(page.get_by_label("Operator key")).to_be_visible()
    expect(page.locator("body")).not_to_contain_text("courier")


def test_a_live_page_says_when_the_gateway_is_away(console, gateway):
    console.log_in()
    gateway.stop()
    expect(console.page.get_by_role("alert")).to_have_text("The gateway does not answer.")


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("app", ["holds", "subjects", "grants"]),
        ("approver", ["holds"]),
        ("auditor", ["overview", "exchanges", "map", "retention", "boundary"]),
    ],
)
def test_a_role_is_offered_only_the_pages_that_it_can_load(console, role, names):
    page = console.log_in(role)
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text([PAGES[name] for name in names])
    for name in names:
        expect(console.visit(name).get_by_role("alert")).to_have_count(0)


def test_every_page_fits_a_phone(console, gateway):
    shop.trade(gateway)
    gateway.register("long" * 100)
    console.page.set_viewport_size({"width": 360, "height": 740})
    page = console.log_in()
    for name in PAGES:
        expect(console.visit(name).get_by_role("alert")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, name


def test_the_theme_follows_the_system_until_it_is_switched(console):
    page = console.log_in()
    light, dark = "rgb(246, 247, 246)", "rgb(14, 18, 19)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_role("button", name="Switch between light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)


def test_an_exchange_is_reached_and_left_by_keyboard_alone(console, gateway):
    shop.trade(gateway)
    page = console.log_in("auditor")

    def tab_to(target):
        target.wait_for()
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return page.keyboard.press("Enter")
        pytest.fail("the Tab key never reaches it")

    tab_to(page.get_by_role("link", name="Exchanges"))
    row = page.get_by_role("row", name="billing → bank").get_by_role("button")
    tab_to(row)
    expect(console.dialog("Exchange")).to_contain_text("Proof checked")
    page.keyboard.press("Escape")
    shop.send(gateway, "support", "/llm")
    expect(page.locator("tbody tr")).to_have_count(5)
    expect(row).to_be_focused()
