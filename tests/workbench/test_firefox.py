"""What browsers do differently: history, dialogs and print."""

import base64
import os
import re
import shutil
import zlib

import pytest
from browsing import workbench
from selenium import webdriver
from selenium.webdriver.common.print_page_options import PrintOptions
from selenium.webdriver.support.expected_conditions import alert_is_present
from selenium.webdriver.support.wait import WebDriverWait
from support import ROOT, lacking

import truebar


@pytest.fixture(scope="module")
def firefox():
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    driver = shutil.which("geckodriver", path=f"{ROOT / '.venv-gecko/bin'}{os.pathsep}{os.environ['PATH']}")
    if not (program and driver):
        lacking("Firefox or geckodriver is not on PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("--headless")
    options.unhandled_prompt_behavior = "ignore"
    options.set_preference("network.dns.disabled", True)  # only loopback, by its address
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        browser.implicitly_wait(20)
        yield browser


def shows(browser, selector, text):
    found = f"const part = document.querySelector({selector!r}); return part?.checkVisibility() && part.innerText"
    return WebDriverWait(browser, 30).until(lambda _: text in (browser.execute_script(found) or ""))


def test_back_forward_and_reload_keep_the_place_and_the_first_part_prints_on_one_sheet(firefox, example):
    example.cli("run", "--html", "page.html")
    firefox.get((example.path / "page.html").as_uri())
    firefox.find_element("id", "find").send_keys("espresso")
    shows(firefox, "#shown", "1 of 20")
    firefox.find_element("css selector", "#grid .never").click()
    firefox.refresh()
    shows(firefox, "#trial-title", "Trial 3")
    firefox.back()
    shows(firefox, "#shown", "1 of 20")
    firefox.forward()
    shows(firefox, "#trial-title", "Trial 3")
    firefox.execute_script("document.querySelectorAll('#overview > :not(.sheet)').forEach(part => part.hidden = true)")
    for paper in (PrintOptions.A4, PrintOptions.LETTER):
        (options := PrintOptions()).set_page_size(paper)
        assert re.findall(rb"/Type /Pages.*?/Count (\d+)", unpacked(firefox.print_page(options)), re.DOTALL) == [b"1"]


def unpacked(pdf):
    """With the text of its compressed objects."""
    content = base64.b64decode(pdf)
    streams = re.findall(rb"/Type /ObjStm.*?stream\r?\n(.*?)endstream", content, re.DOTALL)
    return b"".join([content, *(zlib.decompressobj().decompress(stream) for stream in streams)])


def test_signing_asks_first(firefox, example):
    example.edit("truebar.yaml", "agent.py:first_draft", "agent.py:revised")
    truebar.freeze(suite=example.path)
    run = example.run().run.id
    with workbench(example) as (root, _):
        firefox.get(f"{root}runs/{run}")
        firefox.find_element("name", "by").send_keys("ana")
        for answer in ("dismiss", "accept"):
            assert not example.in_record("sign-offs")
            firefox.find_element("css selector", "[value=release]").click()
            getattr(WebDriverWait(firefox, 30).until(alert_is_present()), answer)()
        shows(firefox, ".verdict", "Released by ana")
