"""Drives the console in a browser, and makes sessions without one."""

from typing import Any

from playwright.sync_api import expect

from .gateway import Gateway
from .roles import KEYS

PAGES = {
    "overview": "Overview",
    "exchanges": "Exchanges",
    "map": "Map",
    "holds": "Holds",
    "subjects": "Subjects",
    "grants": "Grants",
    "retention": "Retention",
    "boundary": "Boundary",
    "try": "Try a persona",
}


class Console:
    def __init__(self, page: Any, gateway: Gateway) -> None:
        expect.set_options(timeout=30_000)
        self.page, self.url = page, gateway.admin_url
        self.faults: list[str] = []
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", self._note_message)
        page.on("request", self._note_request)

    def log_in(self, role: str = "admin") -> Any:
        self.page.goto(self.url)
        self.page.get_by_label("Operator key").fill(KEYS[role])
        self.page.keyboard.press("Enter")
        self.page.get_by_role("button", name="Log out").wait_for()
        return self.page

    def visit(self, name: str) -> Any:
        """Follows the link to a page, and returns its content once that has loaded."""
        self.page.get_by_role("link", name=PAGES[name]).click()
        self.page.get_by_role("heading", name=PAGES[name], level=1).wait_for()
        expect(self.page.locator("[aria-busy]")).to_have_count(0)
        return self.page.get_by_role("main")

    def dialog(self, name: str) -> Any:
        return self.page.get_by_role("dialog", name=name, exact=True)

    def press(self, name: str) -> None:
        """Presses a button of the uppermost dialog."""
        self.page.get_by_role("dialog").last.get_by_role("button", name=name, exact=True).click()

    def _note_message(self, message: Any) -> None:
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    def _note_request(self, request: Any) -> None:
        if not request.url.removeprefix("blob:").startswith(self.url):
            self.faults.append(f"a request to {request.url}")


def session(gateway: Gateway, key: str) -> dict[str, str]:
    """Logs in, and returns the headers that a browser would then send."""
    reply = gateway.admin("POST", "/v1/session", key)
    assert reply.status_code == 201, reply.text
    gateway.session.cookies.clear()
    return {"Cookie": reply.headers["Set-Cookie"].split(";")[0], "Maskgate-Session": reply.json()["token"]}
