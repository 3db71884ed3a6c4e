"""Reads the recipes of docs/clients.md, so that tests run what the page says."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/clients.md"


def recipe(heading, url=""):
    """The first code block under a heading, with `url` in the place of the page's example host."""
    section = re.split(rf"^#+ {re.escape(heading)}\n", PAGE.read_text(), flags=re.MULTILINE)[1]
    block = re.search(r"```\w+\n(.*?)```", section, re.DOTALL)[1]
    return re.sub(r"https://\w+\.example\.com", url, block)
