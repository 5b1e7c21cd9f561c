import html
import json
import os
import re
import shutil
import subprocess

import pytest

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync"]


@pytest.fixture
def browse(tmp_path):
    """Opens a page, runs a script that uses it as a reader would, and returns the script's `seen`."""
    if not BROWSER:
        pytest.skip("no Chromium on the PATH")

    def run(page, script):
        reader = f"<script>{script}\ndocument.title = JSON.stringify(seen);</script>"
        page.write_text(page.read_text("utf-8").replace("</body>", reader), "utf-8")
        flags = [*FLAGS, f"--user-data-dir={tmp_path / 'profile'}"]
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            flags.append("--no-sandbox")  # Chromium will not start as root otherwise
        shown = subprocess.run(
            [BROWSER, *flags, "--dump-dom", page.as_uri()], capture_output=True, timeout=120
        )
        return json.loads(html.unescape(re.search("<title>(.*?)</title>", shown.stdout.decode())[1]))

    return run
