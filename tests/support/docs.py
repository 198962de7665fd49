"""Reads the examples out of the manual, so that tests can run them."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    """Returns the text of each fenced block of that language on a page."""
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def commands(page):
    """Returns the arguments of each `evalcluster` command in a page's shell blocks."""
    lines = "".join(blocks(page, "sh")).splitlines()
    return [line.split("#")[0].split()[1:] for line in lines if line.startswith("evalcluster")]
