from datetime import UTC, datetime
from pathlib import Path
from textwrap import dedent

from twisted.trial.unittest import SynchronousTestCase

from culture.config.document import Document
from culture.config.problems import ConfigError
from culture.server.bots.defining.definition import event_data, read_definition
from culture.server.bots.defining.schedules import next_cron

OUTPUT = "output: {channels: '#c'}\n"


class DefinitionTests(SynchronousTestCase):
    def read(self, text):
        self.warnings = []
        return read_definition(Document(Path("bot.yaml"), dedent(text), self.warnings.append), "ci")

    def test_a_whole_file(self):
        definition = self.read("""
            bot: {name: ci, owner: spark-ori, description: Build results}
            trigger:
              type: event
              filter: "type == 'user.join' and channel in ['#general', '#ops']"
            output:
              channels: ["#builds"]
              template: "{event.nick}"
              mention: "@spark-a"
              dm_owner: false
              fires_event: {type: ci.done, data: {repo: "{{ event.nick }}"}}
        """)
        output = definition.output
        self.assertEqual((output.channels, output.mention), (("#builds",), "spark-a"))
        self.assertEqual(self.warnings, [])

    def test_each_error_has_its_line_and_cure(self):
        fires = "output:\n  fires_event: {type: a.b, data: {x: '%s'}}"
        for text, line, words in [
            (OUTPUT + "trigger:\n  type: webhok", 3, "did you mean webhook"),
            (OUTPUT + "trigger:\n  type: event\n  filter: type = 'x'", 4, "compare with =="),
            (OUTPUT + "trigger:\n  type: event", 3, "needs a filter"),
            (OUTPUT + "trigger:\n  type: schedule", 3, "needs either"),
            (OUTPUT + "trigger:\n  every: 5m", 3, "needs `type: schedule`"),
            (OUTPUT + "trigger:\n  every: 5", 3, "and a unit"),
            (OUTPUT + "trigger:\n  cron: 0 25 * * *", 3, "bad hour"),
            (OUTPUT + "trigger:\n  timezone: Mars/Base", 3, "Europe/Paris"),
            (OUTPUT + "trigger:\n  secret: ''", 3, "not an empty one"),
            (OUTPUT + "trigger:\n  secret:", 3, "is empty"),
            (OUTPUT + "bot:\n  name: cd", 3, "its folder is ci"),
            ("output:\n  channels: #builds", 2, 'quote the channel: "#builds"'),
            ("output:\n  template: {body.x}", 2, "put it in quotes"),
            ("output:\n  template: hello", 2, "needs channels"),
            ("output:\n  dm_owner: true", 2, "needs bot.owner"),
            ("output:\n  fires_event: {type: user.join}", 2, "the server's own"),
            (fires % "{{ body.x.upper() }}", 2, "no calls"),
            (fires % "{{ 9 ** 9 }}", 2, "no calls"),
            (fires % "{% for a in body %}{% endfor %}", 2, "no calls"),
            (fires % '{{ body|attr("keys") }}', 2, "cannot use |attr"),
            (fires % "{{ body.x is odd }}", 2, "cannot use `is odd`"),
            (fires % "{{ body", 2, "not valid Jinja"),
        ]:
            [problem] = self.assertRaises(ConfigError, self.read, text).problems
            self.assertEqual(problem.line, line, text)
            self.assertIn(words, problem.message)

    def test_an_error_does_not_quote_a_secret(self):
        text = "trigger: {secret: \"hunter2\\nx\"}\noutput: {webhook: 'htp://x.test/hunter2'}"
        error = self.assertRaises(ConfigError, self.read, text)
        self.assertEqual(len(error.problems), 2)
        self.assertNotIn("hunter2", str(error))

    def test_a_field_that_can_never_be_there_gets_a_warning(self):
        self.read("trigger: {filter: body.x == failed}\noutput: {channels: c, template: '{repo}'}")
        [quotes, root] = [warning.message for warning in self.warnings]
        self.assertIn("the field failed, which is always missing; text needs quotes", quotes)
        self.assertIn("starts with body or headers", root)


class EventDataTests(SynchronousTestCase):
    def test_values_reach_keys_and_never_attributes(self):
        render = event_data(
            {
                "items": "{{ body.items[0] }} {{ body.ok }} {{ body.ref|replace('refs/', '') }}",
                "missing": ["{{ body.a.b }}", "{{ body.a|default('none') }}"],
                "python": {"class": "{{ body.__class__ }}{{ body['ref'].upper }}"},
            }
        )
        self.assertEqual(
            render({"body": {"items": [7], "ok": True, "ref": "refs/main"}}),
            {"items": "7 true main", "missing": ["", "none"], "python": {"class": ""}},
        )

    def test_no_filter_multiplies_a_payload(self):
        body = {"text": "x" * 3000, "list": [""] * 3000}
        for value in (
            "body.text|replace('x', body.text)",
            "body.list|join(body.text)",
            "body.list|tojson(3000)",
            "body.text" + "|tojson" * 22,
        ):
            with self.assertRaises((ValueError, TypeError)):
                event_data({"x": "{{ " + value + " }}"})({"body": body})

    def test_the_filters_that_are_bounded_still_do_their_jobs(self):
        render = event_data({"x": "{{ body|join('+')|replace('1', 2, 1) }} {{ body|tojson }}"})
        self.assertEqual(render({"body": [1, "1"]}), {"x": '2+1 [1, "1"]'})


class CronTests(SynchronousTestCase):
    def test_a_time_of_day_holds_when_the_clocks_change(self):
        now = datetime(2027, 3, 26, 12, tzinfo=UTC).timestamp()
        hours = []
        for _ in range(3):
            now = next_cron("0 9\xa0* * *", "Europe/Paris", now)
            hours.append(datetime.fromtimestamp(now, UTC).hour)
        self.assertEqual(hours, [8, 7, 7])
