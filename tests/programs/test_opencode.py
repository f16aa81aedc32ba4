from twisted.trial.unittest import TestCase

from culture.testing import contract
from culture.testing.rpc_programs import opencode


class OpenCodeContractTests(contract.RunnerContract, TestCase):
    program = staticmethod(opencode)
    missing_program = {"acp_command": "/no-such-program"}
