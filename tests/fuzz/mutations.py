"""Changes that keep an input's syntax, so that it gets further than changed bytes do."""

import json
import re

ODD_WORDS = [
    *("", " ", "*", ":", ",", "#", "+", "-", "=", "@", "\\", "'", '"', "~", "null", "[]", "{}"),
    *("0", "-1", "1.5", "999999999", "9" * 20, "9" * 400, "1e999", "nan", "²", "٣"),
    *("é" * 140, "🎉" * 70, "x" * 64, "x" * 300, "x" * 470, "İ", "ß", "\x01", "\x85", "\u2028"),
    *("\\ud800", "\\0", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59.999-23:59"),
]
ODD_VALUES = [
    *(None, True, False, 0, -1, 1.5, 2**43, 2**53, 2**63, 10**400, float("nan"), float("inf")),
    *([], {}, [[]], [None], {"": {}}, "\0", "\ud800", "a\nb", "a\r\nQUIT", "a b", "x" * 5000),
    *ODD_WORDS,
]
_WORD = re.compile(r"[\w#$./*-]+|\S")


def change_words(text, other, chance):
    """Take a word or a line from ``other``, or put in an odd word."""
    spans = [match.span() for match in _WORD.finditer(text)]
    if not spans or chance.random() < 0.2:
        lines = text.split("\n")
        lines.insert(chance.randint(0, len(lines)), chance.choice(other.split("\n")))
        return "\n".join(lines)
    start, end = chance.choice(spans)
    word = chance.choice(chance.choice([ODD_WORDS, _WORD.findall(other) or ODD_WORDS]))
    return text[:start] + word + text[chance.choice([start, end, end, end]) :]


def change_json(text, other, chance):
    """In one line, drop a value, or swap it for an odd one or one from ``other``."""
    lines = text.split("\n")
    index = chance.randrange(len(lines))
    try:
        root, donor = [json.loads(lines[index])], [json.loads(chance.choice(other.split("\n")))]
        holder, key = chance.choice(list(_places(root)))
        source, name = chance.choice(list(_places(donor)))
    except (ValueError, RecursionError):
        return other
    match chance.randrange(6):
        case 0:
            return f"{text}\n{json.dumps(donor[0])}"
        case 1 if holder is not root:
            del holder[key]
        case 2 if isinstance(holder, dict) and isinstance(name, str):
            holder[name] = source[name]
        case 3:
            holder[key] = source[name]
        case _:
            holder[key] = chance.choice(ODD_VALUES)
    lines[index] = json.dumps(root[0])
    return "\n".join(lines)


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])
