"""What a plain run must not pay for."""

import importlib
import subprocess
import sys

from support import ROOT


def test_a_plain_run_imports_nothing_heavy(tmp_path):
    (tmp_path / "truebar.yaml").write_text("{agent: 'agent.py:agent', cases: cases.yaml}")
    (tmp_path / "cases.yaml").write_text("- {input: x, expect: {output: x}}")
    (tmp_path / "agent.py").write_text("def agent(text): return text")
    program = "import sys, truebar; assert truebar.run(); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    heavy = {"numpy", "rich", "jinja2", "tornado", "regex", "fsspec", "xml", "configparser", "tomllib", "difflib"}
    assert heavy.isdisjoint(done.stdout.split())


def test_every_pattern_that_is_put_off_compiles():
    files = [file for file in (ROOT / "src/truebar").rglob("*.py") if b"= lazy_regex(" in file.read_bytes()]
    modules = [
        importlib.import_module(".".join(file.relative_to(ROOT / "src").with_suffix("").parts)) for file in files
    ]
    patterns = [one for module in modules for one in vars(module).values() if type(one).__name__ == "_Uncompiled"]
    assert len(patterns) >= len(files) > 0
    assert all(pattern.groups >= 0 for pattern in patterns)
