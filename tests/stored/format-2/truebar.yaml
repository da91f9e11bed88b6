name: stored
agent: agent.py:answer
tools: tools.py
cases: cases.yaml
trials: 2
judge: {model: "judge.py:decide", rubric: rubric.yaml}
gate: {min_pass_rate: 0.8}
coverage: {not_tested: [anything real]}
requires: [lock, baseline]
