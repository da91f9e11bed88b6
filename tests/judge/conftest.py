import pytest
from labelled import RUBRIC, by_rubric


@pytest.fixture
def judged(suite, server):
    server.script = by_rubric
    suite.write("rubric.yaml", RUBRIC)
    cases = [{"id": f"c{n}", "input": f"good {n}"} for n in range(60)]
    return suite.make(cases, judge=server.settings() | {"rubric": "rubric.yaml"})
