from twisted.trial.unittest import SynchronousTestCase

from culture.protocol.message import Message
from culture.protocol.splitting import Piece, as_text, cut, join_pieces, split_messages, split_text
from tests.protocol.samples import AWKWARD, UNCARRIABLE, randoms, text


class SplittingTests(SynchronousTestCase):
    def test_pieces_fit_and_join_to_the_same_text(self):
        for random in randoms():
            whole, limit = text(random, [*AWKWARD, "\n"], 200), random.randint(4, 40)
            pieces = list(split_text(whole, limit))
            self.assertEqual(join_pieces(pieces), whole)
            self.assertLessEqual(max(len(piece.text.encode()) for piece in pieces), limit)
            self.assertNotIn(Piece("", continues=True), pieces)

    def test_any_text_can_be_sent_and_is_never_a_ctcp_command(self):
        for random in randoms():
            for piece in split_text(as_text(text(random, AWKWARD + UNCARRIABLE, 60)), 20):
                line = Message("PRIVMSG", ("#c", piece.text)).encode()
                self.assertEqual(Message.parse(line.decode()).params, ("#c", piece.text))
                self.assertNotIn(b"\x01", line)

    def test_what_irc_can_carry_is_left_alone(self):
        for random in randoms():
            whole = text(random, [*AWKWARD, "\n"])
            self.assertEqual(as_text(whole), whole)

    def test_words_are_kept_whole(self):
        self.assertEqual([each.text for each in split_text("alpha beta", 8)], ["alpha ", "beta"])

    def test_messages_fit_the_limits_and_lose_only_line_breaks(self):
        for random in randoms():
            whole = "x" + text(random, [*AWKWARD, "\n", "word " * 30], 200)
            max_bytes, max_lines = random.randint(301, 900), random.randint(1, 9)
            messages = split_messages(whole, max_bytes, max_lines)
            self.assertEqual("".join(messages).replace("\n", ""), whole.replace("\n", ""))
            for message in messages:
                self.assertTrue(message.strip("\n"))
                self.assertLessEqual(len(message.encode()), max_bytes)
                self.assertLessEqual(len(list(split_text(message))), max_lines)

    def test_text_within_the_limits_is_one_message(self):
        for random in randoms():
            whole = "x" + text(random, [*AWKWARD, "\n"], 200)
            self.assertEqual(split_messages(whole, 4096, 4096), [whole])

    def test_a_cut_is_the_longest_start_that_fits(self):
        for random in randoms():
            whole, limit = text(random), random.randint(0, 40)
            starts = [whole[:end] for end in range(len(whole) + 1)]
            fitting = [start for start in starts if len(start.encode()) <= limit]
            self.assertEqual(cut(whole, limit), fitting[-1])
