import os
import shutil

import pytest
from backend import Backend
from hypothesis import settings
from scripted_server import Server
from support import Folder, lacking

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")
for variable in ("GITHUB_STEP_SUMMARY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
    os.environ.pop(variable, None)
# Every server here is on loopback, and no library is to look for another.
for variable in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[variable]
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "AGNO_TELEMETRY": "false", "HF_HUB_OFFLINE": "1"}
os.environ["COLUMNS"] = "100"  # so that wrapping does not depend on the terminal that runs the tests


@pytest.fixture
def suite(tmp_path):
    return Folder(tmp_path / "suite")


@pytest.fixture
def example(tmp_path):
    folder = Folder(tmp_path / "example")
    assert folder.cli("init").code == 0
    return folder


@pytest.fixture
def server():
    with Server() as running:
        yield running
        running.shutdown()


@pytest.fixture
def backend():
    with Backend() as running:
        yield running
        running.shutdown()


@pytest.fixture(scope="module")
def chromium():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        lacking("Chromium is not on PATH, and CHROMIUM is not set")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture
def page(chromium):
    """A tab in which any script error or refusal by the page's own policy fails the test."""
    with chromium.new_context() as context:
        tab, troubles = context.new_page(), []
        tab.on("pageerror", troubles.append)
        tab.on("console", lambda message: message.type == "error" and troubles.append(message.text))
        yield tab
        assert [one for one in troubles if "status of 400" not in str(one)] == []  # a form that was refused
