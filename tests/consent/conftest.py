import pytest


@pytest.fixture
def browser(program):
    """A page in headless Chromium."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program("chromium"))
        yield chromium.new_page()
        chromium.close()
