"""Headless Chromium, for the page's tests and its benchmark."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from botwell.analysis.results import analyse
from botwell.record import Run
from botwell.reports.page.build import page

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def chromium():
    found = (shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome"))
    path = os.environ.get("CHROMIUM") or next(filter(None, found), None)
    assert path, "Install Chromium, or set CHROMIUM to its path."
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=_QUIET) as browser,
    ):
        yield browser


class Visits:
    def __init__(self, browser, scratch):
        self._browser, self._scratch = browser, scratch
        self._tabs, self._trouble, self._requests = [], [], []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for tab in self._tabs:
            tab.close()
        assert not self._trouble
        assert all(url.partition("#")[0].endswith("report.html") for url in self._requests)

    def open(self, run, address="", **options):
        file = (self._scratch if isinstance(run, Run) else run.folder).resolve() / "report.html"
        if isinstance(run, Run):
            file.write_text(page(analyse(run)), encoding="utf-8")
        tab = self._browser.new_page(**options)
        self._tabs.append(tab)
        tab.on("pageerror", self._trouble.append)
        tab.on("console", self._trouble.append)
        tab.on(
            "request", lambda request: request.url.startswith("data:") or self._requests.append(request.url)
        )
        tab.goto(file.as_uri() + address)
        tab.wait_for_selector("body.drawn")
        return tab
