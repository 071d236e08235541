"""What the manual shows is what the product does."""

import re
import shutil

import pytest

from tests.manual import INSTALL_LINES, Reader, blocks_of
from tests.support import ROOT

TUNNEL = "examples/tunnel/README.md"
PAGES = ["README.md", "CONTRIBUTING.md", TUNNEL, *(f"docs/{path.name}" for path in sorted(ROOT.glob("docs/*.md")))]
GUIDES = [page.replace("-reference", "") for page in PAGES if page.endswith("-reference.md")]


def read(page):
    return (ROOT / page).read_text("utf-8")


def blocks(page, language):
    return [block.text for block in blocks_of(read(page)) if block.kind == language]


def links(page):
    found = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", read(page))
    return [((ROOT / page).parent.joinpath(file).resolve() if file else ROOT / page, anchor) for file, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"(?ms)^```.*?^```", "", read(page)), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *GUIDES,
        "docs/infuse.md",
        "docs/live.md",
        "docs/pipeline.md",
        "docs/recipes.md",
        "docs/reports.md",
        "docs/sources.md",
        pytest.param(TUNNEL, marks=pytest.mark.slow),
    ],
)
def test_every_block_does_what_the_page_shows(page, tmp_path):
    for name in ("examples", "benchmarks"):
        shutil.copytree(ROOT / name, tmp_path / name)
    assert blocks_of(read(page))
    Reader(tmp_path).follow(read(page))


@pytest.mark.parametrize(
    ("markdown", "complaint"),
    [
        ("```console\n$ echo a\nb\n```", "but the page shows"),
        ("```console\n$ echo a; echo b\na\n```", "but the page shows"),
        ("```console\n$ echo a; echo b\n...\na\n```", "but the page shows"),
        ("```console\n$ echo a; exit 2\na\n```", "status 2"),
        ("```console\na\n```", "no command prints this"),
        ("```sh\npip install . && false\n```", "status 1"),
        ("```python\nassert False\n```", "status 1"),
        ("```python\nprint(1)\n```\n\n```text\n2\n```", "but the page shows"),
        ("```python file=examples/orders/rules.py\npass\n```", "as it is"),
        ("```text\na\n```", "nothing runs this block"),
        ("- item\n\n  ```\n  a\n  ```", "nothing runs this block"),
    ],
)
def test_a_wrong_or_idle_block_fails(markdown, complaint, tmp_path):
    with pytest.raises(AssertionError, match=complaint):
        Reader(tmp_path).follow(markdown)


@pytest.mark.parametrize("line", INSTALL_LINES)
def test_ci_runs_the_lines_that_the_tests_do_not(line):
    scripts = (read(".ci/run") + read(".ci/installs")).replace(" --quiet", "")
    assert re.search(rf"(?m)^ *(python -m )?{re.escape(line)}( >.*)?$", scripts)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_one_place(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchors(target).count(anchor) == 1, (target.name, anchor)


def test_the_readme_lists_every_page():
    assert {ROOT / page for page in PAGES[1:]} <= {target for target, _ in links("README.md")}


def test_the_pages_that_the_code_names_exist():
    code = [path for folder in ("src", "benchmarks") for path in (ROOT / folder).rglob("*.py")]
    named = {page for path in code for page in re.findall(r"docs/[\w-]+\.md", read(path))}
    assert named
    assert named <= set(PAGES)
