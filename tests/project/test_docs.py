"""The commands that the docs show, and installing as the README says."""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest
from support import BLOCK, ROOT, SHIP

from truebar.cli.commands import parser
from truebar.errors import Problems
from truebar.files import yaml12
from truebar.suite.schema import Config

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCKS = re.compile(r"(?:(Save as|Add to) `(\S+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)


def follow(page, folder):
    """Do as the page says. A command exits 0 unless its comment gives another code."""
    printed = ""
    for verb, name, language, body in BLOCKS.findall(page.read_text(encoding="utf-8")):
        if verb:
            folder.write(name, ((folder.read(name) if verb == "Add to" else "") + body).encode())
        for line in body.splitlines() if language == "sh" else ():
            if line.startswith("truebar "):
                done = folder.cli(*shlex.split(line, comments=True)[1:])
                assert done.code == int((re.findall(r"# exit (\d)", line) or [0])[0]), f"{line}\n{done.text}"
                printed += done.out + done.err
    return printed


def test_the_readme(suite):
    suite.write("agent.py", "def answer(text): return 'yes'")
    suite.write("cases.csv", "input,expected\nWell?,yes")
    printed = follow(ROOT / "README.md", suite)
    shown = re.search(r"```text\n.*?\n(.*?)```", PAGES[0].read_text(encoding="utf-8"), re.DOTALL)[1]
    assert shown in re.sub(r"(?<=truebar report )[0-9a-f]{6}", "a2bc9b", printed)  # the end of the run's id


def test_the_tutorial(suite):
    printed = follow(ROOT / "docs/tutorial.md", suite)
    assert ("the agent: shop/agent.py" in printed, "def create_refund(order: str, cents: int)" in printed) == (
        True,
        True,
    )
    assert "Real money" not in printed


def test_a_sets_first_year(suite):
    printed = follow(ROOT / "docs/sets.md", suite)
    assert re.search(r"Version 1 +100% .*Version 2 +75% ", printed, re.DOTALL)
    assert "case saturday retired" in printed


def test_improving_a_rubric(suite):
    printed = " ".join(follow(ROOT / "docs/rubric.md", suite).split())
    assert re.search(r"You were careless.*cannot prove it.*Needs 5 more failing outputs.* PROVEN .* SHIP ", printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_command_parses_each_yaml_block_reads_and_each_link_leads_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for line in re.findall(r"^(?: +- run: )?truebar (.*)", text, re.MULTILINE):
        assert parser().parse_args(shlex.split(line, comments=True)).call
    for *_, language, body in BLOCKS.findall(text):
        assert language != "yaml" or yaml12.parse(body, page.name, Problems())
    for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], anchor


def test_every_setting_and_extra_is_documented():
    suites, commands = ((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("suites.md", "commands.md"))
    assert [key for key in Config.__struct_fields__ if f"`{key}`" not in suites] == []
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert [extra for extra in extras if f"`{extra}`" not in commands] == []


def test_a_built_wheel_holds_all_that_it_needs(tmp_path):
    def run(*command, cwd=tmp_path):
        return subprocess.run([sys.executable, *command], cwd=cwd, capture_output=True, text=True, check=False)

    assert run("-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT).returncode == 0
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path, "zip")
    assert run("-c", "import truebar; print(truebar.__file__)").stdout.startswith(str(tmp_path))
    for example, code in (("refunds", BLOCK), ("support", SHIP), ("marketplace", SHIP)):
        assert run("-m", "truebar", "init", example, "--example", example).returncode == 0
        assert run("-m", "truebar", "run", "--suite", example, "--html", "page.html").returncode == code
