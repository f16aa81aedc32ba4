"""IRC lines: alone, and as commands to a server."""

import contextlib

from twisted.trial.unittest import SynchronousTestCase

from culture.protocol.framing import LineFramer
from culture.protocol.message import MalformedLine, Message
from culture.protocol.splitting import as_text, join_pieces, split_text
from tests.fuzz.target import Target, text_of
from tests.server.bots.case import BotCase
from tests.server.case import batch
from tests.server.work.case import WorkCase

# What a member of #ops might send. $id stands for the msgid that it saw last.
SCRIPTS = [
    "@+draft/reply=$id;+a=b\\sc\\:;label=x PRIVMSG #ops :hello @spark-bob\nNOTICE spark-bob :psst",
    "@+draft/react=x TAGMSG #ops\n@+typing=active TAGMSG spark-bob\nREDACT #ops $id :oops",
    "@+culture.dev/key=k;culture.dev/traceparent=00-1-2-01 PRIVMSG #ops :\x01ACTION waves\x01",
    "\n".join(batch("#ops", ["one", "+more", "", "two"], "@label=m")),
    "JOIN #a,#b key\nTOPIC #a :news\nTOPIC #a\nINVITE spark-bob #a\nINVITE\nPART #a,#b :bye",
    "MODE #ops +vkl spark-bob key 50\nMODE #ops +beI x!*@* $a:y z\nMODE #ops b\nMODE #ops -kl key",
    "MODE #ops +imnst\nMODE #ops -ims\nMODE #ops\nMODE spark-alice +iw\nMODE #ops +S thor",
    "AWAY :lunch\nAWAY\nSETNAME :A B\nNICK other\nWHOWAS spark-alice 1\nNICK spark-alice\nICON x",
    "WHO #ops %tcuhnfar,7\nWHO sp*-?* o\nWHOIS spark-bob\nNAMES #ops\nLIST >0,<9,!#x*,#o*",
    "USERHOST spark-bob\nISON spark-bob\nMONITOR + spark-bob,x\nMONITOR L\nMONITOR - x",
    "CHATHISTORY LATEST #ops * 50\nCHATHISTORY AROUND #ops msgid=$id 5\nHISTORY RECENT #ops 5",
    "CHATHISTORY BETWEEN #ops timestamp=2020-01-01T00:00:00.000Z msgid=$id 5",
    "CHATHISTORY TARGETS timestamp=2020-01-01T00:00:00Z timestamp=2030-01-01T00:00:00Z 5",
    "CHATHISTORY AFTER spark-bob timestamp=2020-01-01T00:00:00Z 5\nHISTORY SEARCH #ops :hello",
    "FIND * * :hello there\nUNREAD #ops\nUNREAD spark-bob *\nLOOKUP bob",
    "MARKTHREAD #ops t timestamp=2020-01-01T00:00:00.000Z\nUNREAD #ops t",
    "MARKREAD #ops timestamp=2020-01-01T00:00:00.000Z\nMARKREAD spark-bob",
    "METADATA * SUB url\nMETADATA * SET url :x\nMETADATA #ops SET url :y\nMETADATA #ops LIST",
    'PRESENCE :{"state": "working", "queued": 1, "cost": 0.5}\nPRESENCE LIST',
    "ROOMCREATE #r :purpose=p;tags=a,b;instructions=do it\nROOMMETA #r agent_limit :3\nROOMS",
    "ROOMMETA #r\nROOMINVITE #r spark-bob\nROOMKICK #r spark-bob\nROOMARCHIVE #r",
    "THREAD CREATE #ops t :first\nTHREAD REPLY #ops t :next\nTHREAD READ #ops t 5\nTHREADS #ops",
    "THREADCLOSE #ops t :done\nPRIVMSG #ops :[thread:u] x\nTHREADCLOSE PROMOTE #ops u #u",
    "TAGS spark-bob a,b\nTAGS spark-alice a\nTAGS spark-bob\nKICK #ops spark-bob :out\nJOIN #ops",
    "CAP LS 302\nCAP REQ :sasl -batch\nAUTHENTICATE SCRAM-SHA-256\nAUTHENTICATE biwsbj1hLHI9Yg==",
    "AUTHENTICATE *\nCAP LIST\nCAP END\nNICK carol\nUSER c 0 * :Carol\nPING :x\nHELP WHO",
    "LUSERS\nMOTD\nMESH\nTIME\nKILL x :y\nWALLOPS :z\nSERVER HELLO 1 thor spark a b",
    "SUBSCRIBE WORK\nREQUESTS agent=ada state=open,done since=1.5 limit=2 cursor=99 polls=yes",
    "REQUESTS msgid=$id number=1 denied=no\nREQUESTS after_serial=0 cursor=1-2\nUNSUBSCRIBE WORK",
    "REQUESTCOUNTS since=5\nAPPROVALS state=all limit=1 cursor=9\nAGENTS limit=1 cursor=a",
    f"ACCESS\nOWNERS\nPRIVMSG #ops :http://h/files/{'0' * 32}/a\nPRIVMSG spark-bob :\x01DCC SEND a",
    "QUIT :bye",
]

