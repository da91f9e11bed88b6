"""Which of its project's files an agent can reach, found without running it."""

import pytest

from truebar.identity.imports import with_imports


def reached(folder, source):
    (agent := folder / "agent.py").write_text(source)
    return {file.relative_to(folder).as_posix() for file in with_imports(agent, folder) - {agent}}


@pytest.mark.parametrize(
    "source",
    [
        "class A:\n    async def f():\n        async with x:\n            import helper",
        "try: pass\nexcept E: import helper",
        "try: pass\nexcept* E: import helper",
        "try: pass\nfinally: import helper",
        "if x: pass\nelif y: pass\nelse: import helper",
        "for x in y: pass\nelse: import helper",
        "match x:\n    case 1: from helper import name",
    ],
)
def test_an_import_is_found_in_any_block(tmp_path, source):
    (tmp_path / "helper.py").write_text("")
    assert reached(tmp_path, source) == {"helper.py"}


def test_a_later_search_sees_files_that_have_come_or_changed(tmp_path):
    assert reached(tmp_path, "from app.parts import one") == set()
    (tmp_path / "app/parts").mkdir(parents=True)
    (tmp_path / "app/parts/one.py").write_text("from . import two")
    assert reached(tmp_path, "from app.parts import one") == {"app/parts/one.py"}
    (tmp_path / "app/parts/two.py").write_text("")
    assert reached(tmp_path, "from app.parts import one") == {"app/parts/one.py", "app/parts/two.py"}
    (tmp_path / "app/parts/one.py").write_text("from . import six")
    assert reached(tmp_path, "from app.parts import one") == {"app/parts/one.py"}
