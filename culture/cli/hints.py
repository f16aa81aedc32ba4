"""Making the commands that a message suggests run as they are printed."""

import re
import shlex
from pathlib import Path

from culture.config.home import Home
from culture.config.installation import culture_command


def runnable(text: str, config: Path | None = None) -> str:
    """
    Spell each ``culture`` command in backquotes so that it runs in this shell.

    After ``make up``, the command is in a virtualenv that is not on the PATH. With a ``config``
    other than the home's own, each command also names that file.
    """
    is_default = config in (None, Home.locate().config)
    option = "" if is_default else f" --config {shlex.quote(str(config))}"
    return re.sub(
        r"`culture ([^`]+)`", lambda hint: f"`{culture_command()} {hint[1]}{option}`", text
    )