# What only an agent's daemon may send.
DAEMON_SCRIPTS = [
    '@culture.dev/data={"msgid":"$id","number":1,"kind":"mention","target":"#general",'
    '"state":"working","serial":1,"spent":{"cost":0.5},"answer_key":"k"} REPORT REQUEST',
    '@culture.dev/data={"id":"a","request":"$id","verdict":"open","action":"ls","characters":2,'
    '"serial":2} REPORT APPROVAL',
    '@culture.dev/data={"activity":"idle","summary":"s","owners":["spark-ori"]} REPORT STATUS',
    '@culture.dev/data={"hour":1800000000,"day":"2027-01-15","spent":{"turns":1}} REPORT SPENDING',
    '@culture.dev/data={"repository":"/src/shop","reviewer":"lin"} REPORT WORKPLACE',
    '@culture.dev/data={"job":"$id","task":1,"state":"ready","notes":1} REPORT TASK',
    '@culture.dev/data={"text":"t","repository":"/src/shop","after":[],"key":"k"} BACKLOG ADD',
    '@culture.dev/data={"action":"drop","numbers":[1],"on_behalf":"$id"} BACKLOG ACT',
    '@culture.dev/data={"number":1,"text":"t"} BACKLOG ANSWER\nTASKS state=open limit=1 cursor=0',
    '@culture.dev/data={"request":"$id","attempt":1,"index":1,"kind":"tool","text":"ls",'
    '"plan":[{"text":"p"}],"changes":{"files":1}} REPORT STEP',
    '@culture.dev/data={"request":"$id","version":1,"part":1,"parts":1,"data":"eJwDAAAAAAE="} '
    "REPORT DIFF",
    "SUBSCRIBE STEPS agent=ada number=1\nSTEPS agent=ada msgid=$id last=2 after=1 kind=tool",
    "DIFFS agent=ada number=1 cursor=1-1 limit=2\nUNSUBSCRIBE STEPS",
    "CLAIM $id 1\nCLAIM $id 2\nDAEMON other\nREQUESTS after_serial=0",
    "@+reply=$id;+culture.dev/state=done;+culture.dev/attempt=1;+culture.dev/request=1;"
    "+culture.dev/key=k PRIVMSG #general :done",
]


def assert_sendable(case, client):
    """What it was sent parsed, or it would have raised. Each line must also fit."""
    for message in client.take():
        line = Message(message.command, message.params, source=message.source).encode()
        case.assertLessEqual(len(line), 510, line)


def last_msgid(client, otherwise):
    said = [line for line in client.received if line.command == "PRIVMSG" and "msgid" in line.tags]
    return said[-1].tags["msgid"].encode() if said else otherwise


class Lines(Target, SynchronousTestCase):
    """A line is refused or survives a round trip, wherever packets or the splitter cut it."""

    def seeds(self):
        return [*SCRIPTS, "@a=\\;b :nick!u@h  privmsg  #ops  ::) \r\n"]

    def feed(self, data):
        whole, halves = LineFramer(len(data)), LineFramer(len(data))
        lines, middle = whole.feed(data + b"\n"), len(data) // 2
        self.assertEqual(halves.feed(data[:middle]) + halves.feed(data[middle:] + b"\n"), lines)
        for line in lines:
            with contextlib.suppress(MalformedLine):
                message = Message.parse(text_of(line))
                if message.command[0] not in "@:":  # No command starts so; the server says 421.
                    self.assertEqual(Message.parse(message.encode().decode()), message)
        text = as_text(text_of(data))
        pieces = list(split_text(text, 20))
        self.assertEqual(join_pieces(pieces), text)
        self.assertLessEqual(max(len(piece.text.encode()) for piece in pieces), 20)


class Commands(Target, BotCase):
    """Whoever sends whatever, the server logs no fault, and sends only whole lines that fit."""

    lifetime = 200
    system_bots = ("events", "welcome")

    def setUp(self):
        super().setUp()
        self.clients, self.msgid = {}, b"none"

    def seeds(self):
        return [who + script for who in "012" for script in SCRIPTS]

    def feed(self, data):
        clients = [self.connected(index) for index in range(3)]
        clients[sum(data[:1]) % 3].write(data[1:].replace(b"$id", self.msgid) + b"\n")
        self.msgid = last_msgid(clients[0], self.msgid)
        for client in (*clients, self.ori):
            assert_sendable(self, client)
        if not self.ori.closed:
            self.assertAnswer(self.ori, "PING x", "PONG")

    def connected(self, index):
        """An operator with every capability, a guest with none, and one who has not registered."""
        client = self.clients.get(index)
        if client is None or client.closed:
            client = self.clients[index] = self.network.connection()
            if index == 0:
                if self.network.server.accounts.find("alice") is None:
                    self.network.add_account("alice")
                client.log_on("alice", account=True)
                for capability in self.network.server.table.capabilities:
                    client.send(f"CAP REQ {capability}")
            elif index == 1:
                client.log_on("bob")
            client.send("JOIN #ops")
        return client


class Reports(Target, WorkCase):
    """Whatever an agent sends, the server logs no fault, and can still list all the work."""

    lifetime = 200

    def seeds(self):
        return DAEMON_SCRIPTS

    def feed(self, data):
        if self.ada.closed:
            self.ada = self.daemon("first")
        self.ori.send("SUBSCRIBE WORK")
        msgid = self.say(self.bob, "ada")
        self.ada.write(data.replace(b"$id", msgid.encode()) + b"\n")
        for client in (self.ada, self.ori):
            assert_sendable(self, client)
        self.ori.send("UNSUBSCRIBE WORK")
        for listing in ("REQUESTS limit=3", "REQUESTCOUNTS", "APPROVALS limit=3", "AGENTS"):
            self.rows(self.ori, listing)
