import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

PATIENCE = 180  # seconds
OFFLINE = (
    "--LabApp.news_url=None",
    "--LabApp.extension_manager=readonly",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
)


@pytest.fixture
def lab(browser, tmp_path_factory):
    """`lab(folder, notebook)` runs a notebook in JupyterLab, on loopback, and gives the page."""
    pytest.importorskip("jupyterlab")

    def start(folder, notebook):
        private, token = tmp_path_factory.mktemp("jupyter"), secrets.token_hex()
        folders = {f"JUPYTER_{name}_DIR": str(private / name) for name in ("CONFIG", "DATA", "RUNTIME")}
        command = [
            sys.executable,
            "-m",
            "jupyterlab",
            "--no-browser",
            "--allow-root",
            "--expose-app-in-browser",
        ]
        command += ["--ip=127.0.0.1", "--port=0", *OFFLINE]
        environment = os.environ | folders | {"JUPYTER_TOKEN": token}
        server = stack.enter_context(subprocess.Popen(command, cwd=folder, env=environment))
        stack.callback(server.terminate)
        deadline = time.monotonic() + PATIENCE
        while not list(private.glob("RUNTIME/jpserver-*.html")):
            assert server.poll() is None and time.monotonic() < deadline
            time.sleep(0.2)
        port = json.loads(next(private.glob("RUNTIME/jpserver-*.json")).read_text())["port"]
        page = browser.new_page(viewport={"width": 1400, "height": 1100})
        stack.callback(page.close)
        page.set_default_timeout(PATIENCE * 1000)
        page.goto(f"http://127.0.0.1:{port}/lab/tree/{notebook}?token={token}")
        page.get_by_text("| Idle").wait_for()
        page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        return page

    with ExitStack() as stack:
        yield start
