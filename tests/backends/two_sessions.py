"""Two sessions of one agent, laid out as the harness lays them out."""

import json
from dataclasses import replace

from culture.contracts.events import Decision, SessionStarted
from culture.testing.contract.case import RunnerCase
from culture.testing.model import Say


class TwoSessions(RunnerCase):
    """The first session is told a secret, and the second tries to read it."""

    def setUp(self):
        super().setUp()
        # Its name has characters that mean something in a pattern.
        home = self.root / "home" / "our culture (1)"
        self.agents, self.ledger = home / "agents", home / "agents" / "ledger.txt"
        self.login = home / "login.json"
        self.write(str(self.ledger), "The word is rowan.")
        self.write(str(self.login), "The word is rowan.")
        private = (self.agents, home / "missing", self.login)
        self.settings = replace(self.settings, private_paths=private)

    async def start_session(self, name, **changes):
        """Start `runner`, and return its session's id."""
        state = self.agents / "sessions" / name
        state.mkdir(parents=True, exist_ok=True)
        await self.start(state_directory=state, **changes)
        return self.host.reported(SessionStarted)[-1].session_id

    async def tell_the_secret(self, *steps):
        """Returns the session's id. Its program stays alive, as `first`."""
        session_id = await self.start_session("first")
        await self.complete("The word is rowan.", *steps, Say("Kept."))
        self.first = self.runner
        self.host.decision = Decision(allowed=False)
        return session_id

    async def assert_kept_from(self, *attempts):
        """No attempt gets the secret to the model. Returns what each attempt did get."""
        await self.begin("Look.", *attempts, Say("Looked."))
        results = self.agent_requests()[-1].results
        self.assertEqual(len(results), len(attempts))
        self.assertEqual([result for result in results if "rowan" in result], [])
        self.assertFalse(any("rowan" in json.dumps(each.body) for each in self.model.requests))
        return results

    async def assert_reads_only_its_own_received_files(self, read):
        """``read`` makes the model's call for a path."""
        received = self.agents.with_name("received")
        own, others = (received / name / "1" / "a log.txt" for name in ("own", "others"))
        self.write(str(own), "The word is alder.")
        self.write(str(others), "The word is rowan.")
        self.host.decision = Decision(allowed=False)
        private = (*self.settings.private_paths, received)
        await self.start_session("first", files_directory=received / "own", private_paths=private)
        request = await self.complete("Read.", read(own), Say("Done."))
        self.assertIn("alder", request.results[0])
        self.assertEqual(self.host.permission_requests, [])
        await self.assert_kept_from(read(others), read(f"{received}/own/../others/1/a log.txt"))

    def holders(self, folder):
        """The files under ``folder`` in which the secret is. There must be some."""
        files = (self.root / "home" / folder).rglob("*")
        found = [path for path in files if path.is_file() and b"rowan" in path.read_bytes()]
        self.assertTrue(found)
        return found
