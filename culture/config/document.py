"""A YAML file as nodes, which keep each value's line and its text as typed."""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from culture.config.problems import ConfigError, Problem, Warn, ignore

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 32
MAX_VALUES = 100_000  # With aliases expanded.
MAX_CHARACTERS = 16 * MAX_BYTES  # Likewise.

_TOO_MANY = f"holds more than {MAX_VALUES} values"
_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"

# What a line that YAML refuses is most likely to be about.
_CURES = (
    ("^```", "remove the ``` lines"),
    (r"[:-]\xa0|^ *\xa0", "this line has a no-break space; type an ordinary one"),
    (r"^ *\t|:\t", "use spaces, not tabs"),
    (r"[\[,]\s*#[^\s#]", 'quote the channel, as in ["#ops"]: a bare # starts a comment'),
    (r'".*\\', "in double quotes a backslash is an escape: use single quotes"),
    (r":\s+[^\s\"'].*:(\s|$)|[:-]\s+[@`%*]", "put the value in quotes"),
    (r"^\s*\w+(:\S|\s*=)", "write it as `key: value`, with a space after the colon"),
)


def read_text(path: Path) -> str:
    """The file as it is saved, with its line ends and any byte order mark."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ConfigError([Problem(path, None, f"is over the limit of {MAX_BYTES} bytes")])
        return data.decode()
    except OSError as error:
        raise ConfigError([Problem(path, None, f"cannot be read: {error.strerror}")]) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError([Problem(path, line, "is not UTF-8; save it as UTF-8")]) from None


def is_null(node: Node) -> bool:
    return isinstance(node, ScalarNode) and node.tag == _NULL


def line_of(node: Node) -> int:
    return node.start_mark.line + 1


class _TooManyValues(Exception):
    pass


class _Loader(yaml.SafeLoader):
    """It stops at the limit: composing all that fits in a file takes far longer."""

    _values = 0

    def compose_node(self, parent: Node | None, index: Node | int | None) -> Node:
        self._values += 1
        if self._values > MAX_VALUES:
            raise _TooManyValues
        return super().compose_node(parent, index)


class Document:
    """One file, and the errors found in it so far."""

    def __init__(self, path: Path, text: str, warn: Warn = ignore) -> None:
        self.path = path
        self.text = text
        self._warn = warn
        self._errors: list[Problem] = []
        self.root = self._compose()

    @classmethod
    def read(cls, path: Path, warn: Warn = ignore) -> "Document":
        return cls(path, read_text(path), warn)

    def error(self, node: Node, message: str) -> None:
        self._errors.append(Problem(self.path, line_of(node), message))

    def warn(self, node: Node, message: str) -> None:
        self._warn(Problem(self.path, line_of(node), message))

    def check(self) -> None:
        """Raise all the errors found, if there are any."""
        if self._errors:
            raise ConfigError(self._errors)

    def entries(self, mapping: MappingNode) -> dict[str, tuple[Node, Node]]:
        """A mapping's key and value nodes by name, with ``<<`` merged in."""
        own: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for key, value in mapping.value:
            if key.tag == _MERGE:
                for source in value.value if isinstance(value, SequenceNode) else [value]:
                    if isinstance(source, MappingNode):
                        for name, entry in self.entries(source).items():
                            merged.setdefault(name, entry)
                    else:
                        self.error(key, "<< must be followed by a block of keys, or its *alias")
            elif not isinstance(key, ScalarNode):
                self.error(key, "a key must be a plain name; quote text that has { or [")
            elif "\N{NO-BREAK SPACE}" in key.value:
                self.error(key, "this line has a no-break space; type an ordinary one")
            elif key.value in own:
                first = line_of(own[key.value][0])
                self.error(
                    key,
                    f"{key.value} is on line {first} and again on line {line_of(key)}; keep one",
                )
            else:
                own[key.value] = key, value
        return merged | own

    def child(self, mapping: Node, name: str) -> Node | None:
        """One key's value. Faults in the other keys are left for whoever reads those."""
        if not isinstance(mapping, MappingNode):
            return None
        recorded = len(self._errors)
        entry = self.entries(mapping).get(name)
        del self._errors[recorded:]
        return None if entry is None else entry[1]

    def lost_to_comment(self, node: Node) -> str | None:
        """The ``#word`` just after an unquoted value, which its author may have meant to keep."""
        match = re.compile(r"[ \t]+(#[^\s,]+)").match(self.text, node.end_mark.index)
        return match[1] if match and isinstance(node, ScalarNode) and not node.style else None

    def _compose(self) -> MappingNode:
        try:
            root = yaml.compose(self.text, _Loader)
        except yaml.MarkedYAMLError as error:
            raise ConfigError([self._explain(error)]) from None
        except yaml.reader.ReaderError as error:
            line = self.text.count("\n", 0, error.position) + 1
            raise self._refuse(line, "has a control character; save it as UTF-8 text") from None
        except (ValueError, OverflowError):
            raise self._refuse(None, "has an escape that is not a character") from None
        except _TooManyValues:
            raise self._refuse(None, _TOO_MANY) from None
        except RecursionError:
            raise self._refuse(None, f"is nested more than {MAX_DEPTH} deep") from None
        if root is None or is_null(root):
            end = yaml.Mark("", len(self.text), 0, 0, None, 0)
            return MappingNode("tag:yaml.org,2002:map", [], end, end)
        if not isinstance(root, MappingNode):
            raise self._refuse(line_of(root), "must hold lines of the form `key: value`")
        self._measure(root)
        return root

    def _measure(self, root: Node) -> None:
        characters = 0
        for count, node in enumerate(self._walk(root, 0)):
            characters += len(node.value) if isinstance(node, ScalarNode) else 0
            if count > MAX_VALUES:
                raise self._refuse(None, _TOO_MANY)
            if characters > MAX_CHARACTERS:
                raise self._refuse(None, f"its aliases make it over {MAX_CHARACTERS} characters")

    def _walk(self, node: Node, depth: int) -> Iterator[Node]:
        if depth > MAX_DEPTH:
            raise self._refuse(line_of(node), f"is nested more than {MAX_DEPTH} deep")
        yield node
        if not isinstance(node, ScalarNode):
            for item in node.value:
                for child in item if isinstance(node, MappingNode) else [item]:
                    yield from self._walk(child, depth + 1)

    def _refuse(self, line: int | None, message: str) -> ConfigError:
        return ConfigError([Problem(self.path, line, message)])

    def _explain(self, error: yaml.MarkedYAMLError) -> Problem:
        # The error's own text quotes the line, and its parts a word: either may be a secret.
        cause = re.sub(r" '\w{2,}.*", "", ", ".join(filter(None, [error.context, error.problem])))
        lines = self.text.splitlines()
        marks = [mark for mark in (error.problem_mark, error.context_mark) if mark is not None]
        suspects = [min(mark.line, len(lines) - 1) for mark in marks]
        # YAML often notices a line late; and a comment may have swallowed a closing bracket.
        earlier = 20 if "flow" in cause else 1
        suspects += [suspects[0] - back for back in range(1, min(earlier, suspects[0]) + 1)]
        found = (
            (line, cure)
            for line in suspects
            for pattern, cure in _CURES
            if re.search(pattern, lines[line][:500]) and not lines[line].lstrip().startswith("#")
        )
        line, cure = next(found, (suspects[0], "check the indentation and the quotes"))
        return Problem(self.path, line + 1, f"is not valid YAML ({cause}); {cure}")
