"""The page, as a browser builds it."""

import os
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import sharekit

SCRIPT = "<script>document.title='ran'</script>"
IMAGE = 'a"><img src=x onerror=alert(1)>'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        if text.strip() and "body" in self.tags:
            self.texts.append(text.strip())


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    rng = np.random.default_rng(0)

    def table():
        return pd.DataFrame(
            {
                SCRIPT: rng.integers(0, 500, 600),
                "bytes": rng.integers(0, 9_000, 600),
                "service": rng.choice(["http", IMAGE], 600),
                "label": rng.choice(["normal", "<b>bold</b>"], 600),
            }
        )

    path = tmp_path_factory.mktemp("page") / "report.html"
    sharekit.evaluate(table(), table(), holdout=table(), epsilon=1, output=path)
    return path


def check(html):
    page = Page(html)
    assert page.texts[0].startswith("This release passed")
    assert page.texts[1] == "For the owner's eyes only."
    assert not {"script", "img", "link", "iframe", "object"} & set(page.tags)
    assert not {"src", "href", "onerror"} & page.attributes
    assert "url(" not in html
    assert "@import" not in html
    assert {SCRIPT, IMAGE, "<b>bold</b>"} <= set(page.texts)
    assert page.tags.count("polyline") == 5


def test_the_verdict_comes_first_and_text_stays_text(report):
    check(report.read_text(encoding="utf-8"))


def test_chromium_builds_the_same_page_and_runs_nothing(report, tmp_path):
    chromium = shutil.which("chromium") or pytest.skip("needs chromium")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        f"--user-data-dir={tmp_path}",
        *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
    ]
    command = [chromium, *flags, "--dump-dom", report.as_uri()]
    html = subprocess.run(command, capture_output=True, check=True, text=True, timeout=120).stdout
    check(html)
    assert "<title>Release report: pass</title>" in html
