"""Random modes, joins, messages and splits on three servers, against a model of who was in."""

import os
from dataclasses import dataclass, field
from itertools import combinations, count
from random import Random

from twisted.internet.defer import fail
from twisted.internet.error import ConnectionRefusedError

from culture.server.federation.lineage import Lineage
from culture.server.federation.receiving.channel_gate import ChannelGate
from culture.server.store import scopes
from tests.server.case import texts
from tests.server.federation.case import CAPS
from tests.server.federation.memory import MemoryCase

SERVERS = ("odin", "spark", "thor")
SEEDS = int(os.environ.get("CULTURE_SEEDS", "4"))
STEPS = 60
MODES = ("+i", "-i", "-i", "+s", "-s", "+k one", "+k two", "-k *")


@dataclass(eq=False)
class Person:
    nick: str
    server: str
    client: object
    guest: bool
    stay: int | None = None  # Counts unbroken stays in the channel. None while outside.
    heard: list = field(default_factory=list)
    read: set = field(default_factory=set)


class Path:
    """The way between two servers, as an endpoint."""

    def __init__(self, network):
        self.network, self.up, self.wire = network, True, None

    def connect(self, factory):
        if not self.up:
            return fail(ConnectionRefusedError())
        connected = self.network.connect(factory)
        self.wire = self.network.wires[-1]
        return connected


