from twisted.trial.unittest import TestCase

from culture.testing import programs
from culture.testing.contract import RunnerContract


class ClaudeContractTests(RunnerContract, TestCase):
    program = staticmethod(programs.claude)
    missing_program = {"claude_command": "/no-such-program"}
    can_steer = True
    # It tells a subscriber, but not the holder of an API key.
    tells_reset_time = False
