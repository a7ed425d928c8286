"""Finding and starting Chromium. Run as a script, it installs one if there is none."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

_NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


def find_chromium(playwright):
    """Return the Chromium on PATH, or else Playwright's own, or None."""
    own = playwright.chromium.executable_path
    return next(filter(None, map(shutil.which, _NAMES)), own if Path(own).exists() else None)


def launch_chromium(playwright):
    return playwright.chromium.launch(executable_path=find_chromium(playwright), args=_FLAGS)


def install_chromium():
    if shutil.which("apt-get") and os.geteuid() == 0:
        quietly = {"env": os.environ | {"DEBIAN_FRONTEND": "noninteractive"}, "check": False}
        subprocess.run(["apt-get", "-qq", "update"], **quietly)
        if not subprocess.run(["apt-get", "-qq", "install", "chromium"], **quietly).returncode:
            return
    subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=False)


if __name__ == "__main__":
    with sync_playwright() as playwright:
        if find_chromium(playwright) is None:
            install_chromium()
