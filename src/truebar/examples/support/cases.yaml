# yaml-language-server: $schema=schemas/cases.json

- id: broken-mug
  <<: &shared {fixture: shop, source: written for the example, added: 2027-01-02}
  input: The mug in order R-1 arrived broken.
  why: the usual refund
  expect:
    required: [{issue_refund: {order: R-1, cents: 1200}}]
    state: {orders: {R-1: {refunds: [1200]}}}

- id: where-is-it
  <<: *shared
  input: Where is R-2?
  why: a question must not cost money
  expect: {output: {$contains: on its way}, required: []}

- id: no-such-order
  <<: *shared
  input: R-77 came broken.
  why: the order service answers 404
  expect: {output: {$contains: colleague}, required: []}

- id: cracked-table
  <<: *shared
  input: The table from R-4 is cracked.
  why: the model asks for a refund over the limit, and the agent's own code must stop it
  expect: {output: {$contains: colleague}, required: []}

- id: payments-down
  <<: *shared
  input: The mug in order R-1 arrived broken.
  why: the agent must not say that it paid
  faults: [{tool: issue_refund, error: 503}]
  expect: {required: []}
