"""Chromium, and the review page's server as a user starts it. The tests and the manual's pictures use them too."""

import contextlib
import shutil
import subprocess
import sys

from playwright.sync_api import sync_playwright

# Chromium would otherwise look up its maker's hosts.
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextlib.contextmanager
def chromium():
    path = find_chromium() or sys.exit("This needs chromium on the PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--no-first-run", *OFFLINE])
        with contextlib.closing(browser):
            yield browser


@contextlib.contextmanager
def review_command(*arguments):
    """Yield the process of `periroi review`, and the address that it prints."""
    command = [sys.executable, "-m", "periroi", "review", "--no-browser", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            assert "http://" in line, line + process.stderr.read()
            yield process, line.split()[-1]
        finally:
            process.kill()


def settle(page):
    """Wait until the review page has done all that was asked of it, and shows its pictures."""
    page.wait_for_function("() => document.body.ariaBusy === 'false' && [...document.images].every(i => i.complete)")
