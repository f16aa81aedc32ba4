"""The models that the program lists when it starts."""

from collections.abc import Mapping, Sequence
from typing import Any

OWN_MODEL = "default"


class Models:
    """
    The program lists its newest models, and whichever one it was started with.

    A provider serves more than these, so only the provider can say that a model does not exist.
    """

    def __init__(self, listed: Sequence[Mapping[str, Any]]) -> None:
        self._full_names = {each["value"]: each.get("resolvedModel") for each in listed}
        # It has a title for each model that it knows, and only repeats the name of any other.
        self._known = [each["value"] for each in listed if each["displayName"] != each["value"]]

    @property
    def offered(self) -> tuple[str, ...]:
        return tuple(self._known)

    def is_known(self, name: str) -> bool:
        return any(name in (each, self._full_names[each]) for each in self._known)

    def full_name(self, name: str) -> str:
        return str(self._full_names.get(name) or name)

    def withdraw(self, name: str) -> None:
        self._known = [each for each in self._known if each != name]

    def refusal(self, name: str) -> str:
        return f"the provider has no model {name}; Claude Code offers {', '.join(self._known)}"
