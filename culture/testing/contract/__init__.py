"""The tests that every backend passes. See docs/backends/writing.md."""

from culture.testing.contract.failures import FailureContract
from culture.testing.contract.interruptions import InterruptionContract
from culture.testing.contract.sessions import SessionContract
from culture.testing.contract.turns import TurnContract

__all__ = ["RunnerContract"]


class RunnerContract(TurnContract, InterruptionContract, SessionContract, FailureContract):
    """
    Mix in before trial's ``TestCase``, and set ``program`` and ``missing_program``.

    Programs are slow to start, so each test checks several things on one run.
    """
