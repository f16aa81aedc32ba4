"""The example of docs/backends/writing.md works as a package of its own."""

from twisted.trial.unittest import SynchronousTestCase

from culture.contracts.discovery import installed_backends
from culture.testing.contract import RunnerContract
from culture.testing.requirements import require_extra
from tests.examples import WITH_FIXTURES, Project

OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir")


class ExampleTests(SynchronousTestCase):
    def setUp(self):
        require_extra("codex")
        self.assertNotIn("local", installed_backends())
        self.project = project = Project(self)
        project.extract("backends/writing.md", "source")
        source = project.root / "source"
        project.python("pip", "install", *OFFLINE, "--target", project.site, source)
        # Away from the source, so that only the installed plugin can be found.
        for tests in source.glob("test_*.py"):
            tests.rename(project.root / tests.name)

    def test_it_passes_the_contract(self):
        count = sum(name.startswith("test_") for name in dir(RunnerContract))
        printed = self.project.python("twisted.trial", "./test_local.py")
        self.assertIn(f"PASSED (successes={count})", printed)

    def test_an_agent_with_it_answers_under_pytest(self):
        self.assertIn(" 1 passed", self.project.python(*WITH_FIXTURES, "test_local_agent.py"))
