"""The bots that are defined: by a folder in the home, or by a plugin."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from twisted.logger import Logger
from twisted.plugin import getPlugins
from zope.interface.exceptions import Invalid
from zope.interface.verify import verifyObject

from culture.config import values
from culture.config.document import Document
from culture.config.problems import ConfigError, Problem, Warn, ignore
from culture.contracts.bots import IBot
from culture.server.bots.defining.definition import read_definition
from culture.server.bots.running.bot import Bot
from culture.server.bots.running.handlers import Handler, HandlerFile, load_handler

DEFINITION, HANDLER, ARCHIVED = "bot.yaml", "handler.py", "archived"

_log = Logger()


class Catalogue:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._plugins = {plugin.name: plugin for plugin in getPlugins(IBot) if _is_sound(plugin)}

    def names(self) -> list[str]:
        """Raises `OSError`: a folder that cannot be read just now is not an empty one."""
        folders = []
        with suppress(FileNotFoundError), os.scandir(self.root) as entries:
            folders = [each.name for each in entries if each.is_dir() and _is_shown(each.name)]
        return sorted({*folders, *self._plugins})

    def is_archived(self, name: str) -> bool:
        return os.path.exists(self.root / name / ARCHIVED)

    def has_handler(self, name: str) -> bool:
        return name in self._plugins or os.path.lexists(self.root / name / HANDLER)

    def source(self, name: str) -> Path:
        """Where the definition is, or for a plugin's own, what to call it."""
        path = self.root / name / DEFINITION
        if name in self._plugins and not os.path.lexists(path):
            return Path(f"<plugin {name}>")
        return path

    def stamp(self, name: str) -> object:
        """It changes whenever one of the bot's files does."""
        return [_stamp(self.root / name / file) for file in (DEFINITION, HANDLER, ARCHIVED)]

    def load(
        self,
        name: str,
        warn: Warn = ignore,
        *,
        with_handler: bool = True,
        load: Callable[[Path], Handler | HandlerFile] = load_handler,
    ) -> Bot:
        """Raises `ConfigError`. Loading the handler runs its code."""
        folder, source, plugin = self.root / name, self.source(name), self._plugins.get(name)
        if not _is_name(name):
            cure = "is not a bot's name; use letters, digits, '-' and '_'"
            raise ConfigError([Problem(folder, None, cure)])
        if plugin is not None and source != folder / DEFINITION:
            document = Document(source, plugin.definition, warn)
        else:
            document = Document.read(source, warn)
        definition = read_definition(document, name)
        if with_handler and os.path.lexists(folder / HANDLER):
            return Bot(name, definition, load(folder / HANDLER))
        return Bot(name, definition, plugin.handle if plugin else None)


def _is_shown(folder: str) -> bool:
    """Not a hidden one, nor one whose name could not be stored or put in a report."""
    return not folder.startswith(".") and folder.isprintable()


def _is_name(name: str) -> bool:
    try:
        return values.suffix(name) == name
    except ValueError:
        return False


def _is_sound(plugin: IBot) -> bool:
    try:
        verifyObject(IBot, plugin)
        if not (isinstance(plugin.name, str) and isinstance(plugin.definition, str)):
            raise Invalid("its name and definition must be text")
    except Invalid as error:
        _log.error("Skipping the bot plugin {plugin!r}: {error}", plugin=plugin, error=error)
        return False
    return True


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
