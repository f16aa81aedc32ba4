"""Where an agent's control socket is."""

import os
import stat

from culture.ipc import ControlError
from culture.protocol.names import fold, is_nick

# The least among the systems that we run on: macOS's 104, less the terminator.
MAX_PATH_BYTES = 103


def socket_path(nick: str) -> str:
    if not is_nick(nick):
        raise ControlError(f"{nick!r} is not a nick")
    directory = os.environ.get("XDG_RUNTIME_DIR", "")
    if not (os.path.isabs(directory) and os.path.isdir(directory)):
        directory = "/tmp"
    path = os.path.join(directory, f"culture-{fold(nick)}.sock")
    if len(os.fsencode(path)) > MAX_PATH_BYTES:
        raise ControlError(
            f"{path} is too long for a socket (over {MAX_PATH_BYTES} bytes): "
            "set XDG_RUNTIME_DIR to a shorter folder"
        )
    return path


def own_socket_exists(path: str) -> bool:
    """Raises `ControlError` if something is there that is not this user's socket."""
    try:
        found = os.lstat(path)
    except FileNotFoundError:
        return False
    except OSError as error:
        raise ControlError(f"cannot use {path}: {error.strerror}") from None
    if found.st_uid != os.geteuid():
        raise ControlError(
            f"{path} belongs to another user: set XDG_RUNTIME_DIR to a folder of your own"
        )
    if not stat.S_ISSOCK(found.st_mode):
        raise ControlError(f"{path} is not a socket: move it away")
    return True
