"""What people write: config files, bots, and their filters and templates."""

import contextlib
from pathlib import Path

from twisted.internet.defer import Deferred
from twisted.internet.task import Clock
from twisted.trial.unittest import SynchronousTestCase

from culture.config.declarations import declarations, read_agent
from culture.config.document import Document
from culture.config.loading import read_machine
from culture.config.problems import ConfigError
from culture.config.splicing import put, remove
from culture.protocol.splitting import as_text
from culture.server.bots.defining.definition import Definition, FollowOn, Output, read_definition
from culture.server.bots.defining.defusing import MAX_LINES, defuse
from culture.server.bots.defining.filters import Filter
from culture.server.bots.defining.templates import Template
from culture.server.bots.running.bot import Bot
from culture.server.bots.running.handlers import BotFault
from culture.server.bots.webhooks.payloads import BadPayload, webhook_fields
from tests.fuzz.target import Target, text_of

_PATH = Path("/project/culture.yaml")
_BODY = '{"repo": "api", "n": 1.5, "ok": true, "list": ["@spark-a", {"k": null}], "t": "a\\nb"}'
_FILTERS = [
    "body.repo == 'api' and not (body.n != 1.5 or body.ok in [true, null, -3])",
    '"a\\"" not in body.t or body.list.1.k',
]
_TEMPLATES = ["@spark-a {body.repo}: {{ body.list.0 }} {body.t}", "{body}"]
_JINJA = [
    "{{ body.repo | upper | replace('A', 'b') | truncate(9) ~ body.list[0] | default('x') }}",
    "{% if body.n > 1 and body.ok is true %}{{ body.list | join(', ') }}{% endif %}",
    "{{ body | tojson }} {{ body.n | int if body.t else [1, {'a': 2}] | length }}",
]


class Config(Target, SynchronousTestCase):
    """A file is read, or refused with its problems. An edit is made as meant, or refused."""

    def seeds(self):
        return [
            "server:\n  name: spark  # ours\n  port: 6667\n  limits: {line_bytes: 512}\n",
            'sleep_start: 23:00\nwebhooks:\n  url: "https://example.com/a"\nagents:\n  a: ~/a\n',
            "links:\n  thor: {host: thor.example, port: 6697, trust: full}\nagents: {a: b, c: d}",
            "attention:\n  bands:\n    hot: {interval_s: 30, hold_s: 120}\npoll_interval: 0\n",
            "\ufeffagents:\r\n- nick: culture-a\r\n  directory: /a\r\n  agent: acp\r\n",
            'suffix: a\nchannels: ["#ops", dev]\nsystem_prompt: |\n  Hi.\nbudget: {cost: 1.5}',
            "base: &b {backend: codex, env: {A: b}}\nagents:\n  - <<: *b\n    suffix: a\n    x: []",
            "---\n? agents\n: !!map {}\nmesh:\n  nats: {servers: nats://a:4222}\n...\n",
        ]

    def feed(self, data):
        try:
            document = Document(_PATH, text_of(data))
        except ConfigError:
            return
        with contextlib.suppress(ConfigError):
            read_machine(document)
            edited = put(document, ("agents", "added"), "/a b")
            self.assertEqual(read_machine(edited).agents["added"], Path("/a b"))
            self.assertNotIn("added", read_machine(remove(edited, "agents", "added")).agents)
        document = Document(_PATH, document.text)
        with contextlib.suppress(ConfigError):
            for suffix, node in declarations(document).items():
                read_agent(document, node, server="spark", suffix=suffix, directory=_PATH.parent)


class Bots(Target, SynchronousTestCase):
    """A bot.yaml is read, or refused with its problems."""

    def seeds(self):
        output = 'output:\n  channels: ["#ops"]\n  mention: spark-a\n  template: "{time}"\n'
        return [
            f"bot: {{name: ci, owner: ori}}\ntrigger: {{type: webhook, secret: s}}\n{output}",
            f'trigger: {{type: schedule, cron: "*/5 9-17 L * mon#2", timezone: UTC}}\n{output}',
            f"trigger: {{type: schedule, every: 15m}}\n{output}",
            *(f"trigger:\n  type: event\n  filter: >\n    {each}\n" for each in _FILTERS),
            *(
                f"output:\n  fires_event:\n    type: a.b\n    data:\n      k: >\n        {each}\n"
                for each in _JINJA
            ),
        ]

    def feed(self, data):
        with contextlib.suppress(ConfigError):
            read_definition(Document(_PATH, text_of(data)), "ci")


class Filters(Target, SynchronousTestCase):
    """The first line, as a filter, a template and event data, copes with any body after it."""

    def seeds(self):
        sources = (*_FILTERS, *_TEMPLATES, *_JINJA)
        return [*(f"{source}\n{_BODY}" for source in sources), "body.a\npayload=%7B%22a%22:+1}"]

    def feed(self, data):
        first, _, body = data.partition(b"\n")
        source = text_of(first)
        try:
            fields = webhook_fields(body, {})
        except BadPayload:
            return
        self.check_filter(source, fields)
        template = Template(source)
        if not template.missing(fields):
            text = defuse(template.render(fields))
            self.assertEqual(as_text(text), text)
            self.assertLess(text.count("\n"), MAX_LINES)
        self.check_event_data(source, fields)

    def check_filter(self, source, fields):
        try:
            plain, negated = Filter(source), Filter(f"not ({source})")
        except ValueError:
            return
        self.assertEqual(plain.passes(fields), not negated.passes(fields))

    def check_event_data(self, source, fields):
        try:
            bot = Bot("ci", Definition(output=Output(fires_event=FollowOn("a.b", {"k": source}))))
        except ValueError:
            return
        drafting = Deferred.fromCoroutine(bot.draft(Clock(), fields))
        drafting.addCallback(lambda draft: draft.data["k"].encode())
        self.successResultOf(drafting.addErrback(lambda failure: failure.trap(BotFault)))
