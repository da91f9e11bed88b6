"""A short, seeded run of the release machine. benchmarks/sequences.py makes a long one."""

from hypothesis import HealthCheck, settings
from release_machine import ReleaseMachine

TestRandomWork = ReleaseMachine.TestCase
TestRandomWork.settings = settings(max_examples=20, stateful_step_count=15, suppress_health_check=list(HealthCheck))
