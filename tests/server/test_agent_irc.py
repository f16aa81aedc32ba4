"""The server's protocol dispatches as Twisted's `IRC` does."""

from culture.protocol.message import MalformedLine
from culture.server.listeners.irc import AgentIRC
from culture.testing import network
from tests.server.case import MODERN, ServerCase, commands


class Extended(AgentIRC):
    def irc_COLOUR(self, prefix, params):
        self.sendCommand("COLOUR", [*params, self.tags["+colour"]], self.hostname)

    def irc_PART(self, prefix, params):
        if params[0] != "#stay":
            self.irc_unknown(prefix, "PART", params)

    def irc_TWO(self, prefix, params):
        self.sendLine("PING :one\r\nERROR :two")


class DispatchTests(ServerCase):
    def setUp(self):
        super().setUp()
        self.patch(network, "AgentIRC", Extended)
        self.ori = self.client("ori", caps=MODERN, join="#stay,#go")

    def test_a_method_takes_its_verb_and_its_answer_has_the_label(self):
        [answer] = self.ori.ask("@label=7;+colour=red colour sky")
        self.assertEqual((answer.params, answer.tags), (("sky", "red"), {"label": "7"}))

    def test_its_answer_comes_after_the_echoes_of_earlier_lines(self):
        lines = self.ori.ask("PRIVMSG #go :hi", "@+colour=red COLOUR")
        self.assertEqual(commands(lines), ["PRIVMSG", "COLOUR"])

    def test_a_method_may_pass_its_verb_on_to_the_command_table(self):
        [parted] = self.ori.ask("PART #stay", "PART #go")
        self.assertEqual((parted.command, parted.params[0]), ("PART", "#go"))

    def test_no_verb_names_the_method_for_unknown_ones(self):
        self.assertAnswer(self.ori, "unknown", "421")

    def test_a_line_break_is_not_sent_and_the_connection_goes_on(self):
        self.assertEqual(commands(self.ori.ask("TWO", "PING x")), ["PONG"])
        self.assertEqual(len(self.flushLoggedErrors(MalformedLine)), 1)
