"""What the manual shows is what the product does."""

import re
import shlex
import shutil

import pytest

from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
ORDERS = ROOT / "examples" / "orders"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_readme_shows_the_examples_rules():
    assert blocks("README.md", "python")[0] == (ORDERS / "rules.py").read_text("utf-8")


@pytest.mark.parametrize("page", ["README.md", "docs/explain.md"])
def test_the_output_that_a_page_shows(page, holdtrue, folder):
    shutil.copytree(ORDERS, folder, dirs_exist_ok=True)
    typed, shown = blocks(page, "console")[0].split("\n", 1)
    assert holdtrue(*shlex.split(typed)[2:])[1].startswith(shown.removesuffix("...\n"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), (file, anchor)
