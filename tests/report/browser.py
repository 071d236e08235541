"""Reports in a real browser."""

import gzip
import json
import re
import shutil
from base64 import b64decode
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support import lacking

UNFOLD = """async () => {
  for (let folded; (folded = document.querySelectorAll("details:not([open])")).length; ) {
    const drawn = [...folded].map((each) => new Promise((done) => each.addEventListener("toggle", done)));
    folded.forEach((each) => (each.open = true));
    await Promise.all(drawn);
  }
}"""


@contextmanager
def chromium():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        lacking("Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def viewer(browser):
    """Gives a function that opens a file. At the end, nothing may have gone wrong, or asked for anything else."""
    page, problems, opened = browser.new_page(), [], set()
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error.stack))
    page.on("request", lambda request: request.url in opened or problems.append(request.url))

    def view(file):
        opened.add(file.resolve().as_uri())
        page.goto(file.resolve().as_uri())
        page.wait_for_selector("main:not([aria-busy])")
        return page

    yield view
    page.close()
    assert not problems, problems


def embedded(document):
    """What the scripts will read."""
    pieces = re.findall('<script type="application/gzip">(.*?)</script>', document)
    return [json.loads(gzip.decompress(b64decode(piece))) for piece in pieces]
