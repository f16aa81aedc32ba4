"""Bots and #system on linked servers."""

from dataclasses import replace
from itertools import cycle, islice

from culture.config.machine import SYSTEM_BOTS, SystemBot
from tests.server.bots.case import events, on_event
from tests.server.case import texts
from tests.server.federation.case import DirectCase


class LinkedTests(DirectCase):
    def machine(self, *arguments):
        system_bots = dict.fromkeys(SYSTEM_BOTS, SystemBot())
        return replace(super().machine(*arguments), system_bots=system_bots)

    def write_bot(self, server, name, definition):
        folder = self.root / server / "bots" / name
        folder.mkdir(parents=True)
        (folder / "bot.yaml").write_text(definition)

    async def test_a_follow_on_event_triggers_a_bot_on_another_server(self):
        fires = {"type": "asked", "data": {"by": "{{ event.nick }}"}}
        self.write_bot("spark", "ear", on_event("data.text == 'go'", fires_event=fires))
        answer = on_event("type == 'asked'", channels="ops", template="Going, {event.data.by}")
        self.write_bot("thor", "mouth", answer)
        alice, bob = await self.pair()
        await self.do(bob, "PRIVMSG #ops :go")
        line = await alice.expect("PRIVMSG", "Going, thor-bob")
        self.assertEqual((line.source, line.tags["bot"]), ("thor-mouth!bot@thor", ""))

    async def test_a_restricted_server_triggers_no_bot(self):
        self.write_bot("spark", "echo", on_event("type == 'message'", template="{event.nick}"))
        alice, bob = await self.pair(restricted=True)
        for client, peer in ((alice, "thor"), (bob, "spark")):
            await self.do(client, f"MODE #ops +S {peer}")
        await self.do(bob, "PRIVMSG #ops :from afar")
        await self.do(alice, "PRIVMSG #ops :from here")
        spoken = [text for text in await self.history(alice) if not text.startswith("Welcome")]
        self.assertEqual(spoken, ["from afar", "from here", "spark-alice"])

    async def test_each_server_writes_its_own_system_channel_and_greets_its_own_people(self):
        alice, bob = await self.pair()
        await self.do(bob, "JOIN #system")
        await self.do(alice, "JOIN #system")
        self.cut()
        await alice.expect("PRIVMSG", "Unlinked")
        await alice.ask()
        lines = await alice.ask("CHATHISTORY LATEST #system * 100")
        shown = [(each["type"], each["nick"], each["channel"]) for each in events(lines)]
        self.assertEqual(shown.count(("user.join", "thor-bob", "#ops")), 1)
        self.assertNotIn(("server.wake", "thor", None), shown)
        links = [
            (each["type"], each["data"]["peer"])
            for each in events(lines)
            if each["type"].endswith("link")
        ]
        # On real sockets a link can come back for a moment, but each change is told once.
        by_turns = cycle([("server.link", "thor"), ("server.unlink", "thor")])
        self.assertEqual(links, list(islice(by_turns, max(2, len(links)))))
        greetings = texts(await alice.ask("CHATHISTORY LATEST #ops * 100"))
        self.assertEqual(sum("thor-bob" in text for text in greetings), 1)
