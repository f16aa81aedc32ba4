from twisted.trial.unittest import SynchronousTestCase

from culture.protocol.message import MalformedLine, Message, UnsendableMessage, is_word
from culture.protocol.tags import format_tags, parse_tags
from tests.protocol.samples import AWKWARD, UNCARRIABLE, randoms, text


class ParsingTests(SynchronousTestCase):
    def test_every_part_is_read(self):
        message = Message.parse(r"@a=b\sc;+d :ori!u@h privmsg  #c ::two  words ")
        self.assertEqual(
            message, Message("PRIVMSG", ("#c", ":two  words "), {"a": "b c", "+d": ""}, "ori!u@h")
        )
        self.assertEqual(message.nick, "ori")

    def test_an_empty_last_parameter_is_kept(self):
        self.assertEqual(Message.parse("TOPIC #c :").params, ("#c", ""))
        self.assertEqual(Message.parse("TOPIC #c ").params, ("#c",))

    def test_a_line_with_no_command_is_malformed(self):
        for line in ["", "   ", ":source", ":source  ", "@a=b", "@a=b :source", ":s  :text"]:
            self.assertRaises(MalformedLine, Message.parse, line)

    def test_any_line_is_parsed_or_called_malformed_and_what_is_parsed_is_stable(self):
        parsed = 0
        for random in randoms(2000):
            try:
                message = Message.parse(text(random, [*AWKWARD, "\r", "\0"], 12))
            except MalformedLine:
                continue
            if message.command.isalpha():
                parsed += 1
                self.assertEqual(Message.parse(message.encode().decode()), message)
        self.assertGreater(parsed, 30)


class EncodingTests(SynchronousTestCase):
    def test_a_message_arrives_as_it_was_or_is_not_sent(self):
        sent = refused = 0
        for random in randoms(2000):
            alphabet = AWKWARD + ["\r", "\n", "\0"] * (random.random() < 0.3)
            params = tuple(text(random, alphabet, 4) for _ in range(random.randint(0, 3)))
            tags = {f"+example.org/t{n}": text(random) for n in range(random.randint(0, 2))}
            message = Message("TOPIC", params, tags, random.choice(["", "ori!u@h"]))
            if all(map(is_word, params[:-1])) and not set("".join(params)) & set("\r\n\0"):
                sent += 1
                self.assertEqual(Message.parse(message.encode().decode()), message)
            else:
                refused += 1
                self.assertRaises(UnsendableMessage, message.encode)
        self.assertGreater(min(sent, refused), 200)

    def test_speech_always_has_its_colon(self):
        self.assertEqual(Message("PRIVMSG", ("#c", "hi")).encode(), b"PRIVMSG #c :hi")


class TagTests(SynchronousTestCase):
    def test_any_value_survives(self):
        for random in randoms():
            tags = {key: text(random, AWKWARD + UNCARRIABLE[:3]) for key in ("a", "+b", "c.d/e")}
            block = format_tags(tags)
            self.assertEqual(set(block) & set(" \r\n"), set())
            self.assertEqual(parse_tags(block), tags)

    def test_stray_backslashes_are_dropped(self):
        self.assertEqual(parse_tags("a=x\\qy;b=z\\"), {"a": "xqy", "b": "z"})

    def test_the_last_repeat_wins_and_a_malformed_key_is_left_out(self):
        self.assertEqual(parse_tags("a=1;;=2;é=3;a=4"), {"a": "4"})
