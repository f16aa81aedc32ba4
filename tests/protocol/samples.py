"""Seeded text that favours the characters a codec gets wrong."""

from random import Random

AWKWARD = [*" \t:;=@\\+#!,ab", "  ", " :", "\\s", "\\n", "é", "漢", "🙂", "\x10", "\x85", "\u2028"]
UNCARRIABLE = ["\r", "\n", "\r\n", "\0", "\x01", "\ud800"]


def randoms(count=300):
    return map(Random, range(count))


def text(random, alphabet=AWKWARD, longest=30):
    return "".join(random.choices(alphabet, k=random.randint(0, longest)))
