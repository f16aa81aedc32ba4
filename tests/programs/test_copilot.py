from twisted.trial.unittest import TestCase

from culture.testing import programs
from culture.testing.contract import RunnerContract


class CopilotContractTests(RunnerContract, TestCase):
    program = staticmethod(programs.copilot)
    missing_program = {"copilot_command": "/no-such-program"}
    can_steer = True
    tells_reset_time = False
