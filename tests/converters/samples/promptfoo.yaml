tests:
  - description: A broken item is paid back.
    vars: {ticket: The kettle leaks.}
    assert:
      - {type: equals, value: refund}
