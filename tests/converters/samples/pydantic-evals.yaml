cases:
  - name: kettle
    inputs: The kettle leaks.
    expected_output: refund
evaluators:
  - EqualsExpected
