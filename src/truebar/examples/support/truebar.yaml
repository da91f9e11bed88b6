# yaml-language-server: $schema=schemas/suite.json
name: support
agent: agent.py:answer
tools: stand_ins.py
setup: offline.py:each_trial    # starts the scripted stand-in model
cases: cases.yaml
prices: {scripted: {input: 0, output: 0}}

rules:
  - expect: {claims: [{when: {$contains: refunded}, needs: issue_refund}]}
    never: {calls: [{issue_refund: {cents: {$gte: 50001}}}]}

coverage:
  not_tested: [tickets about several orders]
