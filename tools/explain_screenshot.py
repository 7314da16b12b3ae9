"""Remakes docs/explain.png. Needs chromium on PATH and the `test` extra.

    python tools/explain_screenshot.py [--model DIR]

Every flag goes to `qdmr-jax explain`.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from qdmr_jax.cli.main import main as qdmr_jax

QUESTION = "Which state has the most rivers?"
SCREENSHOT = Path(__file__).parent.parent / "docs" / "explain.png"


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("there is no chromium on PATH; install it")
    with tempfile.TemporaryDirectory() as folder:
        html = Path(folder, "page.html")
        if status := qdmr_jax(["explain", QUESTION, f"--output={html}", *sys.argv[1:]]):
            sys.exit(status)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium)
            page = browser.new_page(viewport={"width": 1280, "height": 720})
            page.goto(html.as_uri())
            page.screenshot(path=SCREENSHOT, full_page=True)


if __name__ == "__main__":
    main()
