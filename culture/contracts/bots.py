"""What another package provides to add a bot."""

from collections.abc import Awaitable, Mapping
from typing import Any

from zope.interface import Attribute, Interface


class IBot(Interface):
    """Found with ``twisted.plugin.getPlugins`` when the server starts."""

    name: str = Attribute("The end of its nick, and the path of its webhook.")
    definition: str = Attribute("The text of a bot.yaml. One in the user's home replaces it.")

    def handle(fields: Mapping[str, Any]) -> Awaitable[str | None] | str | None:
        """The text to post, or None to do nothing. It runs in the reactor, so it must not block."""
