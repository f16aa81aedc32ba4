from twisted.trial.unittest import TestCase

from culture.testing import contract
from culture.testing.rpc_programs import gemini


class GeminiContractTests(contract.RunnerContract, TestCase):
    program = staticmethod(gemini)
    missing_program = {"acp_command": "/no-such-program"}
    tells_exit_status = False
    tells_reset_time = False
