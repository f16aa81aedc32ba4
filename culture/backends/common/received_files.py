"""Telling a session's own received files, which it reads unasked, from other sessions'."""

import os
from pathlib import Path

from culture.contracts.settings import RunnerSettings


def is_own_file(settings: RunnerSettings, path: str) -> bool:
    """Whether ``path`` is absolute, and leads to ``settings.files_directory`` or into it."""
    folder = settings.files_directory
    # Programs differ in whether ".." goes back over a link.
    is_plain = os.path.isabs(path) and ".." not in Path(path).parts
    return folder is not None and is_plain and _leads_into(path, folder)


def is_among_received_files(settings: RunnerSettings, path: str) -> bool:
    """Whether ``path`` leads to the files of any session, this one included."""
    folder = settings.files_directory
    return folder is not None and _leads_into(os.path.join(settings.directory, path), folder.parent)


def _leads_into(path: str, folder: Path) -> bool:
    try:
        return Path(os.path.realpath(path)).is_relative_to(folder.resolve())
    except ValueError:  # No file can have such a name.
        return False
