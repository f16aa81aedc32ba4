"""A server with an agent, its owner and a channel."""

from base64 import b64encode
from dataclasses import replace
from itertools import count

from culture.protocol.extensions import ATTEMPT, REPLY, STATE, WORK
from culture.protocol.message import Message
from culture.protocol.work import (
    Activity,
    ApprovalReport,
    Kind,
    RequestReport,
    State,
    StatusReport,
    Verdict,
    data_in,
    data_tag,
    type_name,
)
from culture.testing.lines import PASSWORD
from tests.server.case import HISTORY, ServerCase

CAPS = (*HISTORY, WORK, "draft/message-redaction")
STATUS = StatusReport(Activity.IDLE, "idle", owners=("spark-ori",), pid=7)


def line(command, *params, tags):
    return Message(command, params, tags).encode().decode()


def rows_in(lines, command):
    return [data_in(each.tags) for each in lines if each.command == command]


class WorkCase(ServerCase):
    """``ori`` owns the agent ``ada``, and ``bob`` does not. All three are in #general."""

    def setUp(self):
        super().setUp()
        self.serials, self.numbers = count(1), count(1)
        self.network.add_account("ada", agent=True)
        self.ada = self.daemon("first")
        self.ada.send("JOIN #general")
        self.ori, self.bob = self.person("ori", "#general"), self.person("bob", "#general")
        self.report(STATUS)

    def person(self, nick, join=""):
        return self.client(nick, account=True, caps=CAPS, join=join)

    def announce(self, instance, nick="ada", address="127.0.0.1"):
        """A connection that has logged in and sent DAEMON, and has not registered."""
        client = self.network.connection(address)
        login = b64encode(f"\0{nick}\0{PASSWORD}".encode()).decode()
        client.ask(f"CAP REQ :sasl {' '.join(CAPS)}", "AUTHENTICATE PLAIN", f"AUTHENTICATE {login}")
        client.take()
        client.send(f"DAEMON {instance}")
        return client

    def daemon(self, instance, nick="ada"):
        client = self.announce(instance, nick)
        [client.last_report] = rows_in(client.take(), "DAEMON")
        client.ask(f"NICK {nick}", f"USER {nick} 0 * :{nick}", "CAP END")
        return client

    def say(self, client, target, text="please", command="PRIVMSG", tags=None):
        """The msgid."""
        [echo] = client.ask(line(command, target, text, tags=tags or {}))
        return echo.tags["msgid"]

    def send_report(self, record, agent=None):
        tags = {"label": "r", **data_tag(record)}
        [answer] = (agent or self.ada).ask(line("REPORT", type_name(record), tags=tags))
        return answer

    def report(self, record, agent=None, **changes):
        """With the next serial, unless ``changes`` gives one."""
        if hasattr(record, "serial"):
            record = replace(record, **{"serial": next(self.serials), **changes})
        self.assertEqual(self.send_report(record, agent).command, "ACK")
        return record

    def request(self, asker=None, target="#general", text="please", **fields):
        """Say something, and have the agent report it as a request."""
        msgid = self.say(asker or self.bob, target, text)
        kind = Kind.MENTION if target.startswith("#") else Kind.DM
        record = RequestReport(msgid, next(self.numbers), kind, target, State.QUEUED)
        return self.report(record, **fields)

    def poll(self, target="#general", **fields):
        number = next(self.numbers)
        record = RequestReport(f"poll-{number}", number, Kind.POLL, target, State.WORKING)
        return self.report(record, **fields)

    def approval(self, request, id="a1"):
        return self.report(ApprovalReport(id, request.msgid, Verdict.OPEN, "rm -r build", 11))

    def end(self, request, state="done", attempt=1, command="PRIVMSG", target="#general"):
        tags = {REPLY: request.msgid, STATE: state, ATTEMPT: str(attempt)}
        return self.say(self.ada, target, "It is over", command, tags)

    def rows(self, client, command):
        lines = client.ask(command)
        verb = command.split()[0]
        self.assertEqual(lines[-1].command, f"{verb}END", lines)
        return rows_in(lines, verb.removesuffix("S"))

    def listed(self, client, options=""):
        return [row["number"] for row in self.rows(client, f"REQUESTS {options}")]

    def row(self, client=None):
        [row] = self.rows(client or self.ori, "REQUESTS")
        return row

    def pages(self, client, command):
        pages, cursor = [], ""
        while cursor != " cursor=*":
            lines = client.ask(command + cursor)
            pages.append(rows_in(lines, command.split()[0].removesuffix("S")))
            cursor = f" cursor={lines[-1].params[0]}"
        return pages

    def assertFields(self, row, **expected):
        self.assertEqual({key: row[key] for key in expected}, expected)