class Play:
    """
    The model sees only what clients are shown, and which paths are up.

    A server knows who is in on each server that it reaches, and remembers the rest as it last
    knew them. A private message may go to those that its server knew to be in. It must go to
    those of them who stay, except to guests who were across a split when the channel was closed.
    """

    def __init__(self, case, seed):
        self.random, self.numbers, self.moves = Random(seed), count(), [f"seed {seed}"]
        self.servers = {n: case.serve(n, *(o for o in SERVERS if o != n)) for n in SERVERS}
        self.paths = {pair: Path(self.servers[pair[1]]) for pair in combinations(SERVERS, 2)}
        for (caller, callee), path in self.paths.items():
            case.dial(self.servers[caller], self.servers[callee], path)
        self.people, self.keepers = [], {}
        for name, server in self.servers.items():
            for nick in ("op", "ann", "guest"):
                client = server.client(nick, account=nick != "guest", caps=CAPS)
                self.people.append(Person(f"{name}-{nick}", name, client, nick == "guest"))
            self.keepers[name] = self.people[-3]
            self.keepers[name].client.send("JOIN #c")
            self.keepers[SERVERS[0]].client.send(f"MODE #c +o {name}-op")
        self.others = [each for each in self.people if each not in self.keepers.values()]
        self.modes = {name: set() for name in SERVERS}
        self.known = {name: {} for name in SERVERS}  # Each one's stay, or None if in doubt.
        self.may, self.must = {}, {}
        self.observe()

    def run(self):
        moves = [self.say] * 5 + [self.join] * 4 + [self.mode] * 3 + [self.toggle] * 3
        for _ in range(STEPS):
            self.random.choice([*moves, self.part, self.ban, self.read])()
            self.observe()
        for pair in self.paths:
            self.heal(pair)
            self.observe()
        for person in self.people:
            self.read(person)
        faults = self.faults()
        for person in self.others:  # Those who come last must not find more in history.
            self.send(self.keepers[person.server], f"INVITE {person.nick} #c")
            self.send(person, "JOIN #c")
            self.read(person)
        return faults or self.faults()

    def faults(self):
        faults = []
        for person in self.people:
            for text in {*person.heard, *person.read} & self.may.keys():
                if person not in self.may[text]:
                    faults.append(f"leak: {person.nick} got {text}")
            for text, stays in self.must.items():
                stayed = person.stay is not None and stays.get(person) == person.stay
                if stayed and (person.heard.count(text) != 1 or text not in person.read):
                    faults.append(f"loss: {person.nick} lacks {text}")
        return faults

    def send(self, person, line):
        self.moves.append(f"{person.nick}: {line}")
        person.client.send(line)

    def say(self):
        speaker = self.random.choice(list(self.keepers.values()))
        text, known = f"m{next(self.numbers)}", self.known[speaker.server]
        if self.modes[speaker.server]:
            self.may[text] = set(known)
        self.must[text] = dict(known)
        self.send(speaker, f"PRIVMSG #c :{text}")

    def join(self):
        self.send(self.random.choice(self.others), f"JOIN #c {self.random.choice(['one', 'two'])}")

    def part(self):
        self.send(self.random.choice(self.others), "PART #c")

    def mode(self, change=None):
        keeper = self.random.choice(list(self.keepers.values()))
        self.send(keeper, f"MODE #c {change or self.random.choice(MODES)}")

    def ban(self):
        self.mode(f"{self.random.choice('++-')}b {self.random.choice(self.others).nick}!*@*")

    def read(self, person=None):
        person = person or self.random.choice(self.others)
        self.observe()
        person.read |= set(texts(person.client.ask("CHATHISTORY LATEST #c * 1000")))

    def toggle(self):
        pair = self.random.choice(list(self.paths))
        path = self.paths[pair]
        if not path.up:
            self.heal(pair)
            return
        path.up, path.wire.stalled = False, self.random.random() < 0.3
        self.moves.append(f"{'stall' if path.wire.stalled else 'cut'} {pair}")
        if not path.wire.stalled:
            path.wire.cut()
        path.network.pump()

    def heal(self, pair):
        self.moves.append(f"heal {pair}")
        path = self.paths[pair]
        path.up, path.wire.stalled = True, False
        path.network.advance(11)

    def observe(self):
        for person in self.people:
            for line in person.client.take():
                if line.command == "PRIVMSG":
                    person.heard.append(line.params[1])
                elif line.command == "MODE" and person in self.keepers.values():
                    self.see_mode(person.server, line.params[1])
                elif line.command == "KICK" and line.params[1] == person.nick:
                    person.stay = None
                elif line.command in ("JOIN", "PART") and line.source.startswith(person.nick):
                    person.stay = next(self.numbers) if line.command == "JOIN" else None
        for name, known in self.known.items():
            for person in self.people:
                if person.server == name or self.paths[tuple(sorted((name, person.server)))].up:
                    known.pop(person, None)
                    known.update({} if person.stay is None else {person: person.stay})

    def see_mode(self, server, change):
        modes, known = self.modes[server], self.known[server]
        if change[0] == "-":
            modes.discard(change[1])
        elif change[1] in "iks":
            if not modes:
                known.update({person: None for person in known if person.guest})
            modes.add(change[1])


class PrivacyModelTests(MemoryCase):
    def play(self, seed):
        self.setUp()
        play = Play(self, seed)
        faults = play.run()
        for server in play.servers.values():
            server.stop()
        return faults, play.moves

    def test_a_private_message_goes_to_all_who_were_in_and_to_nobody_else(self):
        for seed in range(SEEDS):
            faults, moves = self.play(seed)
            self.assertFalse(faults, "\n".join([*faults, *moves]))

    def assertFinds(self, kind):
        self.assertTrue(any(kind in str(self.play(seed)[0]) for seed in range(40)))

    def test_the_model_finds_a_leak_if_a_message_names_no_readers(self):
        self.patch(ChannelGate, "readers", lambda *_: None)
        self.assertFinds("leak")

    def test_the_model_finds_a_leak_if_history_goes_by_arrival_alone(self):
        self.patch(scopes, "_for_seat", lambda scope, *_: scope)
        self.assertFinds("leak")

    def test_the_model_finds_a_loss_if_guests_are_forgotten_in_a_split(self):
        self.patch(Lineage, "guests", lambda *_: [])
        self.assertFinds("loss")
