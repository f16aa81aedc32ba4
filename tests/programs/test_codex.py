from twisted.trial.unittest import TestCase

from culture.testing import contract
from culture.testing.rpc_programs import codex


class CodexContractTests(contract.RunnerContract, TestCase):
    program = staticmethod(codex)
    missing_program = {"codex_command": "/no-such-program"}
    can_steer = True
