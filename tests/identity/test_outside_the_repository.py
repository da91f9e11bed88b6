"""An agent's source and data are its own wherever they lie, and the machine's files are not."""

import sys

import pytest
from support import COVERED, OK_CASE, SHIP, Folder

SITE = "import os, site; site.addsitedir(os.path.dirname(__file__))"
# As setuptools does it for a package that is not under src/.
FINDER = """
import importlib.machinery, sys
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return importlib.machinery.PathFinder.find_spec(name, [{!r}]) if name == "shopcore" else None
def install():
    if Finder not in sys.meta_path: sys.meta_path.append(Finder)
"""
PACKAGE = {
    "shopcore/__init__.py": """
        import pathlib
        PROMPT = pathlib.Path(__file__).with_name("system.txt").read_text()
        def rarely(): import shopcore.late
    """,
    "shopcore/system.txt": "ok",
    "shopcore/late.py": "",
    "shopcore/unused.py": "",
}


def signed(suite, env=None):
    suite.git("init")
    suite.commit()
    for words in (["freeze"], ["run"], ["sign", "--by", "owner"], ["status"]):
        done = suite.cli(*words, env=env)
        assert done.code == SHIP, done.text
    record = "".join(file.read_text() for file in suite.in_record("sign-offs"))
    assert suite.path.parent.name not in record
    return suite


def changed(suite, env=None):
    return suite.cli("status", "--json", env=env).data["changed"]


def environment(folder, files):
    """The variables of a Python that has these files installed."""
    site = Folder(folder / "site-packages")
    for name, text in (files | {"sitecustomize.py": SITE}).items():
        site.write(name, text)
    return {"PYTHONPATH": ":".join([str(site.path), *sys.path])}


def editable(tmp_path, place, style="path"):
    library = Folder(tmp_path / place)
    for name, text in PACKAGE.items():
        library.write(name, text)
    files = {"shopcore.pth": str(library.path)}
    if style == "finder":
        files = {
            "shopcore.pth": "import __editable___shopcore as finder; finder.install()",
            "__editable___shopcore.py": FINDER.format(str(library.path)),
        }
    return library, environment(tmp_path / f"{place}-env", files)


@pytest.mark.parametrize("style", ["path", "finder"])
def test_an_editable_package_counts_by_its_name_wherever_it_is_installed(suite, tmp_path, style):
    library, env = editable(tmp_path, "library", style)
    signed(suite.make(OK_CASE, "import shopcore\ndef agent(text): return shopcore.PROMPT", **COVERED), env)
    library.write("shopcore/unused.py", "X = 1")
    assert changed(suite, env) == []
    assert changed(suite, editable(tmp_path, "deep/down/checkout")[1]) == []
    assert changed(suite, environment(tmp_path / "from-a-wheel", PACKAGE)) == []
    for name in ("shopcore/__init__.py", "shopcore/system.txt", "shopcore/late.py"):
        library.write(name, "# other")
        assert changed(suite, env) == [f"the agent: package:{name}"]
        library.write(name, PACKAGE[name])


@pytest.mark.parametrize("how", ["a stand-in imports it first", "a command"])
def test_an_editable_package_counts_though_the_agent_was_not_seen_to_import_it(suite, tmp_path, how):
    library, env = editable(tmp_path, "library")
    tools = "import shopcore, truebar\n@truebar.tool\ndef look(): ..."
    suite.make(OK_CASE, "import shopcore\ndef agent(text): look(); return 'ok'", tools, **COVERED)
    if how == "a command":
        suite.make(OK_CASE, "import shopcore\nprint('ok')", **COVERED)
        suite.configure(agent={"command": [sys.executable, "agent.py"]})
    signed(suite, env)
    library.write("shopcore/__init__.py", "# other")
    assert changed(suite, env) == ["the agent: package:shopcore/__init__.py"]


def test_a_sibling_folder_counts_and_is_the_same_in_another_place(tmp_path):
    agent = """
        import os, sys, dotenv, jinja2
        sys.path.insert(0, "../core")
        import core
        dotenv.load_dotenv("../core/.env")
        def agent(text):
            jinja2.Environment(loader=jinja2.FileSystemLoader("../core/templates")).get_template("tone.j2")
            os.path.exists("../core/override.txt"), os.listdir("../core/skills")
            return open("../core/prompt.txt").read()
    """
    laptop = Folder(tmp_path / "laptop")
    files = {"core.py": "", "prompt.txt": "ok", "templates/tone.j2": "", "skills/a.md": "", ".env": "TONE=kind"}
    for name, text in files.items():
        laptop.write(f"core/{name}", text)
    signed(Folder(laptop.path / "suite").make(OK_CASE, agent, **COVERED))
    ci = Folder(laptop.path.rename(Folder(tmp_path / "ci/builds").path / "shop"))
    suite = Folder(ci.path / "suite")
    ci.write("core/notes.txt", "")
    assert changed(suite) == []
    ci.write("core/.env", "TONE=curt")
    ci.write("core/skills/b.md", "")
    assert changed(suite) == ["the agent: $TONE, ../core/skills/*"]
    ci.write("core/.env", "TONE=kind")
    (ci.path / "core/skills/b.md").unlink()
    names = ["core/core.py", "core/override.txt", "core/prompt.txt", "core/templates/tone.j2"]
    for name in names:
        ci.write(name, "# other")
    assert changed(suite) == ["the agent: " + ", ".join(f"../{name}" for name in names)]


def test_any_other_outside_file_counts_only_if_it_is_watched(suite, tmp_path):
    """It may be the weather, and a change of that must not make the agent another one."""
    Folder(tmp_path).write("weather.txt", "fair")
    signed(suite.make(OK_CASE, "def agent(text): return open('../weather.txt').read() and 'ok'", **COVERED))
    Folder(tmp_path).write("weather.txt", "foul")
    assert changed(suite) == []
    suite.configure(watch=["../weather.txt"])
    assert changed(suite) == ["the agent: ../weather.txt"]


def test_the_files_of_the_machine_do_not_count(suite, tmp_path):
    theirs = ["home/.aws/config", "home/.netrc", "certs/ca.pem", "keys/service-account.json", "model-cache/a.bin"]
    theirs += ["scratch/left.txt", "google.json", "home/nltk_data/words.txt"]
    for name in [*theirs, "neighbour.py"]:
        Folder(tmp_path).write(name, "x = 1")
    agent = f"""
        import importlib, mimetypes, os, ssl, subprocess, sys, tempfile, zoneinfo, dotenv
        sys.path.append(os.path.abspath(".."))
        import neighbour
        def agent(text):
            mimetypes.init(), ssl.create_default_context(), zoneinfo.available_timezones(), dotenv.find_dotenv()
            for name in ["/etc/hosts", "/proc/self/status", os.devnull, *("../" + name for name in {theirs})]:
                if os.path.exists(name): open(name).close()
            with tempfile.TemporaryDirectory(prefix="shop", dir="..") as made:
                with open(made + "/generated.py", "w") as file: file.write("X = 1")
                sys.path.append(os.path.abspath(made)), importlib.import_module("generated")
                os.link(made + "/generated.py", made + "/by-a-program.txt"), open(made + "/by-a-program.txt").close()
            return "ok"
    """
    env = {"TMPDIR": str(tmp_path / "scratch"), "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "google.json")}
    signed(suite.make(OK_CASE, agent, **COVERED), env)
    names = suite.cli("status", "--json").data["sign_off"]["agent"]["files"]
    assert [name for name in names if name.startswith(("..", "/", "~", "package:"))] == ["../neighbour.py"]
